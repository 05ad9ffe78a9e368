package batch

import (
	"math"

	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/simd"
)

const (
	floorSamples = 64
	// mostCounts bounds the passes over the scores that narrow a floor down.
	mostCounts = 6
)

// cut is a score, and how many reach it.
type cut struct {
	score float64
	count int
}

func cutAt(scores []float64, score float64) cut { return cut{score, simd.CountAtLeast(scores, score)} }

// findFloor returns a score that k or a few more reach, or else all that are not NaN, and how many do.
//
// The network's time doubles at each power of two, and limits such as 250 or 1,000 lie just under one. So a guess from
// a sample is narrowed down until no more pass than the room for k holds.
func findFloor(scores []float64, k int) (floor float64, count int) {
	room := simd.SortRoom(k)
	narrows := fitsNetwork(k) && len(scores) > room
	if len(scores) < 4*floorSamples || 3*k > len(scores) && !narrows {
		return math.Inf(-1), simd.CountAtLeast(scores, math.Inf(-1))
	}
	lower, higher := guessFloors(scores, k)
	low := cutAt(scores, lower)
	if low.count < max(k, 1) {
		higher, low = lower, cutAt(scores, math.Inf(-1))
	}
	if !narrows || low.count <= room || len(scores) > 4*mostInNetwork {
		return low.score, low.count
	}
	high, next := cut{score: math.Inf(1)}, higher
	for range mostCounts {
		if !(low.score < next && next < high.score) {
			break
		}
		if c := cutAt(scores, next); c.count < k {
			high = c
		} else if low = c; low.count <= room {
			break
		}
		next = between(low, high, (k+room)/2)
	}
	return low.score, low.count
}

// between guesses the score that count reach. Towards the best scores, counts tend to fall by ratios, not by steps.
func between(low, high cut, count int) float64 {
	fall := func(to int) float64 { return math.Log(float64(low.count) / float64(max(to, 1))) }
	return low.score + (high.score-low.score)*fall(count)/fall(high.count)
}

// guessFloors returns, from a sample, a score that more than k are likely to reach, and one that fewer are.
func guessFloors(scores []float64, k int) (lower, higher float64) {
	const nanKey = 2*simd.KeyFlag - floorSamples
	stride := len(scores) / floorSamples
	var keys, spare [floorSamples]uint64
	for i := range keys {
		score := scores[i*stride]
		keys[i] = simd.ScoreKey(score) | uint64(-bit.Of(math.IsNaN(score)))&nanKey | uint64(i)
	}
	expected := float64(k) * floorSamples / float64(len(scores))
	margin := 2*math.Sqrt(expected*(1-expected/floorSamples)) + 1
	last := min(int(expected+margin), floorSamples-1)
	sorted := simd.Sort(keys[:], spare[:])
	for last > 0 && sorted[last] >= nanKey {
		last--
	}
	scoreAt := func(rank int) float64 { return scores[int(sorted[rank]%floorSamples)*stride] }
	return scoreAt(last), scoreAt(min(last, int(max(0, expected-margin))))
}
