package batch

import (
	"math"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/value"
)

// direction tells a walk how to go on from a batch.
type direction uint8

const (
	onward  direction = iota // to the rows that this one came from
	deadEnd                  // to the next input of the last union
	finished
)

// walk visits the rows that a candidate came from, earlier inputs first.
type walk struct {
	// For each plan node, one more than the last candidate to pass its union. Without
	// it, a chain of merges that split and rejoin would take exponential time.
	passed []int32
	mark   int32
}

func newWalk(a *arena.Arena, nodes int) walk { return walk{passed: arena.Make[int32](a, nodes)} }

func (w *walk) candidate(b *Batch, row int, visit func(*Batch, int) direction) {
	w.mark++
	w.from(b, row, visit)
}

func (w *walk) from(b *Batch, row int, visit func(*Batch, int) direction) direction {
	for {
		if b.channel != 0 || b.Columns != nil {
			if next := visit(b, row); next != onward {
				return next
			}
		}
		if b.from == nil {
			break
		}
		if b.rows != nil {
			row = int(b.rows[row])
		} else {
			row += int(b.skip)
		}
		b = b.from
	}
	u := b.union
	if u == nil || w.passed[u.node] == w.mark {
		return deadEnd
	}
	w.passed[u.node] = w.mark
	for o := u.origins[u.first[row]]; ; o = u.origins[o.next] {
		if w.from(u.inputs[o.input], int(o.row), visit) == finished {
			return finished
		}
		if o.next == 0 {
			return deadEnd
		}
	}
}

// Column fetches a named column as type t, from a plan of so many nodes. The
// latest maker of the column decides; at a union, the earliest input with a value.
func (b *Batch) Column(a *arena.Arena, name string, t value.Type, nodes int) value.Column {
	out, w := value.NewColumn(a, t, b.Len()), newWalk(a, nodes)
	var found value.Value
	visit := func(at *Batch, row int) direction {
		for i := range at.Columns {
			if column := &at.Columns[i]; column.Name == name {
				// A skipped node lets an older column of another type show through.
				if v := column.Values.At(row); fits(v.Type(), t) {
					found = v
					return finished
				}
				return deadEnd
			}
		}
		return onward
	}
	for i := range b.IDs {
		found = value.Value{}
		w.candidate(b, i, visit)
		if found.Type() == value.Ints && t == value.Floats {
			found = asFloats(a, found.Ints())
		}
		out.Set(i, found)
	}
	return out
}

func fits(have, want value.Type) bool {
	if have == want || have == value.Null {
		return have != value.Null
	}
	common, ok := value.CommonType(have, want)
	return ok && common == want
}

func asFloats(a *arena.Arena, ints []int64) value.Value {
	floats := arena.Dirty[float64](a, len(ints))
	for i, n := range ints {
		floats[i] = float64(n)
	}
	return value.OfFloats(floats)
}

// Channel fetches the scores that one recall node gave, null where it gave none.
func (b *Batch) Channel(a *arena.Arena, node, nodes int) value.Column {
	out, w, i := value.NewColumn(a, value.Float, b.Len()), newWalk(a, nodes), 0
	visit := func(at *Batch, row int) direction {
		if at.channel == 0 || int(at.channel) != node+1 {
			return onward
		}
		out.Null[i], out.Floats[i] = false, at.Scores[row]
		return finished
	}
	for i = range b.IDs {
		out.Null[i] = true
		w.candidate(b, i, visit)
	}
	return out
}

// Channels fills in, for each recall node that found any candidate, its scores,
// with NaN where it gave none. byNode starts empty. It reports false if that would
// take more than most scores.
func (b *Batch) Channels(a *arena.Arena, byNode [][]float64, most int) bool {
	w, i := newWalk(a, len(byNode)), 0
	visit := func(at *Batch, row int) direction {
		if at.channel == 0 {
			return onward
		}
		scores := &byNode[at.channel-1]
		if *scores == nil {
			most -= b.Len()
			if most < 0 {
				return finished
			}
			*scores = Repeat(a, math.NaN(), b.Len())
		}
		(*scores)[i] = at.Scores[row]
		return deadEnd
	}
	for i = range b.IDs {
		w.candidate(b, i, visit)
	}
	return most >= 0
}
