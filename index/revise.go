package index

import (
	"slices"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/value"
)

// revisedFields returns which fields differ between a part and its rows as they are now, or nil if more than that
// differs. Rows are stored in the order of their keys, so one that comes or goes moves all that follow. An empty part
// may be older than the table's first vector, and its index then has another dim.
func (it *iterator) revisedFields(p *heldPart, changes *partChanges, expiry part.Expiry) []bool {
	if it.schema.ManyPerKey || it.counting != nil || p.Dim != it.dim || p.HasExpired(expiry) ||
		slices.ContainsFunc(changes.added, func(k keyed) bool { return it.rowAt(k.slot).exists() }) {
		return nil
	}
	revised := make([]bool, len(it.schema.Fields))
	for _, slot := range changes.slots {
		it.giveWay()
		r := it.rowAt(slot)
		if !r.exists() || r.expired(&expiry) {
			return nil
		}
		it.scratch.Reset()
		compare := func(field int, v value.Value) {
			revised[field] = revised[field] || !v.Equal(p.Columns[field].At(&it.scratch, slot-p.first))
		}
		if r.under != nil {
			r.change.record().Each(&it.scratch, len(revised), compare)
			continue
		}
		for field, v := range it.fields(r) {
			compare(field, v)
		}
	}
	return revised
}

// revise gives a writer the fields that revisedFields has found, and any new vectors.
func (it *iterator) revise(p *heldPart, changes *partChanges, fields []bool, recounts bool, out *part.Writer) error {
	if changes.vectors {
		it.reviseVectors(p, changes.slots, out)
	}
	for i := range fields {
		fields[i] = fields[i] || recounts && p.Texts[i].Carried()
	}
	return out.Revise(fields, func(a *arena.Arena, row uint32, field int) value.Value {
		return it.rowAt(p.first+row).field(a, field)
	})
}

// reviseVectors gives a writer the unindexed vectors of some of a part's slots, which are in order.
func (it *iterator) reviseVectors(p *heldPart, slots []uint32, out *part.Writer) {
	for _, slot := range slots {
		it.giveWay()
		if number, ok := (dense{it.Snapshot}).unindexedNumber(slot); ok {
			out.ReviseVector(slot-p.first, it.unindexed[number].vector, it.unindexed[number].coded)
		}
	}
}
