package table

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTimesAreCoveredAlikeInAnyOrderAndAnyParts(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		times := make([]int64, 1+random.IntN(300))
		var whole Times
		for i := range times {
			times[i] = random.Int64N(1<<random.IntN(55)) - random.Int64N(1000)
			whole = whole.Add(times[i])
		}
		parts := make([]Times, 3)
		for _, i := range random.Perm(len(times)) {
			parts[i%3] = parts[i%3].Add(times[i])
		}
		if joined := parts[0].With(parts[1]).With(parts[2]); !slices.Equal(joined, whole) || len(whole) > mostTimeSpans {
			t.Fatalf("seed %d: the parts give %v, and the whole %v", seed, joined, whole)
		}
		if i := slices.IndexFunc(times, func(at int64) bool { return !whole.Covers(at) }); i >= 0 {
			t.Fatalf("seed %d: %v lacks %d", seed, whole, times[i])
		}
	}
}
