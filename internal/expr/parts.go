package expr

import (
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/trawl/trawl/internal/base/value"
)

// Both joins a node's own condition, which may be nil, and one that it shares with other
// nodes. They must number their slots alike. It takes over the shared one.
func Both(own, shared *Program) *Program {
	for _, clause := range shared.clauses {
		clause.shared = true
	}
	if own == nil {
		return shared
	}
	root := &node{op: opAnd, typ: value.Bool, args: []*node{own.root, shared.root}}
	root.varies = own.root.varies || shared.root.varies
	both := newProgram("("+own.source+") && ("+shared.source+")", root)
	both.clauses = slices.Concat(own.clauses, shared.clauses)
	both.mostBytes = own.mostBytes
	return both
}

// Shared reports whether a clause comes from the shared condition of Both.
func (p *Program) Shared() bool { return p.shared }

// shown marks a call whose result is hard to tell from the values that it reads.
func shown(n *node, call ast.Node) *node {
	n.call = call
	return n
}

// Calls returns the calls in the program whose results an explanation should give, once each.
func (p *Program) Calls() []*Program {
	const most = 16
	var calls []*Program
	for n := range p.root.all {
		if n.call == nil {
			continue
		}
		source := format(n.call)
		if slices.ContainsFunc(calls, func(other *Program) bool { return other.source == source }) {
			continue
		}
		calls = append(calls, &Program{source: source, root: n, table: noTable, mostBytes: p.mostBytes})
		if len(calls) == most {
			break
		}
	}
	return calls
}
