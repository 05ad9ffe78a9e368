package plan

import (
	"fmt"
	"strings"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
)

// scope is the top level of a DAG or one instance of a template. A name that it
// does not define is looked up in its parent.
type scope struct {
	*compiler
	parent  *scope
	prefix  string
	body    *body
	targets map[*nodeSpec]*target // nil while a node is being compiled
	written int                   // the bytes of the expressions that every instance of its body has

	// Of an instance.
	given     object // its parameters' values, to be read in the parent
	terms     map[string]*op.Term
	input     string // a node in the parent
	hidden    bool   // only a request can tell its parameters and input
	gates     []*op.Expr
	gateNeeds needs
}

const inputName = "input"

func (c *compiler) newScope(parent *scope, prefix string, b *body) *scope {
	c.size += len(b.nodes)
	if c.size > c.limits.Nodes {
		bailOut(limits.Exceeded("the count of nodes, with templates expanded,", "nodes", c.limits.Nodes))
	}
	return &scope{
		compiler: c, parent: parent, prefix: prefix, body: b,
		targets: map[*nodeSpec]*target{}, terms: map[string]*op.Term{},
	}
}

// owner returns the scope that defines a name, or nil.
func (s *scope) owner(name string) *scope {
	for ; s != nil; s = s.parent {
		_, defined := s.body.definitions[name]
		if defined || s.body.byID[name] != nil || s.body.param(name) >= 0 || name == inputName && s.parent != nil {
			return s
		}
	}
	return nil
}

func (s *scope) isNode(name string) bool {
	owner := s.owner(name)
	if owner == nil {
		return false
	}
	_, defined := owner.body.definitions[name]
	return !defined && owner.body.param(name) < 0
}

// target finds what a node's name stands for, compiling it if need be.
func (s *scope) target(name string) *target {
	if !s.isNode(name) {
		var known []string
		for at := s; at != nil; at = at.parent {
			known = append(known, keysOf(at.body.byID)...)
		}
		bailOut(fault.Unknown("node", name, known))
	}
	owner := s.owner(name)
	switch spec := owner.body.byID[name]; {
	case name == inputName && owner.body.output != "" && owner.input != "":
		// In a stored DAG, the instance's input takes the place of the node of that name.
	case spec != nil:
		return owner.compiled(spec)
	case owner.hidden:
		return &target{node: &Node{Name: name, columns: columns{open: true}}}
	case owner.input == "":
		bailOut(fault.Bad(`it reads %q, but neither the instance nor its subgraph node has an "in"`, inputName))
	}
	return owner.parent.target(owner.input)
}

func (s *scope) node(name string) *Node {
	t := s.target(name)
	if t.node == nil {
		bailOut(fault.Bad("%q is a subgraph with \"each\", which only a merge may name", name))
	}
	return t.node
}

// channel finds a recall node by the name that channels give it, or by a part of
// that name from within a template. One that has not been compiled yet is not
// upstream, so it has found nothing.
func (s *scope) channel(name string) int {
	for ; s != nil; s = s.parent {
		if n := s.Named[s.prefix+name]; n != nil {
			return n.Index
		}
		if s.body.byID[name] != nil {
			break
		}
	}
	return -1
}

// reference splits "$name" or "$node.column". For other text it gives the literal.
func reference(text string) (name, column string, ok bool) {
	rest, dollar := strings.CutPrefix(text, "$")
	if !dollar || strings.HasPrefix(rest, "$") {
		return rest, "", false
	}
	name, column, _ = strings.Cut(rest, ".")
	return name, column, true
}

// term compiles data in which strings may be references.
func (s *scope) term(what string, raw any) *op.Term {
	s.spend(termCost)
	switch raw := raw.(type) {
	case string:
		name, column, ok := reference(raw)
		switch {
		case !ok:
			return constant(value.OfString(name))
		case column == "":
			return s.parameter(name)
		}
		return s.first(name, column)
	case []any:
		return s.listTerm(what, raw)
	}
	v, err := value.Of(raw)
	if err != nil {
		bailOut(fmt.Errorf("%s: %w", what, err))
	}
	return constant(v)
}

