package operators

import (
	"math"
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/expr"
	"github.com/trawl/trawl/internal/table"
)

// withFilterArgs adds where and exclude to an operator's arguments.
func withFilterArgs(args ...op.Arg) []op.Arg {
	return append(args,
		op.Arg{Name: "where", Type: op.Condition, Doc: "Only candidates for which this is true pass."},
		op.Arg{Name: "exclude", Type: op.NodeNames, Doc: "The ids of these nodes' candidates do not pass."})
}

// filterSpec is a node's where and exclude, with where split at its top-level && into
// what a table's indexes can decide and the rest.
type filterSpec struct {
	where   *op.Expr
	indexed []indexedClauses
	rest    []*op.Expr
	exclude *exclusion // may be nil
}

// exclusion is the nodes whose ids do not pass, and the spelling in which they are compared.
type exclusion struct {
	nodes   []int
	spelled op.Spelling
}

func (e *exclusion) idsOf(x *op.Context, node int) []ids.Handle {
	return e.spelled.Handles(x, x.Outputs[node].IDs)
}

// indexedClauses make one predicate on one table.
type indexedClauses struct {
	table   int
	clauses []*op.Expr
	fixed   bool // the same in every request
}

func compileFilter(c op.Compiler, sees op.Sees) *filterSpec {
	spec := &filterSpec{where: c.Expression("where", sees)}
	if nodes := c.Nodes("exclude"); nodes != nil {
		spec.exclude = &exclusion{nodes, c.Spelling()}
	}
	if spec.where == nil {
		return spec
	}
	for _, clause := range spec.where.Clauses() {
		t, ok := clause.Indexed()
		if !ok {
			spec.rest = append(spec.rest, clause)
			continue
		}
		// Fixed clauses share a cached bitmap, which a per-request one would spoil.
		fixed := len(clause.Sources(expr.Field, expr.Exists)) == len(clause.Slots())
		i := slices.IndexFunc(spec.indexed, func(g indexedClauses) bool { return fixed && g.fixed && g.table == t })
		if i < 0 {
			i, spec.indexed = len(spec.indexed), append(spec.indexed, indexedClauses{table: t, fixed: fixed})
		}
		spec.indexed[i].clauses = append(spec.indexed[i].clauses, clause)
	}
	return spec
}

func (spec *filterSpec) passesAll() bool { return spec.where == nil && spec.exclude == nil }

var (
	predicateKind = arena.NewKind[table.Predicate]()
	setKind       = arena.NewKind[*ids.Set]()
	exprKind      = arena.NewKind[*op.Expr]()
)

// allOf returns the predicate of several clauses on one table.
func allOf(x *op.Context, clauses []*op.Expr) (*table.Predicate, error) {
	if len(clauses) == 1 {
		return x.Predicate(clauses[0])
	}
	all := predicateKind.Make(x.Temp, 1+len(clauses))
	for i, clause := range clauses {
		p, err := x.Predicate(clause)
		if err != nil {
			return nil, err
		}
		all[1+i] = *p
	}
	all[0] = table.Predicate{Test: table.And, Children: all[1:]}
	return &all[0], nil
}

// filter is a filterSpec made ready for one request.
type filter struct {
	sets     []*ids.Set
	clauses  []*op.Expr
	excluded batch.Index
}

// excludedIDs returns the ids of the excluded nodes, perhaps with repeats.
func (spec *filterSpec) excludedIDs(x *op.Context) ([]ids.Handle, error) {
	if spec.exclude == nil {
		return nil, nil
	}
	nodes := spec.exclude.nodes
	if len(nodes) == 1 {
		return spec.exclude.idsOf(x, nodes[0]), nil
	}
	total := 0
	for _, node := range nodes {
		total += x.Outputs[node].Len()
	}
	if err := x.Charge(total); err != nil {
		return nil, err
	}
	all := arena.Dirty[ids.Handle](x.Temp, total)[:0]
	for _, node := range nodes {
		all = append(all, spec.exclude.idsOf(x, node)...)
	}
	return all, nil
}

