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

// Repeats lists the rows whose handle has come before. Those of one handle are in order.
//
// It never probes, and so never branches on what it reads. All rows write their number to their hash's slot, the
// earliest last. A row that then finds another handle's there tries again, with another hash, among the few like it.
func Repeats(temp *arena.Arena, handles []ids.Handle) []Repeated {
	if len(handles) <= math.MaxUint16 {
		return repeats[uint16](temp, handles)
	}
	return repeats[uint32](temp, handles)
}

func repeats[Row uint16 | uint32](temp *arena.Arena, handles []ids.Handle) []Repeated {
	slots, factor := arena.Dirty[Row](temp, 1<<slotBits(len(handles))+1), uint32(goldenRatio)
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
			slots[uint32(handles[left[i]])*factor>>shift] = Row(left[i])
		}
	}
	return found[:count]
}