func constant(v value.Value) *op.Term { return &op.Term{Type: v.Type(), Constant: v} }

func (s *scope) first(nodeName, column string) *op.Term {
	n := s.node(nodeName)
	if column == "id" {
		n.noteReadAsText()
	}
	return &op.Term{Kind: op.First, Node: n.Index, Column: column, Type: s.columnType(n.columns, column)}
}

func (s *scope) listTerm(what string, items []any) *op.Term {
	list := &op.Term{Kind: op.List, Type: value.Empty}
	for _, item := range items {
		if _, nested := item.([]any); nested {
			bailOut(typeError(what, items, "a list with no lists in it"))
		}
		part := s.term(what, item)
		if part.Type == value.Bool {
			bailOut(typeError(what, items, "a list of strings or numbers"))
		}
		// Strings, Ints and Floats: strings win over numbers, and floats over ints.
		t := part.Type.List()
		if list.Type == value.Empty || t == value.Strings || t == value.Floats && list.Type == value.Ints {
			list.Type = t
		}
		list.Parts = append(list.Parts, part)
		list.Size += 1 + part.Size
	}
	return list
}

// unseenParameter stands, in a check, for what an instance that only a request can name will give.
const unseenParameter = -1

// parameterScope returns the scope that declares a parameter, and its index there.
func (s *scope) parameterScope(name string) (*scope, int) {
	owner := s.owner(name)
	switch {
	case owner == nil:
		var known []string
		for at := s; at != nil; at = at.parent {
			known = append(append(known, at.body.paramNames()...), keysOf(at.body.definitions)...)
		}
		bailOut(fault.Unknown("parameter", name, known))
	case s.isNode(name):
		bailOut(fault.Bad("$%s is a node, not a value: write $%[1]s.id, $%[1]s.score or another of its columns", name))
	case owner.body.param(name) < 0:
		bailOut(fault.Bad("$%s is a definition, which only an expression can use", name))
	}
	return owner, owner.body.param(name)
}

func (s *scope) parameter(name string) *op.Term {
	owner, i := s.parameterScope(name)
	if owner.terms[name] == nil {
		owner.terms[name] = owner.ownParameter(i)
	}
	s.spend(owner.terms[name].Size)
	return owner.terms[name]
}

func (s *scope) ownParameter(i int) *op.Term {
	p := &s.body.params[i]
	if s.parent == nil {
		bailOut(s.bindings[i].notData)
		return &op.Term{Kind: op.Parameter, Param: i, Type: max(p.Type, s.bindings[i].Value.Type())}
	}
	raw, given := s.given[p.Name]
	if !given {
		b := newBinding(p, p.Default)
		bailOut(b.notData)
		if s.hidden {
			return &op.Term{Kind: op.Parameter, Param: unseenParameter, Type: p.Type}
		}
		return &op.Term{Constant: b.Value, Type: max(p.Type, b.Value.Type())}
	}
	t := s.parent.term("parameter "+p.Name, raw)
	if p.Type != value.Null {
		t = &op.Term{Kind: op.Conversion, Type: p.Type, Column: p.Name, Parts: []*op.Term{t}, Size: 1 + t.Size}
	}
	return t
}

// structure reads part of a DAG's structure, which a parameter may give. It returns
// the scope in which to read the references inside, or nil if there are none.
func (s *scope) structure(what string, raw any) (any, *scope) {
	text, isText := raw.(string)
	if !isText {
		return raw, s
	}
	name, column, ok := reference(text)
	if !ok {
		return name, nil
	}
	if column != "" {
		bailOut(fault.Bad("%s must be known before the DAG runs, so it cannot come from %s", what, text))
	}
	owner, i := s.parameterScope(name)
	p := &owner.body.params[i]
	if owner.parent == nil {
		if owner.bindings[i].unknown {
			bailOut(errUnknown)
		}
		s.structural = append(s.structural, i)
		return must(owner.bindings[i].structure()), owner
	}
	if given, ok := owner.given[name]; ok {
		return owner.parent.structure(what, given)
	}
	if owner.hidden {
		bailOut(errUnknown)
	}
	return p.Default, owner
}