// prepare makes a filter to test about so many candidates.
func (spec *filterSpec) prepare(x *op.Context, tests int) (filter, error) {
	f, err := spec.prepareWhere(x, tests)
	if err != nil || spec.exclude == nil {
		return f, err
	}
	excluded, err := spec.excludedIDs(x)
	f.excluded = batch.IndexOf(x.Temp, excluded)
	return f, err
}

// prepareWhere is prepare for an operator that deals with exclude itself.
func (spec *filterSpec) prepareWhere(x *op.Context, tests int) (f filter, err error) {
	if spec.where == nil {
		return f, nil
	}
	f.sets, f.clauses = setKind.Make(x.Temp, len(spec.indexed))[:0], exprKind.Make(x.Temp, len(spec.rest)+4)[:0]
	for _, group := range spec.indexed {
		p, err := allOf(x, group.clauses)
		if err != nil {
			return f, err
		}
		set, err := x.View.Rows(group.table).Match(&x.Call, p, tests)
		if err != nil {
			return f, err
		}
		if set != nil {
			f.sets = append(f.sets, set)
		} else {
			f.clauses = append(f.clauses, group.clauses...)
		}
	}
	f.clauses = append(f.clauses, spec.rest...)
	return f, nil
}

// test tells which of a subject pass.
func (f *filter) test(x *op.Context, subject op.Subject) ([]bool, error) {
	pass := f.testIDs(x, &subject)
	for _, clause := range f.clauses {
		holds, err := x.Test(clause, subject)
		if err != nil {
			return nil, err
		}
		for i, held := range holds {
			pass[i] = pass[i] && held
		}
	}
	return pass, nil
}

// testIDs is the part of test that reads no field.
func (f *filter) testIDs(x *op.Context, subject *op.Subject) []bool {
	pass := batch.Repeat(x.Arena, true, subject.Len)
	for _, set := range f.sets {
		for i, h := range subject.Handles(x) {
			if has := set.Has(h); pass[i] {
				pass[i] = has
			}
		}
	}
	if f.excluded.Len() > 0 {
		for i, h := range subject.Handles(x) {
			pass[i] = pass[i] && f.excluded.Find(h) < 0
		}
	}
	return pass
}

// keep returns the candidates that pass, as far as the node needs them.
func (spec *filterSpec) keep(x *op.Context, b *batch.Batch) (*batch.Batch, error) {
	if spec.passesAll() || b.Len() == 0 {
		return b, nil
	}
	f, err := spec.prepare(x, min(b.Len(), 2*x.Need))
	if err != nil {
		return nil, err
	}
	var rows []int32
	err = widen(x.Need, b.Len(), func(first int) (bool, error) {
		pass, err := f.test(x, op.Of(b.Head(x.Arena, first)))
		rows = batch.Where(x.Temp, pass, x.Need)
		return len(rows) == x.Need, err
	})
	return b.Pick(x.Arena, rows, b.Scores), err
}

// best returns the positions of the best scores that pass, as far as the node needs
// them. Bitmaps are cheap enough to test all; fields are read for the best alone.
func (f *filter) best(x *op.Context, handles []ids.Handle, scores []float64) (rows []int32, err error) {
	for _, set := range f.sets {
		simd.DropMissing(set.Bits, set.Rest, handles, scores)
	}
	for i := 0; f.excluded.Len() > 0 && i < len(handles); i++ {
		if f.excluded.Find(handles[i]) >= 0 {
			scores[i] = math.NaN()
		}
	}
	if len(f.clauses) == 0 {
		return x.Rank(handles, scores, x.Need), nil
	}
	byFields := filter{clauses: f.clauses}
	err = widen(x.Need, len(handles), func(first int) (bool, error) {
		ranked := x.Rank(handles, scores, first)
		pass, err := byFields.test(x, op.OfIDs(batch.Gather(x.Temp, handles, ranked)))
		rows = batch.Gather(x.Temp, ranked, batch.Where(x.Temp, pass, x.Need))
		return len(rows) == x.Need || len(ranked) < first, err
	})
	return rows, err
}
