package simd

import (
	"math"
	"unsafe"

	"github.com/trawl/trawl/internal/base/bit"
)

// ScoreShift is how many bits of a score's key break ties: some of a number, and then the score's index. Above them
// lie the first bits of the score, and KeyFlag.
const ScoreShift = 26

// KeyLayout says how a key's lowest ScoreShift bits are filled.
type KeyLayout struct {
	IndexBits int // at most ScoreShift
	Dropped   int // the lowest bits of a number that are left out. One that is still too large gets all ones
}

// Descending maps a higher score to a lower number. Adding zero turns -0 into 0.
func Descending(score float64) uint64 {
	b := math.Float64bits(score + 0)
	return b ^ uint64(^int64(b)>>63)>>1
}

// ScoreKey returns the key of a score, with its lowest ScoreShift bits clear.
func ScoreKey(score float64) uint64 {
	return KeyFlag | Descending(score)>>(64-KeyBits+ScoreShift)<<ScoreShift
}

// ScoreKeys makes the keys of the scores that reach a floor, for Sort, and returns how many. keys needs room for
// eight more than that.
func ScoreKeys[N ~uint32](scores []float64, numbers []N, floor float64, l KeyLayout, keys []uint64) (count int) {
	numbers = numbers[:len(scores)]
	n, last := wholeEights(len(scores)), uint32(1)<<(ScoreShift-l.IndexBits)-1
	if n > 0 {
		count = scoreKeys(scores[:n], unsafe.Pointer(&numbers[0]), floor, l.IndexBits, l.Dropped, last, keys)
	}
	for i := n; i < len(scores); i++ {
		keys[count] = ScoreKey(scores[i]) | uint64(min(uint32(numbers[i])>>l.Dropped, last))<<l.IndexBits | uint64(i)
		count += bit.Of(scores[i] >= floor)
	}
	return count
}

// KeyIndexes sets out to the indexes in some keys, and reports whether any two in a row agree in the score.
func KeyIndexes(keys []uint64, l KeyLayout, out []int32) (tied bool) {
	out = out[:len(keys)]
	n, mask := wholeEights(max(0, len(keys)-1)), uint64(1)<<l.IndexBits-1
	if n > 0 {
		tied = keyIndexes(keys[:n], uint32(mask), out)
	}
	for i := n; i < len(keys); i++ {
		out[i] = int32(keys[i] & mask)
		tied = tied || i+1 < len(keys) && (keys[i]^keys[i+1])>>ScoreShift == 0
	}
	return tied
}
