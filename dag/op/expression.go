package op

import (
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/expr"
	"github.com/trawl/trawl/internal/table"
)

// Expr is a compiled expression, with the sources of the names in it.
type Expr struct {
	*expr.Program
	catalog *table.Catalog
	sources []Source // by slot
	fetches []fetch
}

// fetch is all that an expression reads of one table, so that it takes one call.
type fetch struct {
	table  int
	fields []int
}

// NewExpr joins a program to the sources that its slots stand for.
func NewExpr(program *expr.Program, sources []Source, catalog *table.Catalog) *Expr {
	e := &Expr{Program: program, catalog: catalog, sources: sources}
	for _, source := range e.Sources(expr.Field, expr.Exists) {
		i := e.fetchOf(source.Table)
		if i < 0 {
			i = len(e.fetches)
			e.fetches = append(e.fetches, fetch{table: source.Table})
		}
		if source.Kind == expr.Field {
			e.fetches[i].fields = append(e.fetches[i].fields, source.Field)
		}
	}
	return e
}

func (e *Expr) fetchOf(table int) int {
	return slices.IndexFunc(e.fetches, func(f fetch) bool { return f.table == table })
}

// Sources lists what the expression reads, of the given kinds.
func (e *Expr) Sources(kinds ...expr.Kind) []Source {
	var found []Source
	for _, slot := range e.Slots() {
		if slices.Contains(kinds, e.sources[slot].Kind) {
			found = append(found, e.sources[slot])
		}
	}
	return found
}

// Clauses returns the operands of the top-level &&.
func (e *Expr) Clauses() []*Expr {
	var clauses []*Expr
	for _, clause := range e.Program.Clauses() {
		clauses = append(clauses, NewExpr(clause, e.sources, e.catalog))
	}
	return clauses
}

// Indexed returns the kv table whose indexes can decide the expression, if any. None knows a count,
// which changes with the time.
func (e *Expr) Indexed() (int, bool) {
	t, ok := e.Table()
	if !ok || len(e.fetches) != 1 {
		return t, false
	}
	schema := e.catalog.Schemas[t]
	return t, schema.Kind == table.KV && !slices.ContainsFunc(e.fetches[0].fields, schema.IsCount)
}

// Subject is the candidates, entries or rows that an expression is evaluated for.
type Subject struct {
	Len     int
	IDs     []ids.Handle
	Scores  []float64      // score, or entry.score
	Batch   *batch.Batch   // columns and channels
	Entries []value.Column // entry.FIELD, by the field's index in its schema

	// Rows of a search come with their own table's fields, and with ids on demand.
	Block      table.Block
	BlockTable int
}

// Of makes a batch's candidates a subject.
func Of(b *batch.Batch) Subject {
	return Subject{Len: b.Len(), IDs: b.IDs, Scores: b.Scores, Batch: b}
}

// OfIDs makes bare ids a subject.
func OfIDs(handles []ids.Handle) Subject { return Subject{Len: len(handles), IDs: handles} }

// Handles returns the subject's ids.
func (s *Subject) Handles(x *Context) []ids.Handle {
	if s.IDs == nil && s.Block != nil {
		s.IDs = s.Block.Handles(&x.Call)
	}
	return s.IDs
}

// Eval evaluates an expression for each of a subject.
func (x *Context) Eval(e *Expr, s Subject) (value.Column, error) {
	return e.Eval(x.Arena, x.bind(e, s), s.Len)
}

// Test evaluates a condition. The result is read-only.
func (x *Context) Test(e *Expr, s Subject) ([]bool, error) {
	var holds []bool
	var err error
	if x.Shards != nil {
		holds = x.testByBitmap(e, &s)
	}
	if holds == nil {
		holds, err = e.Test(x.Arena, x.bind(e, s), s.Len)
	}
	if err == nil && x.LostShards != nil {
		holds = e.failUnreached(x, s, holds)
	}
	return holds, err
}

// testByBitmap tests a condition on a sharded table without its fields, or returns nil.
func (x *Context) testByBitmap(e *Expr, s *Subject) []bool {
	t, indexed := e.Indexed()
	if !indexed || s.Len == 0 || !x.View.Remote(t) {
		return nil
	}
	if p, err := x.Predicate(e); err == nil { // or else the test of its fields has the error
		return x.Shards.TestByBitmap(&x.Call, t, p, s.Handles(x))
	}
	return nil
}

// Numbers evaluates a number into a new slice, with NaN for null.
func (x *Context) Numbers(e *Expr, s Subject) ([]float64, error) {
	return e.Numbers(x.Arena, x.bind(e, s), s.Len)
}

// Holds evaluates a condition that reads no candidate.
func (x *Context) Holds(e *Expr) (bool, error) {
	v, err := e.Value(x.Arena, x.bind(e, Subject{}))
	return v.Bool(), err
}

// Predicate gives an Indexed expression the form that a table takes.
func (x *Context) Predicate(e *Expr) (*table.Predicate, error) {
	return e.Predicate(x.Arena, x.bind(e, Subject{}))
}

func (x *Context) bind(e *Expr, s Subject) *env {
	x.env.expression, x.env.subject = e, s
	x.env.fetched = fetchedKind.Make(x.Arena, len(e.fetches))
	return &x.env
}

var fetchedKind = arena.NewKind[fetched]()

type fetched struct {
	found   []bool
	columns []value.Column
}
