package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestIntersectListsWhatIsSharedUpToWhereItStops(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	ascending := func(gap int) (list []uint32) {
		for n := uint32(math.MaxInt32 - 1000); n < math.MaxInt32+1000; {
			n += 1 + uint32(random.IntN(gap))
			list = append(list, n)
		}
		return list
	}
	shared := func(a, b []uint32) []uint32 {
		return slices.DeleteFunc(slices.Clone(a), func(n uint32) bool { return !slices.Contains(b, n) })
	}
	for range 300 {
		few, many := ascending(1<<random.IntN(11)), ascending(1<<random.IntN(8))
		out := make([]uint32, random.IntN(2*len(few)))
		count, fewRead, manyRead := Intersect(few, many, out)
		got := slices.Concat(out[:count], shared(few[fewRead:], many[manyRead:]))
		if want := shared(few, many); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
		if active >= avx2 && len(few)-fewRead >= 4 && len(many)-manyRead >= 32 && len(out)-count >= 4 {
			t.Fatalf("it stopped at %d of %d and %d of %d", fewRead, len(few), manyRead, len(many))
		}
	}
}
