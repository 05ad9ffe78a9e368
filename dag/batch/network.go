package batch

import (
	"math"
	"math/bits"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/simd"
)

// The network takes from so many rows to so many. Outside that, other sorts are as fast.
const leastInNetwork, mostInNetwork = 12, 1 << 12

func fitsNetwork(rows int) bool {
	return rows >= leastInNetwork && rows <= mostInNetwork && simd.Sorts()
}

// sortByNetwork takes the count rows that reach a floor. It returns some among which are the best k, and whether they
// are in the one order. Keys leave bits out, so rarely they are only close to it.
func sortByNetwork(temp *arena.Arena, space *ids.Space, handles []ids.Handle, scores []float64, floor float64, count, k int,
) (best []int32, exact bool) {
	if len(scores) > mostInNetwork { // their indexes would leave a key too few bits to break ties with
		rows := atLeast(temp, scores, floor)
		best, exact = sortByNetwork(temp, space, Gather(temp, handles, rows), Gather(temp, scores, rows), floor, count, k)
		return Gather(temp, rows, best), exact
	}
	ordered := space.Ordered()
	layout := simd.KeyLayout{IndexBits: bits.Len(uint(len(scores) - 1))}
	layout.Dropped = max(0, bits.Len32(uint32(ordered))+layout.IndexBits-simd.ScoreShift)
	keys := arena.Dirty[uint64](temp, simd.SortRoom(count)+8)
	keys = keys[:simd.ScoreKeys(scores, handles, floor, layout, keys)]
	sorted := simd.Sort(keys, arena.Dirty[uint64](temp, simd.SortRoom(count)))
	for k < count && sorted[k]>>simd.ScoreShift == sorted[k-1]>>simd.ScoreShift {
		k++
	}
	// Only neighbours whose keys agree in the score can be out of order.
	best = arena.Dirty[int32](temp, k)
	tied := simd.KeyIndexes(sorted[:k], layout, best)
	return best, !tied || inOrder(best, handles, scores, ordered)
}

// inOrder reports whether some rows are in the one order, as far as handles below ordered can tell.
func inOrder(rows []int32, handles []ids.Handle, scores []float64, ordered ids.Handle) bool {
	handles = handles[:len(scores)]
	lastScore, lastHandle, right := math.NaN(), ids.Handle(0), 0
	for _, row := range rows {
		score, h := scores[row], handles[row]
		right += bit.Of(lastScore > score) | bit.Of(lastScore >= score)&bit.Of(lastHandle < h)&bit.Of(h < ordered)
		lastScore, lastHandle = score, h
	}
	return right == len(rows)-1
}
