package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
)

// compiler turns a syntax tree into typed nodes. It keeps the first error and
// goes on with a null, which fits anywhere.
type compiler struct {
	reader
	scope    Scope
	inlining []definition // outermost first
	written  map[*node]ast.Node
	err      error
}

type definition struct{ name, source string }

func newCompiler(scope Scope, limits limits.Limits) *compiler {
	return &compiler{reader: reader{limits: limits}, scope: scope, written: map[*node]ast.Node{}}
}

func (c *compiler) source(source string) (*node, error) {
	tree, err := c.parse(source)
	if err != nil {
		return nil, err
	}
	root := c.compile(tree)
	return root, c.err
}

func (c *compiler) fail(err error) *node {
	if c.err == nil {
		if len(c.inlining) > 0 {
			err = fmt.Errorf("in $%s: %w", c.inlining[len(c.inlining)-1].name, err)
		}
		c.err = fault.From(err)
	}
	return constant(value.Value{})
}

// refuse blames a part of the expression.
func (c *compiler) refuse(at ast.Node, message string, args ...any) *node {
	if c.err != nil {
		return c.fail(c.err)
	}
	return c.fail(fault.Bad("%s: %s", quote(format(at)), fmt.Sprintf(message, args...)))
}

// show says what a compiled operand is.
func (c *compiler) show(n *node) string {
	return quote(format(c.written[n])) + " is " + describe(n.typ)
}

func (c *compiler) compile(at ast.Node) *node {
	if c.err != nil {
		return constant(value.Value{})
	}
	n := c.translate(at)
	c.written[n] = at
	return n
}

func (c *compiler) translate(at ast.Node) *node {
	switch at := at.(type) {
	case *ast.NilNode:
		return constant(value.Value{})
	case *ast.BoolNode:
		return constant(value.OfBool(at.Value))
	case *ast.IntegerNode:
		return constant(value.OfInt(int64(at.Value)))
	case *ast.FloatNode:
		return constant(value.OfFloat(at.Value))
	case *ast.StringNode:
		return constant(value.OfString(at.Value))
	case *ast.IdentifierNode:
		return c.read(nameRef(at.Value))
	case *ast.MemberNode:
		return c.read(memberRef(at))
	case *ast.ArrayNode:
		return c.list(at)
	case *ast.UnaryNode:
		return c.unary(at)
	case *ast.BinaryNode:
		return c.binary(at)
	case *ast.ConditionalNode:
		condition := c.operand(at, at.Cond, isCondition, "a condition is needed before ?")
		return c.either(at, opChoose, c.compile(at.Exp1), c.compile(at.Exp2), condition)
	}
	return c.call(at)
}

func constant(v value.Value) *node {
	column := value.NewColumn(nil, v.Type(), 1)
	column.Set(0, v)
	return &node{op: opConstant, typ: v.Type(), constant: &column}
}

// apply makes a node, and works it out now if its operands are constants.
func (c *compiler) apply(o op, t value.Type, args ...*node) *node {
	if c.err != nil {
		return constant(value.Value{})
	}
	return fold(c, &node{op: o, typ: t, args: args})
}

func fold(c *compiler, n *node) *node {
	n.varies = slices.ContainsFunc(n.args, func(arg *node) bool { return arg.varies })
	if slices.ContainsFunc(n.args, func(arg *node) bool { return arg.op != opConstant }) {
		return n
	}
	e := evaluator{rows: 1}
	column := e.eval(n)
	if e.err != nil {
		return c.fail(e.err)
	}
	return &node{op: opConstant, typ: n.typ, constant: &column}
}

// operand compiles a part of at, whose type must fit.
func (c *compiler) operand(at, part ast.Node, fits func(value.Type) bool, needed string) *node {
	n := c.compile(part)
	if c.err == nil && !fits(n.typ) {
		return c.refuse(at, "%s, but %s", c.show(n), needed)
	}
	return n
}

func (c *compiler) operands(at ast.Node, fits func(value.Type) bool, needed string) []*node {
	var nodes []*node
	for _, part := range children(at) {
		nodes = append(nodes, c.operand(at, part, fits, needed))
	}
	return nodes
}

func nameRef(name string) Ref {
	switch name {
	case "id":
		return Ref{Kind: ID}
	case "score":
		return Ref{Kind: Score}
	case "position":
		return Ref{Kind: Position}
	}
	if name, ok := strings.CutPrefix(name, "$"); ok {
		return Ref{Kind: Dollar, Name: name}
	}
	return Ref{Kind: Column, Name: name}
}

func memberRef(at ast.Node) Ref {
	owner, name, _ := asMember(at)
	switch node, isNode := strings.CutPrefix(owner, "$"); {
	case isNode:
		return Ref{Kind: NodeFirst, Owner: node, Name: name}
	case owner == "entry" && name == "score":
		return Ref{Kind: EntryScore}
	case owner == "entry":
		return Ref{Kind: EntryField, Name: name}
	}
	return Ref{Kind: Field, Owner: owner, Name: name}
}

func (c *compiler) read(ref Ref) *node {
	b, err := c.scope.Resolve(ref)
	if err != nil {
		return c.fail(err)
	}
	if b.Scope != nil {
		return c.inline(definition{ref.Name, b.Definition}, b.Scope)
	}
	n := &node{op: opScalar, typ: b.Type, kind: ref.Kind, slot: b.Slot, table: b.Table, field: b.Field, spell: b.Spell}
	if ref.Kind < Dollar {
		n.op, n.varies = opColumn, true
	}
	if n.typ == value.Text {
		n.typ, n.spell = value.String, value.PlainText
	}
	return n
}

// inline compiles a definition in place. Nested scopes may each define the same
// name by the same text, so only the depth limit tells a cycle for certain.
func (c *compiler) inline(d definition, scope Scope) *node {
	err := c.checkDepth(len(c.inlining) + 1)
	var tree ast.Node
	if err == nil {
		tree, err = c.parse(d.source)
	}
	outer := c.scope
	c.scope, c.inlining = scope, append(c.inlining, d)
	defer func() { c.scope, c.inlining = outer, c.inlining[:len(c.inlining)-1] }()
	if err == nil {
		return c.compile(tree)
	}
	if names := cycle(c.inlining); names != "" && fault.From(err).Code == fault.TooLarge {
		c.err = fault.Bad("definitions go in a cycle: %s", names)
	}
	return c.fail(err)
}

// cycle names the first definitions on a path that lead back to themselves.
func cycle(path []definition) string {
	for last, d := range path {
		if first := slices.Index(path[:last], d); first >= 0 {
			var names []string
			for _, step := range path[first : last+1] {
				names = append(names, "$"+step.name)
			}
			return strings.Join(names, " -> ")
		}
	}
	return ""
}
