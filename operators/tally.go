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

// tally combines contributions per id, in the order given, so that sums do not
// depend on parts or shards. Products are rounded before they are added, so that
// they do not depend on the processor either.
type tally struct {
	index    batch.Index
	excluded int // the ids added first, whose totals do not count
	places   []int32

	// Each is nil unless it is asked for.
	sums    []float64
	largest []float64
	source  []int32 // of the largest contribution; the earliest on a tie
}

// newTally makes room for the contributions of some lists.
func newTally(x *op.Context, lists []table.List, excluded []ids.Handle, sums, largest bool) tally {
	most, longest := len(excluded), len(excluded)
	for i := range lists {
		most, longest = most+len(lists[i].Values), max(longest, len(lists[i].Values))
	}
	t := tally{index: batch.NewIndex(x.Temp, most), places: arena.Dirty[int32](x.Temp, longest)}
	t.index.AddAll(excluded, t.places)
	t.excluded = t.index.Len()
	if sums {
		t.sums = arena.Make[float64](x.Temp, most)
	}
	if largest {
		t.largest, t.source = batch.Repeat(x.Temp, math.Inf(-1), most), arena.Make[int32](x.Temp, most)
	}
	return t
}

// add counts each entry of a list as weight times its score.
func (t *tally) add(list *table.List, weight float64, source int32) {
	places := t.places[:len(list.Values)]
	t.index.AddAll(list.Values, places)
	switch {
	case t.sums == nil:
	case list.Narrow != nil:
		addWeighted(t.sums, places, list.Narrow, weight)
	case list.Wide != nil:
		addWeighted(t.sums, places, list.Wide, weight)
	default:
		for _, place := range places {
			t.sums[place] += weight
		}
	}
	if t.largest == nil {
		return
	}
	for i, place := range places {
		if worth := weight * list.Score(i); worth > t.largest[place] {
			t.largest[place], t.source[place] = worth, source
		}
	}
}

func addWeighted[F float32 | float64](sums []float64, places []int32, scores []F, weight float64) {
	scores = scores[:len(places)]
	for i, place := range places {
		sums[place] += float64(weight * float64(scores[i]))
	}
}

// totals returns the ids that count, with their sums if kept, or else their largest
// contributions.
func (t *tally) totals() ([]ids.Handle, []float64) {
	scores := t.sums
	if scores == nil {
		scores = t.largest
	}
	return t.index.IDs()[t.excluded:], scores[t.excluded:t.index.Len()]
}

// best returns the best ids that pass a sieve, as far as the node needs them. If
// trigger is wanted, it tells which of triggers gave each its largest contribution.
func (t *tally) best(x *op.Context, s *sieve, trigger *op.Column, triggers []ids.Handle) (*batch.Batch, error) {
	handles, scores := t.totals()
	rows, err := s.best(x, handles, scores)
	if err != nil {
		return nil, err
	}
	out := batch.New(x.Arena, batch.Gather(x.Arena, handles, rows), batch.Gather(x.Arena, scores, rows))
	if trigger != nil && trigger.Wanted {
		names := value.NewColumn(x.Arena, value.String, len(rows))
		for i, row := range rows {
			names.Strings[i] = x.IDs.ID(triggers[t.source[t.excluded+int(row)]])
		}
		out.AddColumn(x.Arena, trigger.Name, names)
	}
	return out, nil
}
