package batch

import (
	"math/bits"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/simd"
)

// A sorting network's key has, from the top, the first bits of a score, the first bits of a handle, and a row.
const (
	rowBits    = 12
	handleBits = 14
	scoreShift = rowBits + handleBits

	// The network takes from so many rows to so many. Outside that, other sorts are as fast.
	leastInNetwork, mostInNetwork = 12, 1 << rowBits
)

func fitsNetwork(rows int) bool {
	return rows >= leastInNetwork && rows <= mostInNetwork && simd.Sorts()
}

func networkKey(score float64, handle uint64, row int) uint64 {
	return simd.KeyFlag | descending(score)>>(64-simd.KeyBits+scoreShift)<<scoreShift | handle<<rowBits | uint64(row)
}

// sortByNetwork returns some rows among which are the best k, and whether they are in the one order. Keys leave bits
// out, so rarely they are only close to it.
func sortByNetwork(temp *arena.Arena, space *ids.Space, handles []ids.Handle, scores []float64, rows []int32, k int,
) (best []int32, exact bool) {
	const lastHandle = 1<<handleBits - 1
	ordered := space.Ordered()
	dropped := uint(max(0, bits.Len32(uint32(ordered))-handleBits)) & 31
	keys := arena.Dirty[uint64](temp, simd.SortRoom(len(rows)))[:len(rows)]
	for i, row := range rows {
		keys[i] = networkKey(scores[row], min(uint64(handles[row]>>dropped), lastHandle), i)
	}
	sorted := arena.Dirty[uint64](temp, len(rows))
	simd.Sort(keys, sorted)
	for k < len(sorted) && sorted[k]>>scoreShift == sorted[k-1]>>scoreShift {
		k++
	}
	// Only neighbours whose keys agree in the score can be out of order.
	best = arena.Dirty[int32](temp, k)
	alike, n, before := arena.Dirty[int32](temp, k), 0, uint64(0)
	for i, key := range sorted[:k] {
		best[i], alike[n] = rows[key%mostInNetwork], int32(i)
		n += bit.Of((key^before)>>scoreShift == 0)
		before = key
	}
	wrong := 0
	for _, i := range alike[:n] {
		a, b := best[i-1], best[i]
		byID := bit.Of(handles[a] < handles[b]) & bit.Of(handles[b] < ordered)
		wrong |= bit.Of(scores[a] < scores[b]) | bit.Of(scores[a] <= scores[b])&^byID
	}
	return best, wrong == 0
}
