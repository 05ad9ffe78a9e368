package arena

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestBlocksKeepTheirCopiesApart(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, b := range []*Blocks[uint32]{nil, {}} {
		var wants, copies [][]uint32
		for i := range uint32(2000) {
			from := slices.Repeat([]uint32{i}, r.IntN(1<<r.IntN(16)))
			wants, copies = append(wants, slices.Clone(from)), append(copies, b.Clone(from))
			clear(from)
			_ = append(copies[r.IntN(len(copies))], 0) // must reach no other
		}
		if !slices.EqualFunc(copies, wants, slices.Equal) {
			t.Error("a copy has changed")
		}
	}
}

func TestBlocksAllocateSeldom(t *testing.T) {
	var b Blocks[float32]
	vector := make([]float32, 64)
	allocations := testing.AllocsPerRun(1, func() {
		for range 2560 {
			b.Clone(vector)
		}
	})
	if allocations > 11 {
		t.Errorf("%v allocations for ten blocks of vectors", allocations)
	}
}
