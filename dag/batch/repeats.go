package batch

import (
	"math"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/simd"
)

// Repeated is a row whose handle an earlier one has, and the first of those.
type Repeated = simd.Clash

// Repeats lists the rows whose handle has come before. Those of one handle are in order. Over many rows it tells
// work of its steps, and stops at its error.
func Repeats(temp *arena.Arena, handles []ids.Handle, work func(steps int) error) ([]Repeated, error) {
	if len(handles) <= math.MaxUint16 {
		return repeatsByClaims(temp, handles), nil
	}
	const step = 4096
	index, numbers := NewIndex(temp, len(handles)), arena.Dirty[int32](temp, step)
	// Each row is a first or a repeat, so the two lists fill one array from its ends.
	found, count, distinct := arena.Dirty[Repeated](temp, len(handles)), 0, 0
	for from := 0; from < len(handles); from += step {
		some := handles[from:min(len(handles), from+step)]
		index.AddAll(some, numbers)
		for i, number := range numbers[:len(some)] {
			if first := &found[len(found)-1-int(number)].First; int(number) == distinct {
				*first = int32(from + i)
				distinct++
			} else {
				found[count] = Repeated{Row: int32(from + i), First: *first}
				count++
			}
		}
		if err := work(len(some)); err != nil {
			return nil, err
		}
	}
	return found[:count], nil
}

// repeatsByClaims never probes, and so never branches on what it reads. All rows write their number to their hash's
// slot, the earliest last. A row that then finds another handle's there tries again, with another hash, among the
// few like it.
func repeatsByClaims(temp *arena.Arena, handles []ids.Handle) []Repeated {
	width, factor := slotBits(len(handles)), uint32(goldenRatio)
	slots, found := arena.Dirty[uint16](temp, 1<<width), arena.Dirty[Repeated](temp, len(handles))
	clashes := arena.Dirty[Repeated](temp, len(handles))
	clashes = clashes[:simd.Claim(handles, factor, 32-width, slots, clashes)]
	count, rows, others := 0, arena.Dirty[int32](temp, len(clashes)), arena.Dirty[ids.Handle](temp, len(clashes))
	for len(clashes) > 0 {
		same := splitClashes(handles, clashes, found[count:], rows)
		count, rows = count+same, rows[:len(clashes)-same]
		for i, row := range rows {
			others[i] = handles[row]
		}
		factor *= goldenRatio
		clashes = clashes[:simd.Claim(others[:len(rows)], factor, 32-width, slots, clashes)]
		for i, c := range clashes {
			clashes[i] = Repeated{Row: rows[c.Row], First: rows[c.First]}
		}
	}
	return found[:count]
}

// splitClashes puts those of one handle in repeats, and returns how many. The rows of the rest go in others.
//
//go:noinline
func splitClashes(handles []ids.Handle, clashes, repeats []Repeated, others []int32) (same int) {
	for i, c := range clashes {
		repeats[same], others[i-same] = c, c.Row
		same += bit.Of(handles[c.Row] == handles[c.First])
	}
	return same
}
