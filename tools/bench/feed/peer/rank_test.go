package peer

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestBestAgreesWithSorting(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		all := make([]candidate, r.IntN(2000))
		distinct := 1 + r.IntN(3000)
		k := 1 + r.IntN(1200)
		for i, id := range r.Perm(len(all)) {
			all[i] = candidate{score: 1 / float64(1+r.IntN(distinct)), id: uint32(id)}
		}
		got := best(nil, all, k)
		slices.SortFunc(all, func(a, b candidate) int {
			return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.id, b.id))
		})
		if !slices.Equal(got, all[:min(k, len(all))]) {
			t.Fatalf("the best %d of %d, with %d scores, are wrong", k, len(all), distinct)
		}
	}
}
