package expr

import (
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/trawl/trawl/internal/limits"
)

// Names returns the bare names that an expression reads, in order and once each,
// for a caller that must choose their types. Numeric holds those that it
// compares with a number or does arithmetic on. The default limits apply.
func Names(source string) (names []string, numeric []string, err error) {
	r := reader{limits: limits.Default()}
	tree, err := r.parse(source)
	if err != nil {
		return nil, nil, err
	}
	var visit func(n ast.Node, asNumber bool)
	visit = func(n ast.Node, asNumber bool) {
		if name, ok := asName(n); ok && !strings.HasPrefix(name, "$") {
			names = appendNew(names, name)
			if asNumber {
				numeric = appendNew(numeric, name)
			}
		}
		if function, _, _ := asCall(n); function == "exists" {
			return
		}
		parts, results := children(n), alternatives(n)
		numbers := isArithmetic(n) || comparesNumbers(n)
		for _, part := range parts[:len(parts)-len(results)] {
			visit(part, numbers)
		}
		numbers = asNumber || givesNumber(n)
		for _, part := range results {
			visit(part, numbers)
		}
	}
	visit(tree, false)
	return names, numeric, nil
}

func appendNew(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}

// alternatives returns the last children of n, whose values become its own.
func alternatives(n ast.Node) []ast.Node {
	switch n := n.(type) {
	case *ast.ArrayNode:
		return n.Nodes
	case *ast.ConditionalNode:
		return []ast.Node{n.Exp1, n.Exp2}
	case *ast.BinaryNode:
		if n.Operator == "??" {
			return children(n)
		}
	}
	return nil
}

func isArithmetic(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.UnaryNode:
		return isSign(n)
	case *ast.BinaryNode:
		return binaryOps[n.Operator] <= opDivide
	}
	function, _, _ := asCall(n)
	return functions[function].arithmetic != 0
}

func givesNumber(n ast.Node) bool {
	switch n.(type) {
	case *ast.IntegerNode, *ast.FloatNode:
		return true
	}
	return isArithmetic(n) || slices.ContainsFunc(alternatives(n), givesNumber)
}

func comparesNumbers(n ast.Node) bool {
	b, ok := n.(*ast.BinaryNode)
	return ok && slices.Contains([]op{opEqual, opLess, opAtMost, opIn}, binaryOps[b.Operator]) &&
		(givesNumber(b.Left) || givesNumber(b.Right))
}
