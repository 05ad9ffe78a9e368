package index

import (
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// names gives the ids of handles: a request's space, or a dictionary.
type names interface{ ID(ids.Handle) string }

func spend(c *table.Call, entries int) error {
	if c.Meter == nil {
		return nil
	}
	return c.Meter.Spend(entries)
}

func (s *Snapshot) slotCount() int { return int(s.partSlots) + len(s.added) }

func (s *Snapshot) addedSlot(h ids.Handle) uint32 {
	if slot := s.addedSlots.Get(uint32(h)); slot != nil {
		return *slot
	}
	return noSlot
}

// slots finds each key's slot, or noSlot. A key that has one may have lost its row since.
func (s *Snapshot) slots(a *arena.Arena, n names, keys []ids.Handle) []uint32 {
	slots := arena.Dirty[uint32](a, len(keys))
	if b := s.base; b.slotOf != nil {
		for i, h := range keys {
			slots[i] = b.warmSlot(h)
		}
	} else {
		for i, h := range keys {
			slots[i] = noSlot
			if b.disk || h >= b.firstHandle && h < b.endHandle {
				slots[i] = b.probe(n.ID(h))
			}
		}
	}
	if len(s.added) > 0 {
		for i, slot := range slots {
			if slot == noSlot {
				slots[i] = s.addedSlot(keys[i])
			}
		}
	}
	return slots
}

// find returns the slot of an id, or noSlot.
func (s *Snapshot) find(known *ids.Snapshot, id string) uint32 {
	h, ok := known.Find(id)
	slot := uint32(noSlot)
	if s.slotOf == nil {
		slot = s.probe(id)
	} else if ok {
		slot = s.warmSlot(h)
	}
	if slot == noSlot && ok {
		return s.addedSlot(h)
	}
	return slot
}

// heldHandle returns the handle of a slot's key, unless the table keeps none for it.
func (s *Snapshot) heldHandle(slot uint32) (ids.Handle, bool) {
	switch {
	case slot >= s.partSlots:
		return s.added[slot-s.partSlots], true
	case s.disk:
		return 0, false
	case s.inStep:
		return s.firstHandle + ids.Handle(slot), true
	}
	return s.keyHandles[slot], true
}

func (s *Snapshot) key(n names, slot uint32) string {
	if h, ok := s.heldHandle(slot); ok {
		return n.ID(h)
	}
	p := s.partOf(slot)
	return p.Keys.At(slot - p.first)
}

func (s *Snapshot) handle(space *ids.Space, slot uint32) ids.Handle {
	if h, ok := s.heldHandle(slot); ok {
		return h
	}
	return space.Handle(s.key(space, slot))
}

func (s *Snapshot) handles(a *arena.Arena, space *ids.Space, slots []uint32) []ids.Handle {
	handles := arena.Dirty[ids.Handle](a, len(slots))
	for i, slot := range slots {
		handles[i] = s.handle(space, slot)
	}
	return handles
}

// row is where the current row of a key lies: in a change, in a part, or nowhere.
type row struct {
	change *change
	part   *heldPart
	number uint32 // in the part
}

// rowAt also takes noSlot, and the slots that only later snapshots have.
func (s *Snapshot) rowAt(slot uint32) row { return s.rowWith(s.changes.Get(slot), slot) }

// rowWith is rowAt for a slot whose change, or nil, has been looked up.
func (s *Snapshot) rowWith(c *change, slot uint32) row {
	if c != nil || slot >= s.partSlots {
		return row{change: c}
	}
	p := s.partOf(slot)
	return row{part: p, number: slot - p.first}
}

func (r row) exists() bool { return r.part != nil || r.change != nil && r.change.live }

// indexed reports whether the row exists, and its part's word or vector index holds for it.
func (r row) indexed() bool { return r.exists() && (r.change == nil || r.change.unindexed == 0) }

func (r row) field(a *arena.Arena, field int) value.Value {
	switch {
	case r.part != nil:
		return r.part.Columns[field].At(a, r.number)
	case r.exists():
		return r.change.field(a, field)
	}
	return value.Value{}
}

// isLatest reports whether restatement i is still its slot's latest.
func (s *Snapshot) isLatest(i int) bool {
	return s.changes.Get(s.unindexed[i].slot).unindexed == uint32(i+1)
}
