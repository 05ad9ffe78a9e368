package index

import (
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// rebasedAtOnce rows are looked up together, so that their cache misses overlap.
const rebasedAtOnce = 256

// CanRebase reports whether Rebase takes the table. A list or a vector is cheaper to update again than to copy.
func (s *Snapshot) CanRebase() bool { return s.schema.Kind == table.KV && s.schema.Partition == nil }

// Rebase returns s, which has the rows of from, with the rows of to. That is a later snapshot of from's parts.
// It costs in proportion to the keys that differ, however often they were updated, and calls step now and then.
func (s *Snapshot) Rebase(from, to *Snapshot, step func()) (*Snapshot, error) {
	return s.edit(to.slotCount()-from.slotCount(), func(a *applier) {
		r := rebaser{applier: a, to: to}
		known := to.dictionary.Snapshot()
		for slot := range to.changes.Changed(from.changes) {
			r.slots, r.keys = append(r.slots, slot), append(r.keys, to.key(&known, slot))
			if len(r.slots) == rebasedAtOnce {
				r.copyRows()
				step()
			}
		}
		r.copyRows()
		a.newestEvent, a.newestEventID = max(a.newestEvent, to.newestEvent), max(a.newestEventID, to.newestEventID)
	})
}

// rebaser copies rows from another snapshot's overlay.
type rebaser struct {
	*applier
	to     *Snapshot
	slots  []uint32 // in to
	keys   []string
	ranked []rankedRow
}

func (r *rebaser) copyRows() {
	kv{r.Snapshot}.shortenLog()
	r.prefetchKeys(r.keys)
	for i, slot := range r.slots {
		source := r.to.rowAt(slot)
		t, _ := r.locateKey(r.keys[i]) // both hold the same parts
		d := r.copyOf(source, &t)
		d.tombstones = source.change.tombstones()
		if d.live {
			r.trackTexts(&t, d)
		}
		r.putRow(&t, d)
		if d.live && r.counting != nil {
			r.ranked = append(r.ranked, rankedRow{t.slot, source.change.record()})
		}
	}
	if r.counting != nil {
		r.raiseRanks(r.ranked)
	}
	r.slots, r.keys, r.ranked = r.slots[:0], r.keys[:0], r.ranked[:0]
}

// copyOf keeps a patch as one if the target's row still lies in a part. It holds all the earlier patches too.
func (r *rebaser) copyOf(source row, t *target) *draft {
	if !source.exists() {
		return new(draft)
	}
	d := r.newWholeRow(r.blankFields())
	switch {
	case source.under == nil:
		source.change.record().Read(nil, d.fields)
	case t.stored() != nil:
		d.part, d.number, d.given = t.stored(), t.number, r.given
		clear(d.given)
		source.change.record().Each(nil, len(d.fields), func(i int, v value.Value) { d.fields[i], d.given[i] = v, true })
	default:
		for i := range d.fields {
			d.fields[i] = source.field(nil, i)
		}
	}
	return d
}
