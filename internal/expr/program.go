package expr

import (
	"slices"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// Program is a compiled expression. Any number of goroutines may run it at once.
type Program struct {
	source  string
	root    *node
	slots   []int
	clauses []*Program
	table   int              // noTable unless Predicate can express the program
	fixed   *table.Predicate // the predicate, if no request can change it

	mostBytes int
	shared    bool
}

// Compile parses and checks an expression.
func Compile(source string, scope Scope, limits limits.Limits) (*Program, error) {
	c := newCompiler(scope, limits)
	root, err := c.source(source)
	if err != nil {
		return nil, err
	}
	p := newProgram(source, root)
	if root.op == opAnd {
		p.clauses = c.appendClauses(nil, root)
	}
	p.mostBytes = limits.ScratchBytes
	for _, clause := range p.clauses {
		clause.mostBytes = limits.ScratchBytes
	}
	return p, nil
}

func (c *compiler) appendClauses(dst []*Program, n *node) []*Program {
	if n.op != opAnd {
		return append(dst, newProgram(format(c.written[n]), n))
	}
	return c.appendClauses(c.appendClauses(dst, n.args[0]), n.args[1])
}

func newProgram(source string, root *node) *Program {
	p := &Program{source: source, root: root, table: indexedTable(root)}
	p.clauses = []*Program{p}
	readsScalar := false
	for n := range root.all {
		if n.op == opScalar || n.op == opColumn || n.op == opLookup {
			p.slots = append(p.slots, n.slot)
		}
		readsScalar = readsScalar || n.op == opScalar
	}
	slices.Sort(p.slots)
	p.slots = slices.Clip(slices.Compact(p.slots))
	if p.table != noTable && !readsScalar {
		p.fixed = new(new(predicateBuilder).predicate(root))
	}
	return p
}

// Type returns the type of the result, which is never Text.
func (p *Program) Type() value.Type { return p.root.typ }

// Source returns the expression's text. That of a clause from inside a
// definition uses the names of the definition's scope.
func (p *Program) Source() string { return p.source }

// PerCandidate reports whether the result depends on the candidate.
func (p *Program) PerCandidate() bool { return p.root.varies }

// Slots returns every slot that the program reads, once each. It is read-only.
func (p *Program) Slots() []int { return p.slots }

// Clauses returns the operands of the top-level &&, looking through
// definitions, or else the program itself. It is read-only.
func (p *Program) Clauses() []*Program { return p.clauses }

// Eval returns the read-only results for n candidates.
func (p *Program) Eval(a *arena.Arena, env Env, n int) (value.Column, error) {
	if n == 0 {
		return value.NewColumn(a, p.Type(), 0), nil
	}
	e := evaluator{arena: a, env: env, rows: n, mostBytes: p.mostBytes}
	out := e.result(p.root)
	if out.Len != n {
		out = e.checkSize(out.Take(a, arena.Make[int32](a, n)))
	}
	return out, e.err
}

// Test evaluates a condition, in which null is false. The result is read-only.
func (p *Program) Test(a *arena.Arena, env Env, n int) ([]bool, error) {
	if !isCondition(p.Type()) {
		return nil, p.needs("a condition")
	}
	if n == 0 {
		return nil, nil
	}
	e := evaluator{arena: a, env: env, rows: n, mostBytes: p.mostBytes}
	out := e.truth(p.root)
	if len(out) != n {
		out = repeat(a, out[0], n)
	}
	return out, e.err
}

// Numbers evaluates a number, with NaN for null. The caller may change the result.
func (p *Program) Numbers(a *arena.Arena, env Env, n int) ([]float64, error) {
	if !isNumber(p.Type()) {
		return nil, p.needs("a number")
	}
	if n == 0 {
		return nil, nil
	}
	e := evaluator{arena: a, env: env, rows: n, mostBytes: p.mostBytes}
	out := e.floats(p.root)
	if len(out) == 1 {
		out = repeat(a, out[0], n)
	}
	return out, e.err
}

// Value evaluates a program that is not PerCandidate.
func (p *Program) Value(a *arena.Arena, env Env) (value.Value, error) {
	if p.PerCandidate() {
		return value.Value{}, fault.Bad("%s depends on the candidate, but one value is needed here", quote(p.source))
	}
	e := evaluator{arena: a, env: env, rows: 1, mostBytes: p.mostBytes}
	v := e.value(p.root)
	return v, e.err
}

// Table returns the one table whose indexes can decide the program, if there is
// one. A program that reads no table has none.
func (p *Program) Table() (table int, ok bool) { return max(p.table, 0), p.table != noTable }

// Predicate returns a read-only condition on Table that passes the same ids as
// Test. It asks env only for scalars.
func (p *Program) Predicate(a *arena.Arena, env Env) (*table.Predicate, error) {
	if p.table == noTable {
		return nil, fault.New(fault.Internal, "no table's indexes can decide %s", quote(p.source))
	}
	if p.fixed != nil {
		return p.fixed, nil
	}
	b := predicateBuilder{scalars: evaluator{arena: a, env: env, rows: 1, mostBytes: p.mostBytes}}
	out := predicates.New(a)
	*out = b.predicate(p.root)
	return out, b.scalars.err
}

func (p *Program) needs(what string) error {
	return fault.Bad("%s is %s, but %s is needed here", quote(p.source), describe(p.Type()), what)
}
