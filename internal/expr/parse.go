package expr

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/parser/lexer"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
)

// inlineFactor is how many times its own limit an expression may grow to once
// its definitions are written out.
const inlineFactor = 8

// reader parses the sources that make up one expression, within the limits.
type reader struct {
	limits limits.Limits
	spent  int
}

// parse returns a tree that holds nothing outside the language.
func (r *reader) parse(source string) (ast.Node, error) {
	if len(source) > r.limits.ExpressionBytes {
		return nil, limits.Exceeded("the length of the expression", "expression_bytes", r.limits.ExpressionBytes)
	}
	if strings.TrimSpace(source) == "" {
		return nil, fault.Bad("the expression is empty")
	}
	if !utf8.ValidString(source) { // the lexer would put other characters in a string
		return nil, fault.Bad("the expression is not valid UTF-8")
	}
	tokens, err := lexer.Lex(file.NewSource(source))
	if err != nil {
		return nil, syntaxError(source, err)
	}
	if err := r.checkTokens(source, tokens); err != nil {
		return nil, err
	}
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, syntaxError(source, err)
	}
	before := r.spent
	if err := r.checkTree(source, tree.Node, 0); err != nil {
		return nil, err
	}
	return tree.Node, r.spend(max(0, len(source)-(r.spent-before)))
}

// spend counts towards the written-out size: for each source, its length or its
// nodes, which are more where a < b < c repeats b.
func (r *reader) spend(size int) error {
	r.spent += size
	if r.spent > inlineFactor*r.limits.ExpressionBytes {
		return limits.Exceeded("the length of the expression with its definitions written out",
			"expression_bytes", inlineFactor*r.limits.ExpressionBytes)
	}
	return nil
}

func (r *reader) checkDepth(depth int) error {
	if depth > r.limits.ExpressionDepth {
		return limits.Exceeded("the nesting of the expression", "expression_depth", r.limits.ExpressionDepth)
	}
	return nil
}

func syntaxError(source string, err error) error {
	at, ok := errors.AsType[*file.Error](err)
	if !ok {
		return fault.Bad("cannot read %s: %v", quote(source), err)
	}
	message := shorten(at.Message)
	switch {
	case strings.Contains(message, "coalesce"):
		message = "?? needs brackets beside another operator, as in (a ?? 0) > 1"
	case strings.HasSuffix(message, "token EOF"):
		message = "it ends too soon"
	case strings.HasSuffix(message, `Operator("=")`):
		message = "unexpected =; compare with =="
	}
	return fault.Bad("cannot read %s at character %d: %s", quote(source), at.From+1, message)
}

// checkTokens looks for what leaves no trace in the tree.
func (r *reader) checkTokens(source string, tokens []lexer.Token) error {
	depth, afterOperand := 0, false
	for _, token := range tokens {
		closes := token.Is(lexer.Bracket, ")", "]", "}")
		switch {
		case token.Is(lexer.Operator, "|", "::", "?.", ";"):
			return unsupported(source, "the operator "+token.Value)
		case token.Is(lexer.Bracket, "[") && afterOperand:
			return unsupported(source, "indexing with [ ]")
		case closes:
			depth--
		case token.Is(lexer.Bracket):
			depth++
		}
		if err := r.checkDepth(depth); err != nil {
			return err
		}
		afterOperand = closes || token.Is(lexer.Identifier) || token.Is(lexer.String)
	}
	return nil
}

func (r *reader) checkTree(source string, n ast.Node, depth int) error {
	if err := r.checkDepth(depth); err != nil {
		return err
	}
	if err := r.spend(1); err != nil {
		return err
	}
	if what := unsupportedConstruct(n); what != "" {
		return unsupported(source, what)
	}
	if name, _, ok := asCall(n); ok && functions[name].usage == "" {
		return fault.Unknown("function", name, slices.Collect(maps.Keys(functions)))
	}
	_, isBinary := n.(*ast.BinaryNode)
	for i, child := range children(n) {
		inner := depth + 1
		if isBinary && i == 0 {
			inner = depth // a + b + c is long, not deep
		}
		if err := r.checkTree(source, child, inner); err != nil {
			return err
		}
	}
	return nil
}

func unsupported(source, what string) error {
	return fault.Bad("%s uses %s, which expressions do not have", quote(source), what)
}

// unsupportedConstruct names the construct at n if the language lacks it.
func unsupportedConstruct(n ast.Node) string {
	switch n := n.(type) {
	case *ast.NilNode, *ast.BoolNode, *ast.IntegerNode, *ast.FloatNode, *ast.StringNode,
		*ast.IdentifierNode, *ast.ArrayNode, *ast.UnaryNode, *ast.BuiltinNode:
	case *ast.BinaryNode:
		if n.Operator == "**" || n.Operator == "^" {
			return "the operator " + n.Operator + " (write pow(a, b))"
		} else if _, ok := binaryOps[n.Operator]; !ok {
			return "the operator " + n.Operator
		}
	case *ast.MemberNode:
		if _, _, ok := asMember(n); !ok {
			return "a name other than table.field or $node.column"
		}
	case *ast.CallNode:
		if _, _, ok := asCall(n); !ok {
			return "a method call"
		}
	case *ast.ConditionalNode:
		if !n.Ternary {
			return "if and else (write a ? b : c)"
		} else if n.Cond == n.Exp1 {
			return "the operator ?: (write a ?? b)"
		}
	case *ast.MapNode:
		return "a map"
	case *ast.BytesNode:
		return "a byte string"
	default:
		return "indexing or a variable"
	}
	return ""
}

func children(n ast.Node) []ast.Node {
	switch n := n.(type) {
	case *ast.UnaryNode:
		return []ast.Node{n.Node}
	case *ast.BinaryNode:
		return []ast.Node{n.Left, n.Right}
	case *ast.ConditionalNode:
		return []ast.Node{n.Cond, n.Exp1, n.Exp2}
	case *ast.ArrayNode:
		return n.Nodes
	}
	_, args, _ := asCall(n)
	return args
}

func asName(n ast.Node) (string, bool) {
	if name, ok := n.(*ast.IdentifierNode); ok {
		return name.Value, true
	}
	return "", false
}

// asDollar returns the name in $name.
func asDollar(n ast.Node) (string, bool) {
	name, _ := asName(n)
	return strings.CutPrefix(name, "$")
}

func asMember(n ast.Node) (owner, name string, ok bool) {
	if member, isMember := n.(*ast.MemberNode); isMember {
		if property, isString := member.Property.(*ast.StringNode); isString {
			owner, ok = asName(member.Node)
			return owner, property.Value, ok
		}
	}
	return "", "", false
}

func asCall(n ast.Node) (name string, args []ast.Node, ok bool) {
	switch n := n.(type) {
	case *ast.BuiltinNode:
		return n.Name, n.Arguments, true
	case *ast.CallNode:
		name, ok = asName(n.Callee)
		return name, n.Arguments, ok
	}
	return "", nil, false
}
