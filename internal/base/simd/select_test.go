package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSortAgreesWithTheLibrary(t *testing.T) {
	eachLevel(t, func(t *testing.T, rng *rand.Rand) {
		for range 150 {
			n, width := rng.IntN(1+1<<rng.IntN(13)), 1+rng.IntN(KeyBits)
			keys := make([]uint64, n, SortRoom(n))
			for i := range keys {
				keys[i] = KeyFlag | rng.Uint64N(1<<width)
			}
			want := slices.Sorted(slices.Values(keys))
			if got := Sort(keys, make([]uint64, cap(keys))); !slices.Equal(got, want) {
				t.Fatalf("%d keys of %d bits are out of order", n, width)
			}
		}
	})
}

func oddScores(rng *rand.Rand) []float64 {
	odd := []float64{math.NaN(), math.Inf(1), math.Inf(-1), math.MaxFloat64, 0, math.Copysign(0, -1)}
	scores := make([]float64, rng.IntN(100))
	for i := range scores {
		if scores[i] = float64(rng.IntN(9) - 4); rng.IntN(4) == 0 {
			scores[i] = odd[rng.IntN(len(odd))]
		}
	}
	return scores
}

func TestAtLeastAndCountFinite(t *testing.T) {
	eachLevel(t, func(t *testing.T, rng *rand.Rand) {
		for round := range 300 {
			scores, floor := oddScores(rng), []float64{0, 2, math.Inf(-1), math.NaN()}[round%4]
			want, finite := []int32{}, 0
			for i, score := range scores {
				if score >= floor {
					want = append(want, int32(i))
				}
				if !math.IsNaN(score) && !math.IsInf(score, 0) {
					finite++
				}
			}
			room := slices.Repeat([]int32{-1}, len(scores)+1)
			if got := room[:AtLeast(scores, floor, room)]; !slices.Equal(got, want) || room[len(scores)] != -1 {
				t.Fatalf("of %v, %v reach %v, want %v", scores, room, floor, want)
			}
			if got := CountAtLeast(scores, floor); got != len(want) {
				t.Fatalf("of %v, %d reach %v, want %d", scores, got, floor, len(want))
			}
			if got := CountFinite(scores); got != finite {
				t.Fatalf("of %v, %d are finite, want %d", scores, got, finite)
			}
		}
	})
}

func TestDropMissing(t *testing.T) {
	eachLevel(t, func(t *testing.T, rng *rand.Rand) {
		for round := range 300 {
			words, rest := []uint64{rng.Uint64(), rng.Uint64(), rng.Uint64()}[:round%4], round%3 == 0
			before := oddScores(rng)
			scores, numbers := slices.Clone(before), make([]uint32, len(before))
			for i := range numbers {
				numbers[i] = rng.Uint32N(260) | rng.Uint32N(8)/7<<31
			}
			DropMissing(words, rest, numbers, scores)
			for i, n := range numbers {
				has := rest
				if int(n/64) < len(words) {
					has = words[n/64]>>(n%64)&1 == 1
				}
				if has && math.Float64bits(scores[i]) != math.Float64bits(before[i]) || !has && !math.IsNaN(scores[i]) {
					t.Fatalf("number %d, held %v: %v became %v", n, has, before[i], scores[i])
				}
			}
		}
	})
}

func TestWeigh(t *testing.T) {
	eachLevel(t, func(t *testing.T, rng *rand.Rand) {
		for n := range 70 {
			numbers, scores := make([]uint32, n), normals(rng, n, 1)
			for i := range numbers {
				numbers[i] = rng.Uint32()
			}
			weight, start := rng.NormFloat64()*float64(n%3), math.Copysign(0, float64(n%2-1))
			outNumbers, outScores := make([]uint32, n+1), make([]float64, n+1)
			Weigh(numbers, scores, weight, start, outNumbers, outScores)
			if !slices.Equal(outNumbers, append(numbers, 0)) || outScores[n] != 0 {
				t.Fatalf("%v were copied as %v", numbers, outNumbers)
			}
			for i, score := range scores {
				if want := start + float64(weight*float64(score)); math.Float64bits(outScores[i]) != math.Float64bits(want) {
					t.Fatalf("%v × %v is %v, want %v", weight, score, outScores[i], want)
				}
			}
		}
	})
}

func TestClaim(t *testing.T) {
	eachLevel(t, func(t *testing.T, rng *rand.Rand) {
		for n := range 200 {
			numbers, factor, shift := make([]uint32, n), rng.Uint32()|1, 23+rng.IntN(9)
			first, want := map[uint32]int{}, []Clash{}
			for i := range numbers {
				numbers[i] = rng.Uint32()
				if at, taken := first[numbers[i]*factor>>shift]; taken {
					want = append(want, Clash{int32(i), int32(at)})
				} else {
					first[numbers[i]*factor>>shift] = i
				}
			}
			slots, lost := slices.Repeat([]uint16{7}, 1<<(32-shift)), make([]Clash, n)
			if lost = lost[:Claim(numbers, factor, shift, slots, lost)]; !slices.Equal(lost, want) {
				t.Fatalf("of %d, %v lost their slot, want %v", n, lost, want)
			}
			for slot, i := range first {
				if int(slots[slot]) != i {
					t.Fatalf("slot %d holds %d, want %d", slot, slots[slot], i)
				}
			}
		}
	})
}
