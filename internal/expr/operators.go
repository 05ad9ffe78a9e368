package expr

import (
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/trawl/trawl/internal/base/value"
)

// binaryOps holds every binary operator. A != is a negated ==, and > and >= swap
// their operands.
var binaryOps = map[string]op{
	"+": opAdd, "-": opSubtract, "*": opMultiply, "/": opDivide,
	"==": opEqual, "!=": opEqual, "<": opLess, ">": opLess, "<=": opAtMost, ">=": opAtMost,
	"in": opIn, "&&": opAnd, "and": opAnd, "||": opOr, "or": opOr, "??": opCoalesce,
}

func (c *compiler) unary(at *ast.UnaryNode) *node {
	if !isSign(at) {
		needed := at.Operator + " needs a condition; it binds tightly, so write !(a == b)"
		return c.apply(opNot, value.Bool, c.operand(at, at.Node, isCondition, needed))
	}
	operand := c.operand(at, at.Node, isNumber, at.Operator+" needs a number")
	return c.arithmetic(binaryOps[at.Operator], constant(value.OfInt(0)), operand)
}

func (c *compiler) binary(at *ast.BinaryNode) *node {
	switch o := binaryOps[at.Operator]; o {
	case opAnd, opOr:
		return c.apply(o, value.Bool, c.operands(at, isCondition, at.Operator+" needs conditions")...)
	case opCoalesce:
		return c.either(at, o, c.compile(at.Left), c.compile(at.Right))
	case opEqual:
		if at.Operator == "!=" {
			return c.apply(opNot, value.Bool, c.equal(at))
		}
		return c.equal(at)
	case opLess, opAtMost:
		args := c.operands(at, isElement, at.Operator+" needs numbers or strings"+tightHint(at))
		c.agree(at, args[0], args[1], args[0].typ, args[1].typ)
		if at.Operator[0] == '>' {
			slices.Reverse(args)
		}
		return c.apply(o, value.Bool, c.spelledAlike(args...)...)
	case opIn:
		x := c.operand(at, at.Left, isElement, "in needs a string or a number before it"+tightHint(at))
		list := c.operand(at, at.Right, isList, "in needs a list after it")
		c.agree(at, x, list, x.typ, list.typ.Element())
		return c.apply(o, value.Bool, c.spelledAlike(x, list)...)
	case opAdd:
		return c.arithmetic(o, c.operands(at, isNumber, "+ needs numbers; join strings with concat(a, b)")...)
	default:
		return c.arithmetic(o, c.operands(at, isNumber, at.Operator+" needs numbers")...)
	}
}

// arithmetic gives an int where the operands are ints and the operation keeps
// them so. A Null counts as an int, which fits wherever a float does.
func (c *compiler) arithmetic(o op, args ...*node) *node {
	t := value.Int
	if o == opDivide || o == opPow || o == opLog || o == opExp || o == opSqrt ||
		slices.ContainsFunc(args, func(n *node) bool { return n.typ == value.Float || n.typ == value.Time }) {
		t = value.Float
	}
	return c.apply(o, t, args...)
}

func (c *compiler) equal(at *ast.BinaryNode) *node {
	if _, isNil := at.Right.(*ast.NilNode); isNil {
		return c.apply(opIsNull, value.Bool, c.compile(at.Left))
	}
	if _, isNil := at.Left.(*ast.NilNode); isNil {
		return c.apply(opIsNull, value.Bool, c.compile(at.Right))
	}
	x, y := c.compile(at.Left), c.compile(at.Right)
	c.agree(at, x, y, x.typ, y.typ)
	return c.apply(opEqual, value.Bool, c.spelledAlike(x, y)...)
}

// either compiles the operators whose result is one of two values.
func (c *compiler) either(at ast.Node, o op, x, y *node, condition ...*node) *node {
	return c.apply(o, c.agree(at, x, y, x.typ, y.typ), append(condition, x, y)...)
}

// agree returns the type common to a and b, which x and y have or hold.
func (c *compiler) agree(at ast.Node, x, y *node, a, b value.Type) value.Type {
	t, ok := value.CommonType(a, b)
	if ok || c.err != nil {
		return t
	}
	hint := tightHint(at)
	if hint == "" && isKey(a) && isKey(b) {
		hint = "; quote a number, or write concat(n), to make it a string"
	}
	c.refuse(at, "%s and %s, but their types must match%s", c.show(x), c.show(y), hint)
	return t
}

// tightHint explains a type error that precedence is the likely cause of.
func tightHint(at ast.Node) string {
	n, ok := at.(*ast.BinaryNode)
	if !ok {
		return ""
	}
	if n.Operator == "??" {
		return "; ?? binds tightly, so bracket what it applies to, as in (a ?? 0) > 1"
	}
	if left, ok := n.Left.(*ast.UnaryNode); ok && !isSign(left) {
		return "; " + left.Operator + " binds tightly, so write !(a == b)"
	}
	return ""
}

func (c *compiler) list(at *ast.ArrayNode) *node {
	args := c.operands(at, isElement, "a list holds strings or numbers")
	element := value.Null
	var typed *node
	for _, arg := range args {
		if arg.typ != value.Null {
			element, typed = c.agree(at, typed, arg, element, arg.typ), arg
		}
	}
	return c.apply(opList, element.List(), args...)
}
