package operators

import (
	"math"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// accumulator combines contributions per id, in the order given, so that sums do not
// depend on parts or shards. Products are rounded before they are added, so that
// they do not depend on the processor either.
type accumulator struct {
	index     batch.Index
	excluded  int // the ids added first, whose totals do not count
	positions []int32

	// Each is nil unless it is asked for.
	sums    []float64
	largest []float64
	source  []int32 // of the largest contribution; the earliest on a tie
}

// newAccumulator makes room for the contributions of some lists.
func newAccumulator(x *op.Context, lists []table.List, excluded []ids.Handle, sums, largest bool) accumulator {
	most, longest := len(excluded), len(excluded)
	for i := range lists {
		most, longest = most+len(lists[i].Values), max(longest, len(lists[i].Values))
	}
	a := accumulator{index: batch.NewIndex(x.Temp, most), positions: arena.Dirty[int32](x.Temp, longest)}
	a.index.AddAll(excluded, a.positions)
	a.excluded = a.index.Len()
	if sums {
		a.sums = arena.Make[float64](x.Temp, most)
	}
	if largest {
		a.largest, a.source = batch.Repeat(x.Temp, math.Inf(-1), most), arena.Make[int32](x.Temp, most)
	}
	return a
}

// add counts each entry of a list as weight times its score.
func (a *accumulator) add(list *table.List, weight float64, source int32) {
	positions := a.positions[:len(list.Values)]
	a.index.AddAll(list.Values, positions)
	switch {
	case a.sums == nil:
	case list.Narrow != nil:
		addWeighted(a.sums, positions, list.Narrow, weight)
	case list.Wide != nil:
		addWeighted(a.sums, positions, list.Wide, weight)
	default:
		for _, position := range positions {
			a.sums[position] += weight
		}
	}
	if a.largest == nil {
		return
	}
	for i, position := range positions {
		if worth := weight * list.Score(i); worth > a.largest[position] {
			a.largest[position], a.source[position] = worth, source
		}
	}
}

func addWeighted[F float32 | float64](sums []float64, positions []int32, scores []F, weight float64) {
	scores = scores[:len(positions)]
	for i, position := range positions {
		sums[position] += float64(weight * float64(scores[i]))
	}
}

// totals returns the ids that count, with their sums if kept, or else their largest
// contributions.
func (a *accumulator) totals() ([]ids.Handle, []float64) {
	scores := a.sums
	if scores == nil {
		scores = a.largest
	}
	return a.index.IDs()[a.excluded:], scores[a.excluded:a.index.Len()]
}

// best returns the best ids that pass a filter, as far as the node needs them. If
// trigger is wanted, it tells which of triggers gave each its largest contribution.
func (a *accumulator) best(x *op.Context, f *filter, trigger *op.Column, triggers []ids.Handle) (*batch.Batch, error) {
	handles, scores := a.totals()
	rows, err := f.best(x, handles, scores)
	if err != nil {
		return nil, err
	}
	out := batch.New(x.Arena, batch.Gather(x.Arena, handles, rows), batch.Gather(x.Arena, scores, rows))
	if trigger != nil && trigger.Wanted {
		names := value.NewColumn(x.Arena, value.String, len(rows))
		for i, row := range rows {
			names.Strings[i] = x.IDs.ID(triggers[a.source[a.excluded+int(row)]])
		}
		out.AddColumn(x.Arena, trigger.Name, names)
	}
	return out, nil
}
