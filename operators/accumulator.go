package operators

import (
	"math"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// accumulator combines contributions per id, in the order given, so that sums do not
// depend on parts or shards. Products are rounded before they are added, so that
// they do not depend on the processor either.
//
// It lays the contributions end to end. Most ids have one, so only the repeats are then visited.
type accumulator struct {
	sums     bool // and else the largest contribution counts
	excluded int  // the first rows, whose ids get no total

	handles []ids.Handle
	scores  []float64 // contributions, until combine makes them totals at each id's first row, and NaN at the others
	sources []int32   // nil unless asked for; combine leaves that of the largest contribution, the earliest on a tie
}

// newAccumulator makes room for the contributions of some lists.
func newAccumulator(x *op.Context, lists []table.List, excluded []ids.Handle, sums, sources bool) accumulator {
	most := len(excluded)
	for i := range lists {
		most += len(lists[i].Values)
	}
	a := accumulator{sums: sums, excluded: len(excluded)}
	a.handles = append(arena.Dirty[ids.Handle](x.Temp, most)[:0], excluded...)
	a.scores = arena.Dirty[float64](x.Temp, most)[:a.excluded]
	clear(a.scores)
	if sources {
		a.sources = arena.Make[int32](x.Temp, most)
	}
	return a
}

// prefetchAhead starts to load a list that will soon be added. Its table has asked for all at once, but some processors
// drop much of such a burst.
func prefetchAhead(lists []table.List) {
	const ahead, entries = 3, 64
	if ahead < len(lists) {
		list := &lists[ahead]
		simd.Prefetch(list.Values[:min(len(list.Values), entries)])
		simd.Prefetch(list.Narrow[:min(len(list.Narrow), entries)])
	}
}

// add counts each entry of a list as weight times its score.
func (a *accumulator) add(list *table.List, weight float64, source int32) {
	from, to := len(a.handles), len(a.handles)+len(list.Values)
	a.handles, a.scores = a.handles[:to], a.scores[:to]
	handles, scores := a.handles[from:], a.scores[from:]
	start := math.Copysign(0, -1) // adding it changes nothing, whereas a sum starts from 0 and so is never -0
	if a.sums {
		start = 0
	}
	switch {
	case list.Narrow != nil:
		simd.Weigh(list.Values, list.Narrow, weight, start, handles, scores)
	case list.Wide != nil:
		copy(handles, list.Values)
		for i, score := range list.Wide[:len(scores)] {
			scores[i] = start + float64(weight*score)
		}
	default:
		for i, h := range list.Values {
			handles[i], scores[i] = h, start+weight
		}
	}
	for i := from; a.sources != nil && i < to; i++ {
		a.sources[i] = source
	}
}

// combine makes the totals, drops those that are not finite, and returns how many ids had one.
func (a *accumulator) combine(x *op.Context) (count int, err error) {
	repeats, err := batch.Repeats(x.Temp, a.handles, x.Work)
	if err != nil {
		return 0, err
	}
	scores := a.scores
	switch {
	case !a.sums:
		a.keepLargest(scores, repeats)
	case a.sources != nil:
		a.keepLargest(arena.Clone(x.Temp, scores), repeats)
	}
	count = len(scores) - a.excluded - len(repeats)
	for _, r := range repeats {
		if a.sums {
			scores[r.First] += scores[r.Row]
		}
		scores[r.Row] = math.NaN()
		if int(r.Row) < a.excluded {
			count++
		}
	}
	a.handles, a.scores = a.handles[a.excluded:], scores[a.excluded:]
	if a.sources != nil {
		a.sources = a.sources[a.excluded:]
	}
	if unusable := count - simd.CountFinite(a.scores); unusable > 0 {
		dropped := x.Dropped + unusable // DropUnusable counts the repeats too
		x.DropUnusable(a.scores)
		x.Dropped = dropped
	}
	return count, nil
}

func (a *accumulator) keepLargest(scores []float64, repeats []batch.Repeated) {
	for _, r := range repeats {
		if largest := scores[r.First]; scores[r.Row] > largest || math.IsNaN(largest) {
			scores[r.First] = scores[r.Row]
			if a.sources != nil {
				a.sources[r.First] = a.sources[r.Row]
			}
		}
	}
}

// best returns the best ids that pass a filter, as far as the node needs them, once they are combined. If
// trigger is wanted, it tells which of triggers gave each its largest contribution.
func (a *accumulator) best(x *op.Context, f *filter, trigger *op.Column, triggers []ids.Handle) (*batch.Batch, error) {
	rows, err := f.best(x, a.handles, a.scores)
	if err != nil {
		return nil, err
	}
	out := batch.New(x.Arena, batch.Gather(x.Arena, a.handles, rows), batch.Gather(x.Arena, a.scores, rows))
	if trigger != nil && trigger.Wanted {
		names := value.NewColumn(x.Arena, value.String, len(rows))
		for i, row := range rows {
			names.Strings[i] = x.IDs.ID(triggers[a.sources[row]])
		}
		out.AddColumn(x.Arena, trigger.Name, names)
	}
	return out, nil
}
