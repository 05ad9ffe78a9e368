package pages

import (
	"slices"
	"testing"
	"time"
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

func TestARecycledArrayServesOneOfAboutItsSize(t *testing.T) {
	var groups [4]Group
	dirty := func(g *Group, size int) *byte {
		t.Cleanup(g.Free)
		array, err := Dirty(g, size)
		if err != nil || len(array) != size || g.Bytes != int64(size) {
			t.Fatalf("%d bytes gave %d, counted as %d, or %v", size, len(array), g.Bytes, err)
		}
		array[0], array[size-1] = 1, 1
		return &array[0]
	}
	first := dirty(&groups[0], 10*huge)
	groups[0].Recycle()
	groups[0].Free()
	if dirty(&groups[1], 11*huge) != first || len(spare.mappings) != 0 {
		t.Error("a slightly longer array did not take the spare one")
	}
	groups[1].Recycle()
	if dirty(&groups[2], 2*huge); len(spare.mappings) != 0 || len(groups[2].reusable[0].data) > 3*huge {
		t.Error("a much shorter array took the spare one, or left it mapped")
	}
	groups[2].Recycle()
	if spare.mappings[0].expire(); len(spare.mappings) != 0 {
		t.Error("a spare array outlived its time")
	}
	dirty(&groups[3], huge)
	groups[3].reusable[0].taken = time.Now().Add(-2 * spareLife)
	if groups[3].Recycle(); len(spare.mappings) != 0 {
		t.Error("an array that is seldom replaced was kept")
	}
}
