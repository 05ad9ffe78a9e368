package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestScoreKeysOrderAsTheScoresDo(t *testing.T) {
	scores := []float64{math.Inf(1), math.MaxFloat64, 1 + 1e-6, 1, 1e-300, 0, -1e-300, -1, -1 - 1e-6, math.Inf(-1)}
	for i, score := range scores {
		if key := ScoreKey(score); key>>KeyBits != 1 || i > 0 && key <= ScoreKey(scores[i-1]) {
			t.Errorf("%v has the key %x", score, key)
		}
	}
	if ScoreKey(math.Copysign(0, -1)) != ScoreKey(0) {
		t.Error("-0 has another key than 0")
	}
}

func TestScoreKeys(t *testing.T) {
	eachLevel(t, func(t *testing.T, rng *rand.Rand) {
		for round := range 400 {
			scores, floor := oddScores(rng), []float64{0, 2, math.Inf(-1), math.NaN()}[round%4]
			l := KeyLayout{IndexBits: 7 + rng.IntN(ScoreShift-6), Dropped: rng.IntN(40)}
			numbers, want := make([]uint32, len(scores)), []uint64{}
			for i := range scores {
				scores[i] *= 1 + rng.Float64()*float64(round%3)
				numbers[i] = rng.Uint32() >> rng.IntN(32)
				if number := min(uint64(numbers[i])>>l.Dropped, 1<<(ScoreShift-l.IndexBits)-1); scores[i] >= floor {
					want = append(want, ScoreKey(scores[i])+number<<l.IndexBits+uint64(i))
				}
			}
			room := make([]uint64, len(want)+9)
			got := room[:ScoreKeys(scores, numbers, floor, l, room[:len(want)+8])]
			if !slices.Equal(got, want) || room[len(want)+8] != 0 {
				t.Fatalf("%v from %v up, as %+v, have the keys\n%x, want\n%x", scores, floor, l, got, want)
			}
		}
	})
}

func TestKeyIndexesFindATieAnywhere(t *testing.T) {
	eachLevel(t, func(t *testing.T, rng *rand.Rand) {
		for n := range 40 {
			for tie := range n + 1 { // with the key before, of which the first has none; n is past the end
				l := KeyLayout{IndexBits: 1 + rng.IntN(ScoreShift)}
				keys, want, score := make([]uint64, n+1), make([]int32, n+1), uint64(0)
				for i := range keys {
					if i != tie {
						score++
					}
					want[i] = rng.Int32N(1 << l.IndexBits)
					keys[i] = KeyFlag | score<<ScoreShift | rng.Uint64N(1<<ScoreShift)>>l.IndexBits<<l.IndexBits | uint64(want[i])
				}
				got := make([]int32, n+1)
				want[n] = 0
				if tied := KeyIndexes(keys[:n], l, got); tied != (tie > 0 && tie < n) || !slices.Equal(got, want) {
					t.Fatalf("%d keys with a tie at %d: tied is %v, and the indexes %v, want %v", n, tie, tied, got, want)
				}
			}
		}
	})
}
