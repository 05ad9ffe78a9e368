package batch

import (
	"math"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/simd"
)

// Repeated is a row whose handle an earlier one has, and the first of those.
type Repeated struct{ Row, First int32 }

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
				found[count] = Repeated{int32(from + i), *first}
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
	slots, factor := arena.Dirty[uint16](temp, 1<<slotBits(len(handles))+1), uint32(goldenRatio)
	shift := (32 - slotBits(len(handles))) & 31
	left := arena.Dirty[int32](temp, len(handles))
	n := simd.Claim(handles, factor, shift, slots, left)
	left = left[:n]
	found, count := arena.Dirty[Repeated](temp, n), 0
	for len(left) > 0 {
		n = 0
		for _, row := range left {
			h := handles[row]
			first := int32(slots[uint32(h)*factor>>shift])
			same := bit.Of(handles[first] == h)
			found[count], left[n] = Repeated{row, first}, row
			count += same & bit.Of(first != row)
			n += 1 - same
		}
		left = left[:n]
		factor *= goldenRatio
		for i := n - 1; i >= 0; i-- {
			slots[uint32(handles[left[i]])*factor>>shift] = uint16(left[i])
		}
	}
	return found[:count]
}
