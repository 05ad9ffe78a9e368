package expr

import (
	"math"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/trawl/trawl/internal/base/value"
)

type function struct {
	usage       string
	least, most int // arguments
	arithmetic  op  // zero for the other functions
}

var functions = map[string]function{
	"abs":     {"abs(number)", 1, 1, opAbs},
	"log":     {"log(number)", 1, 1, opLog},
	"exp":     {"exp(number)", 1, 1, opExp},
	"sqrt":    {"sqrt(number)", 1, 1, opSqrt},
	"pow":     {"pow(base, exponent)", 2, 2, opPow},
	"min":     {"min(a, b, …) or min(list)", 1, math.MaxInt, opMin},
	"max":     {"max(a, b, …) or max(list)", 1, math.MaxInt, opMax},
	"len":     {usage: "len(list) or len($node)", least: 1, most: 1},
	"overlap": {usage: "overlap(list, list)", least: 2, most: 2},
	"values":  {usage: "values($node.column)", least: 1, most: 1},
	"lookup":  {usage: `lookup($node, key) or lookup($node, key, "column")`, least: 2, most: 3},
	"concat":  {usage: "concat(a, b, …)", least: 1, most: math.MaxInt},
	"exists":  {usage: "exists(table)", least: 1, most: 1},
	"channel": {usage: `channel("name")`, least: 1, most: 1},
	"now":     {usage: "now()"},
	"date":    {usage: `date("2011-12-01")`, least: 1, most: 1},
	"bucket":  {usage: "bucket(text, salt)", least: 2, most: 2},

	"sum":      {usage: "sum(list)", least: 1, most: 1},
	"mean":     {usage: "mean(list)", least: 1, most: 1},
	"distance": {usage: "distance(lat, lon, lat, lon)", least: 4, most: 4},
	"hour":     {usage: "hour(time) or hour(time, zone)", least: 1, most: 2},
	"weekday":  {usage: "weekday(time) or weekday(time, zone)", least: 1, most: 2},
}

func (c *compiler) call(at ast.Node) *node {
	name, args, _ := asCall(at)
	f := functions[name]
	if len(args) < f.least || len(args) > f.most {
		return c.refuse(at, "the wrong number of arguments; write %s", f.usage)
	}
	if n := c.reference(at, name, args); n != nil {
		return n
	}
	switch name {
	case "values", "lookup", "exists", "channel":
		return c.refuse(at, "write %s", f.usage)
	case "sum", "mean", "min", "max":
		if len(args) == 1 {
			return c.aggregate(at, name)
		}
	case "distance":
		return shown(c.apply(opDistance, value.Float, c.operands(at, isNumber, "distance needs numbers")...), at)
	case "hour", "weekday":
		return c.calendar(at, name, args)
	case "len":
		return c.apply(opLen, value.Int, c.operands(at, isList, "len needs a list or a $node")...)
	case "overlap":
		lists := c.operands(at, isList, "overlap needs lists")
		c.agree(at, lists[0], lists[1], lists[0].typ, lists[1].typ)
		return c.apply(opOverlap, value.Int, c.spelledAlike(lists...)...)
	case "concat":
		return c.apply(opConcat, value.String, c.operands(at, isKey, "concat needs strings and ints")...)
	case "bucket":
		keys := c.operands(at, isKey, "bucket needs strings or ints")
		salted := c.apply(opConcat, value.String, keys[1], constant(value.OfString(":")), keys[0])
		return c.apply(opBucket, value.Int, salted)
	case "date":
		isDate := func(t value.Type) bool { return t == value.Null || t == value.String || t == value.Time }
		return c.apply(opDate, value.Time, c.operands(at, isDate, `date needs a string such as "2011-12-01"`)...)
	}
	numbers := c.operands(at, isNumber, name+" needs numbers")
	first := min(len(numbers), 2)
	n := c.arithmetic(f.arithmetic, numbers[:first]...)
	for _, next := range numbers[first:] {
		n = c.arithmetic(f.arithmetic, n, next)
	}
	return n
}

// reference compiles a call that names something in the scope, and gives nil for
// any other.
func (c *compiler) reference(at ast.Node, function string, args []ast.Node) *node {
	switch function {
	case "now":
		return c.read(Ref{Kind: Now})
	case "len":
		if name, ok := asDollar(args[0]); ok && c.scope.IsNode(name) {
			return c.read(Ref{Kind: NodeLen, Owner: name})
		}
	case "values":
		if ref := memberRef(args[0]); ref.Kind == NodeFirst {
			ref.Kind = NodeValues
			return c.read(ref)
		}
	case "exists":
		if name, ok := asName(args[0]); ok && !strings.HasPrefix(name, "$") {
			return c.read(Ref{Kind: Exists, Owner: name})
		}
	case "channel":
		if name, ok := args[0].(*ast.StringNode); ok {
			return c.read(Ref{Kind: Channel, Name: name.Value})
		}
	case "lookup":
		return c.lookup(at, args)
	}
	return nil
}

// lookup gives nil unless the call names a node and, if any, a column.
func (c *compiler) lookup(at ast.Node, args []ast.Node) *node {
	name, ok := asDollar(args[0])
	if !ok {
		return nil
	}
	ref := Ref{Kind: NodeLookup, Owner: name}
	if len(args) == 3 {
		column, quoted := args[2].(*ast.StringNode)
		if !quoted || column.Value == "" {
			return nil
		}
		ref.Name = column.Value
	}
	read := c.read(ref)
	key := c.operand(at, args[1], isKey, "a key is a string or an int")
	return shown(&node{op: opLookup, typ: read.typ, varies: key.varies, args: []*node{key}, slot: read.slot}, at)
}
