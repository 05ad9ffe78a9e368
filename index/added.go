package index

import (
	"math/bits"
	"sync/atomic"

	"github.com/trawl/trawl/internal/base/ids"
)

// addedIndex is a hash table, with open addressing, of indexes into slotMap.added, each plus one. The snapshots of a
// lineage share it, and each passes over the indexes that came later.
type addedIndex []atomic.Uint32

func (x addedIndex) home(h ids.Handle) int {
	return int(uint64(uint32(h)*0x9e3779b9) * uint64(len(x)) >> 32)
}

func (x addedIndex) next(i int) int { return (i + 1) & (len(x) - 1) }

func (x addedIndex) place(h ids.Handle, index int) {
	i := x.home(h)
	for x[i].Load() != 0 {
		i = x.next(i)
	}
	x[i].Store(uint32(index + 1))
}

func newAddedIndex(added []ids.Handle) addedIndex {
	x := make(addedIndex, 1<<bits.Len(uint(3*len(added)/2+8)))
	for i, h := range added {
		x.place(h, i)
	}
	return x
}

func (m *slotMap) addedSlot(h ids.Handle) uint32 {
	if len(m.added) == 0 {
		return noSlot
	}
	for i := m.addedIndex.home(h); ; i = m.addedIndex.next(i) {
		at := m.addedIndex[i].Load()
		if at == 0 {
			return noSlot
		}
		if int(at) <= len(m.added) && m.added[at-1] == h {
			return m.partSlots + at - 1
		}
	}
}

// add gives a key the next slot.
func (m *slotMap) add(h ids.Handle) uint32 {
	m.added = append(m.added, h)
	if 3*len(m.added) > 2*len(m.addedIndex) {
		m.addedIndex = newAddedIndex(m.added)
	} else {
		m.addedIndex.place(h, len(m.added)-1)
	}
	return uint32(m.slotCount() - 1)
}
