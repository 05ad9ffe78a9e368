package pages

import (
	"slices"
	"testing"
)

func TestArraysOfEverySizeAreZeroAndApart(t *testing.T) {
	var g Group
	defer g.Free()
	var arrays [][]uint32
	var total int64
	for i, size := range []int{0, 4, leastMapped - 4, leastMapped, huge - mostWasted, huge, huge + 4} {
		array, err := Make[uint32](&g, size/4)
		if err != nil || len(array) != size/4 || size > 0 && slices.Max(array) != 0 {
			t.Fatalf("%d bytes gave %d numbers, not all zero, or %v", size, len(array), err)
		}
		copy(array, slices.Repeat([]uint32{uint32(i)}, len(array)))
		arrays, total = append(arrays, array), total+int64(size)
	}
	for i, array := range arrays {
		if slices.ContainsFunc(array, func(n uint32) bool { return n != uint32(i) }) {
			t.Errorf("array %d was overwritten", i)
		}
	}
	if g.Bytes != total {
		t.Errorf("the group counts %d bytes, want %d", g.Bytes, total)
	}
}
