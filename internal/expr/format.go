package expr

import (
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser/operator"

	"github.com/trawl/trawl/internal/base/value"
)

// format writes a tree as text that means exactly the same. The parser's own
// printer does not: it writes 2.0 as 2, for one.
func format(n ast.Node) string {
	switch n := n.(type) {
	case *ast.FloatNode:
		text := strconv.FormatFloat(n.Value, 'g', -1, 64)
		if !strings.ContainsAny(text, ".e") {
			text += ".0"
		}
		return text
	case *ast.UnaryNode:
		if n.Operator != "not" {
			return n.Operator + formatOperand(n.Node, tightest)
		} else if in, ok := n.Node.(*ast.BinaryNode); ok && in.Operator == "in" {
			return formatBinary(in, "not in")
		}
		return "not " + formatOperand(n.Node, tightest)
	case *ast.BinaryNode:
		return formatBinary(n, n.Operator)
	case *ast.ConditionalNode:
		return formatOperand(n.Cond, 0) + " ? " + formatOperand(n.Exp1, 0) + " : " + format(n.Exp2)
	case *ast.ArrayNode:
		return "[" + formatAll(n.Nodes) + "]"
	}
	if name, args, ok := asCall(n); ok {
		return name + "(" + formatAll(args) + ")"
	}
	if owner, name, ok := asMember(n); ok {
		return owner + "." + name
	}
	return n.String()
}

var (
	tightest  = operator.Binary["??"].Precedence
	comparing = operator.Binary["=="].Precedence
)

func formatBinary(n *ast.BinaryNode, symbol string) string {
	right := operator.Binary[n.Operator].Precedence
	left := right - 1
	if right == comparing {
		left = right // a < b < c is not (a < b) < c
	}
	return formatOperand(n.Left, left) + " " + symbol + " " + formatOperand(n.Right, right)
}

// formatOperand brackets whatever binds no tighter than the given precedence.
func formatOperand(n ast.Node, precedence int) string {
	bracket := false
	switch n := n.(type) {
	case *ast.BinaryNode:
		bracket = n.Operator == "??" || operator.Binary[n.Operator].Precedence <= precedence
	case *ast.UnaryNode:
		bracket = precedence >= tightest-1 || !isSign(n) && precedence >= comparing
	case *ast.ConditionalNode:
		bracket = true
	}
	if bracket {
		return "(" + format(n) + ")"
	}
	return format(n)
}

func isSign(n *ast.UnaryNode) bool { return n.Operator == "-" || n.Operator == "+" }

func formatAll(nodes []ast.Node) string {
	texts := make([]string, len(nodes))
	for i, n := range nodes {
		texts[i] = format(n)
	}
	return strings.Join(texts, ", ")
}

// quote shows a piece of an expression in a message.
func quote(text string) string {
	text = shorten(strings.Join(strings.Fields(text), " "))
	if strconv.CanBackquote(text) {
		return "`" + text + "`"
	}
	return strconv.Quote(text)
}

func shorten(text string) string {
	const longest = 120
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "…"
}

func describe(t value.Type) string {
	switch {
	case t == value.Null:
		return "null"
	case t == value.Int || t == value.Empty:
		return "an " + t.String()
	case t.IsList():
		return "a list of " + t.String()
	}
	return "a " + t.String()
}
