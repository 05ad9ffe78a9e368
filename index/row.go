package index

import (
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/value"
)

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

// isLatest reports whether unindexed row i is still its slot's latest.
func (s *Snapshot) isLatest(i int) bool {
	return s.changes.Get(s.unindexed[i].slot).unindexed == uint32(i+1)
}
