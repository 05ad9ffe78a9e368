package rank

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSortAndTopMatchTheModel(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	odd := []float64{math.Inf(1), math.Inf(-1), math.NaN(), 3e38, -3e38, 1e-44}
	draws := []func() float64{
		rng.NormFloat64,
		func() float64 { return 1 },
		func() float64 { return float64(rng.IntN(5)) },
		func() float64 { return math.Exp(20 * rng.NormFloat64()) },
		func() float64 { return []float64{rng.Float64(), odd[rng.IntN(len(odd))]}[rng.IntN(50)/49] },
	}
	var top Top
	var sorter Sorter
	for round := range 500 {
		k := 1 + rng.IntN(1+round/2)
		top.Reset(k)
		var keys []Key
		for range rng.IntN(6) {
			var distances []float32
			var rows []uint32
			for range rng.IntN(300 + round%3*500) {
				d, row := float32(draws[round%len(draws)]()), uint32(len(keys))<<(round%7*3)
				distances, rows, keys = append(distances, d), append(rows, row), append(keys, NewKey(d, row))
			}
			top.Offer(distances, rows)
		}
		want := slices.Sorted(slices.Values(keys))
		if sorter.Sort(keys); !slices.Equal(keys, want) {
			t.Fatalf("round %d: sorted to %x, want %x", round, keys, want)
		}
		want = slices.DeleteFunc(want, func(key Key) bool { return key.Distance() > math.MaxFloat32 || math.IsNaN(float64(key.Distance())) })
		want = want[:min(k, len(want))]
		if round%2 == 0 {
			rows := top.Rows()
			if len(rows) != len(want) || slices.ContainsFunc(want, func(key Key) bool { return !slices.Contains(rows, key.Row()) }) {
				t.Fatalf("round %d: kept rows %x, want those of %x", round, rows, want)
			}
		}
		if got := top.Keys(); !slices.Equal(got, want) {
			t.Fatalf("round %d: kept %x, want %d of %x", round, got, k, want)
		}
	}
}
