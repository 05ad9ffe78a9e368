package index

import (
	"slices"
	"strings"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// rebasedAtOnce rows are looked up together, so that their cache misses overlap.
const rebasedAtOnce = 256

// ShouldRebase reports whether Rebase takes the table, and costs less than to apply its updates again. It would have
// to copy all of a list, and to go through all the ids of a key's events.
func (s *Snapshot) ShouldRebase() bool {
	hasIDs := s.counting != nil && (s.newestEventID != 0 ||
		slices.ContainsFunc(s.parts, func(p *heldPart) bool { return p.Tombstones.Len() > 0 }))
	return !s.schema.ManyPerKey && s.schema.Partition == nil && !hasIDs
}

// Rebase returns s, which has the rows of from, with the rows of to. That is a later snapshot of from's parts.
// It costs in proportion to the keys that differ, however often they were updated, and calls step now and then.
func (s *Snapshot) Rebase(from, to *Snapshot, step func()) (*Snapshot, error) {
	return s.edit(to.slotCount()-from.slotCount(), func(a *applier) {
		r := rebaser{applier: a, from: from, to: to}
		if s.schema.Kind == table.Dense {
			r.startVectors()
		}
		known := to.dictionary.Snapshot()
		for slot := range to.changes.Changed(from.changes) {
			r.slots, r.keys = append(r.slots, slot), append(r.keys, to.key(&known, slot))
			if len(r.slots) == rebasedAtOnce {
				r.copyRows()
				step()
			}
		}
		r.copyRows()
		a.addTimes(to.times)
		a.newestEvent, a.newestEventID = max(a.newestEvent, to.newestEvent), max(a.newestEventID, to.newestEventID)
	})
}

// rebaser copies rows from another snapshot's overlay.
type rebaser struct {
	*applier
	from, to *Snapshot
	slots    []uint32 // in to
	keys     []string
	ranked   []rankedRow

	codesAlike []bool // by part of a dense table: whether the new index codes vectors as the old one did
}

func (r *rebaser) startVectors() {
	r.dim = r.to.dim
	r.startAppending()
	for i := range r.appended {
		r.codesAlike = append(r.codesAlike, dense{r.Snapshot}.annOf(i).CodesAlike(dense{r.to}.annOf(i)))
	}
}

// copyVector shares one that is in the overlay, and spares coding it again.
func (r *rebaser) copyVector(source row, t *target, d *draft) {
	n := source.change.unindexed()
	if n == 0 { // it lies in the old part, which is about to be unmapped
		r.setVector(t, d, r.to.vectorOf(source))
		return
	}
	v := r.to.unindexed[n-1]
	if !r.codesAlike[dense{r.Snapshot}.homeOf(t.key)] {
		v.coded = nil
	}
	if !r.keepsVector(t, d, v.vector) {
		r.appendVector(t, d, v.vector, v.coded)
	}
}

func (r *rebaser) copyRows() {
	if r.schema.Kind == table.KV {
		kv{r.Snapshot}.shortenLog()
	}
	r.prefetchKeys(r.keys)
	for i, slot := range r.slots {
		source := r.to.rowAt(slot)
		t, _ := r.locateKey(r.keys[i]) // both hold the same parts
		d := r.copyOf(source, &t)
		if d.tombstones = source.change.tombstones(); r.counting != nil {
			d.tombstones = r.withNewIDs(&t, slot, d.tombstones)
		}
		if d.live && r.counting != nil {
			r.movePending(d, &t, slot)
		}
		if d.live && r.schema.Kind == table.Dense {
			r.copyVector(source, &t, d)
		} else if d.live {
			r.trackTexts(&t, d)
		}
		c := r.putRow(&t, d)
		if d.live && r.counting != nil {
			fields := value.Values.Make(&r.events.arena, len(d.fields))
			c.record().Read(&r.events.arena, fields)
			r.mergePending(&r.events.arena, fields, t.slot)
			r.ranked = append(r.ranked, rankedRow{t.slot, fields})
		}
	}
	if r.counting != nil {
		r.raiseRanks(r.ranked)
		r.events.arena.Reset()
	}
	r.slots, r.keys, r.ranked = r.slots[:0], r.keys[:0], r.ranked[:0]
}

// movePending has the events that add to a row of the old parts add to the target instead, less those that it has had.
// The row has been neither deleted nor merged since, so any that from has are the first of them.
func (r *rebaser) movePending(d *draft, t *target, slot uint32) {
	c := r.counting
	all, _ := c.pendingOf(r.to.changes.Get(slot).record())
	if !all.stored {
		return
	}
	var had, moved pendingEvents
	c.resume(&had, r.from.rowAt(slot).liveRecord(), nil, 0)
	c.resume(&moved, t.liveRecord(), t.part, t.number)
	c.shape.each(&all, func(at int64, event []byte) {
		if had.count--; had.count < 0 {
			moved.next(at)
			moved.events = append(moved.events, event...)
		}
	})
	moved.sealed = all.sealed
	d.fields = r.events.withPending(d.fields, &moved)
}

// withNewIDs adds to a target's ids of events those that its key has gained. The others point into the old parts,
// and some of them the fold has forgotten.
func (r *rebaser) withNewIDs(t *target, slot uint32, now *tombstones) *tombstones {
	if now.len() == 0 {
		return t.tombstones
	}
	kept, before := t.tombstones.editable(), tombstonesOf(r.from.changes.Get(slot), r.from.partOfKey(t.key), t.key)
	for _, id := range now.all() {
		if !before.cover(id.Value, id.Version) && !kept.cover(id.Value, id.Version) {
			kept.add(strings.Clone(id.Value), id.Version)
		}
	}
	return kept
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
		r.makePatch(d, t.row, source.change.record())
	default:
		for i := range d.fields {
			d.fields[i] = source.field(nil, i)
		}
	}
	return d
}
