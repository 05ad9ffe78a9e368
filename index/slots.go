package index

import (
	"sync/atomic"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
)

// names gives the ids of handles: a request's space, or a dictionary.
type names interface{ ID(ids.Handle) string }

// slotMap leads from keys to slots and back: those of the base's parts, and after them those that updates have added.
type slotMap struct {
	*base
	added      []ids.Handle // the keys of the slots from partSlots on
	addedIndex addedIndex
}

func (m *slotMap) slotCount() int { return int(m.partSlots) + len(m.added) }

// slots finds each key's slot, or noSlot. A key that has one may have lost its row since.
func (m *slotMap) slots(a *arena.Arena, n names, keys []ids.Handle) []uint32 {
	slots := arena.Dirty[uint32](a, len(keys))
	if b := m.base; b.slotOf != nil {
		b.slotOf.findAll(keys, slots)
	} else {
		for i, h := range keys {
			slots[i] = noSlot
			if b.disk || h >= b.firstHandle && h < b.endHandle {
				slots[i] = b.probe(n.ID(h))
			}
		}
	}
	if len(m.added) > 0 {
		for i, slot := range slots {
			if slot == noSlot {
				slots[i] = m.addedSlot(keys[i])
			}
		}
	}
	return slots
}

// find returns the slot of an id, or noSlot.
func (m *slotMap) find(known *ids.Snapshot, id string) uint32 {
	h, ok := known.Find(id)
	slot := uint32(noSlot)
	if m.slotOf == nil {
		slot = m.probe(id)
	} else if ok {
		slot = m.slotOf.find(h)
	}
	if slot == noSlot && ok {
		return m.addedSlot(h)
	}
	return slot
}

// heldHandle returns the handle of a slot's key, unless the table keeps none for it.
func (m *slotMap) heldHandle(slot uint32) (ids.Handle, bool) {
	switch {
	case slot >= m.partSlots:
		return m.added[slot-m.partSlots], true
	case m.disk:
		return 0, false
	case m.inStep:
		return m.firstHandle + ids.Handle(slot), true
	}
	return m.keyHandles[slot], true
}

func (m *slotMap) key(n names, slot uint32) string {
	if h, ok := m.heldHandle(slot); ok {
		return n.ID(h)
	}
	p := m.partOf(slot)
	return p.Keys.At(slot - p.first)
}

func (m *slotMap) handle(space *ids.Space, slot uint32) ids.Handle {
	if h, ok := m.heldHandle(slot); ok {
		return h
	}
	return space.Handle(m.key(space, slot))
}

func (m *slotMap) handles(a *arena.Arena, space *ids.Space, slots []uint32) []ids.Handle {
	handles := arena.Dirty[ids.Handle](a, len(slots))
	for i, slot := range slots {
		handles[i] = m.handle(space, slot)
	}
	return handles
}

// slotFilter has a bit for every slotsPerBit slots of the parts, which keeps it in the nearest cache. Bits are only
// ever set, so snapshots can share it. It is nil while it is empty.
type slotFilter []atomic.Uint64

const slotsPerBit = 8

func (f *slotFilter) add(slot, partSlots uint32) {
	if *f == nil {
		*f = make(slotFilter, wordsFor(int(partSlots/slotsPerBit)))
	}
	if at := slot / slotsPerBit; !f.mayHave(slot) {
		(*f)[at/64].Or(1 << (at % 64))
	}
}

func (f *slotFilter) mayHave(slot uint32) bool {
	at := slot / slotsPerBit
	return int(at/64) < len(*f) && (*f)[at/64].Load()>>(at%64)&1 != 0
}

func (m *slotMap) wasAdded(slot uint32) bool { return slot != noSlot && slot >= m.partSlots }

// joinsByHandle reports whether the keys of m are found in other without their ids.
func (m *slotMap) joinsByHandle(other *slotMap) bool {
	return !m.disk && other.slotOf != nil && m.dictionary == other.dictionary
}

// sharesSlots reports whether the parts of two tables have the same keys in the same slots.
func (m *slotMap) sharesSlots(other *slotMap) bool {
	return m.inStep && other.inStep && m.dictionary == other.dictionary &&
		m.firstHandle == other.firstHandle && m.endHandle == other.endHandle
}
