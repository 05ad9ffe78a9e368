package words

import (
	"math/bits"
	"slices"
)

// Allowed is the rows of a part that a search may give.
type Allowed struct {
	set      []uint64
	from, to uint32 // the first of them, and the one after the last
	count    int
}

// Allow describes a bitset in which so many rows are set. A nil *Allowed allows all.
func Allow(set []uint64, count int) *Allowed {
	a := &Allowed{set: set, count: count}
	if first := slices.IndexFunc(set, func(word uint64) bool { return word != 0 }); first >= 0 {
		last := len(set) - 1
		for set[last] == 0 {
			last--
		}
		a.from, a.to = uint32(64*first+bits.TrailingZeros64(set[first])), uint32(64*last+bits.Len64(set[last]))
	}
	return a
}

// Bytes is the memory that it takes beside its bitset.
func (*Allowed) Bytes() int { return 48 }

func (a *Allowed) bits() []uint64 {
	if a == nil {
		return nil
	}
	return a.set
}

// clip cuts ascending rows to those from the first that is allowed to the last.
func (a *Allowed) clip(rows []uint32) []uint32 {
	if a == nil {
		return rows
	}
	if len(rows) > 0 && rows[len(rows)-1] >= a.to {
		end, _ := slices.BinarySearch(rows, a.to)
		rows = rows[:end]
	}
	start, _ := slices.BinarySearch(rows, a.from)
	return rows[start:]
}

// hasGaps reports whether rows that are clipped still need testing. Where ids grow with time, a range of dates has none.
func (a *Allowed) hasGaps() bool { return a != nil && a.count < int(a.to-a.from) }

// isSparse reports whether few of the rows that are clipped pass.
func (a *Allowed) isSparse() bool { return a != nil && a.count < int(a.to-a.from)/16 }

// keep moves the allowed rows of a batch to its front. It tests them all first, so that
// no store's address waits for a cache miss.
func (a *Allowed) keep(rows []uint32) []uint32 {
	var passes [batchRows]uint8
	for i, row := range rows {
		passes[i%batchRows] = uint8(a.set[row/64] >> (row % 64) & 1)
	}
	n := 0
	for i, row := range rows {
		rows[n] = row
		n += int(passes[i%batchRows])
	}
	return rows[:n]
}
