package operators

import (
	"math"
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/expr"
	"github.com/trawl/trawl/internal/table"
)

// withCriteria adds where and exclude to an operator's arguments.
func withCriteria(args ...op.Arg) []op.Arg {
	return append(args,
		op.Arg{Name: "where", Type: op.Condition, Doc: "Only candidates for which this is true pass."},
		op.Arg{Name: "exclude", Type: op.NodeNames, Doc: "The ids of these nodes' candidates do not pass."})
}

// criteria is a node's where and exclude, with where split at its top-level && into
// what a table's indexes can decide and the rest.
type criteria struct {
	where   *op.Expr
	indexed []indexedClauses
	rest    []*op.Expr
	exclude []int
}

// indexedClauses make one predicate on one table.
type indexedClauses struct {
	table   int
	clauses []*op.Expr
	fixed   bool // the same in every request
}

func compileCriteria(c op.Compiler, sees op.Sees) *criteria {
	cr := &criteria{where: c.Expression("where", sees), exclude: c.Nodes("exclude")}
	if cr.where == nil {
		return cr
	}
	for _, clause := range cr.where.Clauses() {
		t, ok := clause.Indexed()
		if !ok {
			cr.rest = append(cr.rest, clause)
			continue
		}
		// Fixed clauses share a cached bitmap, which a per-request one would spoil.
		fixed := len(clause.Sources(expr.Field, expr.Exists)) == len(clause.Slots())
		i := slices.IndexFunc(cr.indexed, func(g indexedClauses) bool { return fixed && g.fixed && g.table == t })
		if i < 0 {
			i, cr.indexed = len(cr.indexed), append(cr.indexed, indexedClauses{table: t, fixed: fixed})
		}
		cr.indexed[i].clauses = append(cr.indexed[i].clauses, clause)
	}
	return cr
}

func (cr *criteria) passesAll() bool { return cr.where == nil && cr.exclude == nil }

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

// sieve is criteria made ready for one request.
type sieve struct {
	sets     []*ids.Set
	clauses  []*op.Expr
	excluded batch.Index
}

// excludedIDs returns the ids of the excluded nodes, perhaps with repeats.
func (cr *criteria) excludedIDs(x *op.Context) ([]ids.Handle, error) {
	if len(cr.exclude) == 1 {
		return x.Outputs[cr.exclude[0]].IDs, nil
	}
	total := 0
	for _, node := range cr.exclude {
		total += x.Outputs[node].Len()
	}
	if err := x.Charge(total); err != nil {
		return nil, err
	}
	all := arena.Dirty[ids.Handle](x.Temp, total)[:0]
	for _, node := range cr.exclude {
		all = append(all, x.Outputs[node].IDs...)
	}
	return all, nil
}

// sieve prepares to test about so many candidates.
func (cr *criteria) sieve(x *op.Context, tests int) (sieve, error) {
	s, err := cr.whereSieve(x, tests)
	if err != nil || cr.exclude == nil {
		return s, err
	}
	excluded, err := cr.excludedIDs(x)
	s.excluded = batch.IndexOf(x.Temp, excluded)
	return s, err
}

// whereSieve is sieve for an operator that deals with exclude itself.
func (cr *criteria) whereSieve(x *op.Context, tests int) (s sieve, err error) {
	if cr.where == nil {
		return s, nil
	}
	s.sets, s.clauses = setKind.Make(x.Temp, len(cr.indexed))[:0], exprKind.Make(x.Temp, len(cr.rest)+4)[:0]
	for _, group := range cr.indexed {
		p, err := allOf(x, group.clauses)
		if err != nil {
			return s, err
		}
		set, err := x.View.Rows(group.table).Match(&x.Call, p, tests)
		if err != nil {
			return s, err
		}
		if set != nil {
			s.sets = append(s.sets, set)
		} else {
			s.clauses = append(s.clauses, group.clauses...)
		}
	}
	s.clauses = append(s.clauses, cr.rest...)
	return s, nil
}

// test tells which of a subject pass.
func (s *sieve) test(x *op.Context, subject op.Subject) ([]bool, error) {
	pass := s.testIDs(x, &subject)
	for _, clause := range s.clauses {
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
func (s *sieve) testIDs(x *op.Context, subject *op.Subject) []bool {
	pass := batch.Repeat(x.Arena, true, subject.Len)
	for _, set := range s.sets {
		for i, h := range subject.Handles(x) {
			if has := set.Has(h); pass[i] {
				pass[i] = has
			}
		}
	}
	if s.excluded.Len() > 0 {
		for i, h := range subject.Handles(x) {
			pass[i] = pass[i] && s.excluded.Find(h) < 0
		}
	}
	return pass
}

// keep returns the candidates that pass, as far as the node needs them.
func (cr *criteria) keep(x *op.Context, b *batch.Batch) (*batch.Batch, error) {
	if cr.passesAll() || b.Len() == 0 {
		return b, nil
	}
	s, err := cr.sieve(x, min(b.Len(), 2*x.Need))
	if err != nil {
		return nil, err
	}
	var rows []int32
	err = widen(x.Need, b.Len(), func(first int) (bool, error) {
		pass, err := s.test(x, op.Of(b.Head(x.Arena, first)))
		rows = batch.Where(x.Temp, pass, x.Need)
		return len(rows) == x.Need, err
	})
	return b.Pick(x.Arena, rows, b.Scores), err
}

// best returns the places of the best scores that pass, as far as the node needs
// them. Bitmaps are cheap enough to test all; fields are read for the best alone.
func (s *sieve) best(x *op.Context, handles []ids.Handle, scores []float64) (rows []int32, err error) {
	x.DropUnusable(scores)
	if subject := op.OfIDs(handles); len(s.sets) > 0 || s.excluded.Len() > 0 {
		dropFailed(scores, s.testIDs(x, &subject))
	}
	if len(s.clauses) == 0 {
		return x.Rank(handles, scores, x.Need), nil
	}
	byFields := sieve{clauses: s.clauses}
	err = widen(x.Need, len(handles), func(first int) (bool, error) {
		ranked := x.Rank(handles, scores, first)
		pass, err := byFields.test(x, op.OfIDs(batch.Gather(x.Temp, handles, ranked)))
		rows = batch.Gather(x.Temp, ranked, batch.Where(x.Temp, pass, x.Need))
		return len(rows) == x.Need || len(ranked) < first, err
	})
	return rows, err
}

// dropFailed makes the scores of what did not pass NaN, without a branch.
func dropFailed(scores []float64, pass []bool) {
	for i, passed := range pass {
		bits := math.Float64bits(scores[i])
		if !passed {
			bits = math.MaxUint64
		}
		scores[i] = math.Float64frombits(bits)
	}
}
