package index

import (
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/value"
)

// row is where the current row of a key lies: in a change, in a part, or nowhere.
type row struct {
	change *change
	part   *heldPart // nil if it has a change
	under  *heldPart // what the change patches, if it does
	number uint32    // in either part
	slot   uint32
}

// rowAt also takes noSlot, and the slots that only later snapshots have.
func (s *Snapshot) rowAt(slot uint32) row { return s.rowWith(s.changes.Get(slot), slot) }

// rowWith is rowAt for a slot whose change, or nil, has been looked up.
func (s *Snapshot) rowWith(c *change, slot uint32) row {
	if slot >= s.partSlots || c != nil && !c.is(isPatch) {
		return row{change: c, slot: slot}
	}
	p := s.partOf(slot)
	if c != nil {
		return row{change: c, under: p, number: slot - p.first, slot: slot}
	}
	return row{part: p, number: slot - p.first, slot: slot}
}

func (r row) exists() bool { return r.part != nil || r.change.is(isLive) }

// liveRecord returns nil unless the row is in the overlay.
func (r row) liveRecord() *value.Record {
	if !r.change.is(isLive) {
		return nil
	}
	return r.change.record()
}

// stored returns the part that has all or some of the row, or nil.
func (r row) stored() *heldPart {
	if r.part != nil {
		return r.part
	}
	return r.under
}

// indexed reports whether the row exists, and its part's word or vector index holds for it.
func (r row) indexed() bool { return r.exists() && !r.change.is(isUnindexed) }

// field reads any but a count's rank or state and the time of the newest event, for which there is countField.
func (r row) field(a *arena.Arena, field int) value.Value {
	if r.change != nil {
		if v, has := r.change.record().Get(a, field); has {
			return v
		}
	}
	if p := r.stored(); p != nil {
		return p.Columns[field].At(a, r.number)
	}
	return value.Value{}
}
