package arena

import (
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"
)

func TestSlicesDoNotOverlapAndLongOnesStartOnACacheLine(t *testing.T) {
	r, a := rand.New(rand.NewPCG(1, 2)), Get()
	defer a.Release()
	for round := range 200 {
		taken := make([][]uint16, r.IntN(40))
		for i := range taken {
			taken[i] = Dirty[uint16](a, r.IntN(1<<r.IntN(13)))
			for at := range taken[i] {
				taken[i][at] = uint16(i)
			}
		}
		for i, s := range taken {
			if slices.ContainsFunc(s, func(v uint16) bool { return v != uint16(i) }) {
				t.Fatalf("round %d: slice %d was written over", round, i)
			}
			if start := uintptr(unsafe.Pointer(unsafe.SliceData(s))); len(s) >= 4*alignedWords && start%64 != 0 {
				t.Fatalf("round %d: %d bytes start at %#x", round, 2*len(s), start)
			}
		}
		a.Reset()
	}
}
