package index

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/pace"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// A delta leaves the overlay as it is, and reads go on paying for that. So it serves only while it holds at most one in
// so many of a table's rows or entries, and one in so many of the unindexed rows that would make a fold due.
const deltaShare, deltaUnindexedShare = 32, 16

// SuitsDelta reports whether so little has changed that WriteDelta should stand in for Fold. A table by date never
// does, as its folds write only the partitions that have changed.
func (s *Snapshot) SuitsDelta(ctx context.Context) bool {
	room := s.entryCount/deltaShare - s.changedKeys
	if room < 0 || s.schema.Partition != nil || s.Stats().ShouldFold ||
		s.unindexedRows() > s.kind.mostUnindexed(s.schema, s.rowCount)/deltaUnindexedShare {
		return false
	}
	it := newIterator(s).paced(ctx)
	for _, c := range s.changes.All {
		it.giveWay()
		if room -= int64(c.tombstones().len() + max(0, c.entries()-1)); room < 0 {
			return false
		}
	}
	return true
}

// entries counts those of a change's list.
func (c *change) entries() int {
	if long := c.box().long; long != nil {
		return long.entries
	}
	var flat flatList
	c.readList(&flat)
	return flat.len()
}

// WriteDelta writes the rows that differ from the parts' to one file in a folder, and returns the parts as they were
// opened. It fails if the file of a part has gone, or if one that rows are copied from is damaged.
func (s *Snapshot) WriteDelta(ctx context.Context, dir string) (built *Built, err error) {
	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
	it, built := newIterator(s).paced(ctx), &Built{Dim: s.dim}
	var changed []keyed
	var tombstones []part.KeyedTombstone
	for i, changes := range it.changesByPart() {
		p := s.parts[i]
		if err := p.findFiles(); err != nil {
			return nil, err
		}
		if len(changes.slots) > 0 {
			if err := p.CheckStored(ctx); err != nil {
				return nil, err
			}
		}
		built.Parts = append(built.Parts, p.Info)
		changed, tombstones = append(changed, changes.added...), append(tombstones, changes.tombstones...)
		for _, slot := range changes.slots {
			changed = append(changed, it.keyedSlot(slot))
		}
	}
	passTimesOn(s, built)
	if len(changed) > 0 {
		built.Delta = new(table.Part)
		*built.Delta, err = it.writeDelta(ctx, dir, changed, tombstones)
	}
	return built, err
}

func (it *iterator) writeDelta(ctx context.Context, dir string, changed []keyed, tombstones []part.KeyedTombstone) (table.Part, error) {
	schema, err := it.schema.DeltaSchema()
	if err != nil {
		return table.Part{}, err
	}
	unheard := func(int64) {}
	w := part.NewWriter(ctx, schema, part.WriterOptions{
		Dir: dir, Dim: it.dim, Workers: 1, Tombstones: tombstones, Expiry: part.Expiry{Field: -1},
		OnWritten: unheard, OnIndexed: unheard,
	})
	defer w.Close()
	slices.SortFunc(changed, func(a, b keyed) int { return ids.Compare(a.key, b.key) })
	for _, k := range changed {
		rows := it.read(k)
		if len(rows) == 0 {
			w.AddDeleted(k.key)
		}
		for ; len(rows) > 0; rows = it.readMore(k) {
			w.AddSome(rows, nil)
			if err := w.Advance(len(rows)); err != nil {
				return table.Part{}, err
			}
		}
		w.EndKey(k.key, -1)
	}
	return w.Finish()
}

// Delta is the mapped file of a delta.
type Delta struct{ part *part.Part }

// OpenDelta checks and maps what WriteDelta wrote for a table. The caller closes it.
func OpenDelta(ctx context.Context, schema *table.Schema, file table.Part) (*Delta, error) {
	_, resolved, err := resolve(schema, 1)
	if err != nil {
		return nil, err
	}
	if resolved, err = resolved.DeltaSchema(); err != nil {
		return nil, err
	}
	opened, err := part.Open(ctx, resolved, file)
	if err != nil {
		return nil, err
	}
	return &Delta{opened}, nil
}

// Close unmaps the file.
func (d *Delta) Close() { d.part.Close() }

// ApplyDelta returns s, which has taken no update, with a copy of the rows of a delta that was written on the same parts.
func (s *Snapshot) ApplyDelta(ctx context.Context, d *Delta) (next *Snapshot, err error) {
	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
	delta := d.part
	deleted, err := delta.Deleted()
	if err != nil {
		return nil, err
	}
	if delta.Rows > 0 && delta.Dim != s.dim {
		return nil, fmt.Errorf("%s: its vectors have %d numbers, and the table's %d", delta.Info.Path, delta.Dim, s.dim)
	}
	return s.edit(delta.Rows+len(deleted), func(a *applier) {
		r := deltaReader{applier: a, delta: delta, lists: newListEditor(a)}
		if s.schema.Kind == table.Dense {
			a.startAppending()
		}
		for row := range delta.Rows + len(deleted) {
			if row < delta.Rows {
				r.restore(delta.Keys.At(uint32(row)), row)
			} else {
				r.restore(deleted[row-delta.Rows], -1)
			}
			if row%rebasedAtOnce == 0 {
				r.endBatch()
				_ = pace.Step(ctx) // an edit cannot stop midway
			}
		}
		r.endBatch()
	})
}

// deltaReader puts the rows of a delta into an overlay.
type deltaReader struct {
	*applier
	delta  *part.Part
	lists  *listEditor
	arena  arena.Arena
	ranked []rankedRow
}

// restore gives a key a row of the delta, or for -1 none.
func (r *deltaReader) restore(key string, row int) {
	t, held := r.locateKey(key)
	if !held {
		return
	}
	tombstones := r.tombstonesOf(key)
	if r.schema.ManyPerKey {
		r.restoreList(&t, row, tombstones)
		return
	}
	if row < 0 {
		r.putRow(&t, &draft{tombstones: tombstones})
		return
	}
	d := r.newWholeRow(r.readFields(uint32(row)))
	d.tombstones = tombstones
	if r.schema.Kind == table.Dense {
		r.setVector(&t, d, r.delta.Vectors().At(uint32(row)))
	} else {
		r.trackTexts(&t, d)
	}
	if r.putRow(&t, d); r.counting != nil {
		r.ranked = append(r.ranked, rankedRow{t.slot, d.fields})
	}
}

func (r *deltaReader) restoreList(t *target, row int, tombstones *tombstones) {
	e, stored := r.lists, r.delta.Lists()
	e.load(t)
	before := e.len()
	e.empty()
	e.tombstones = tombstones
	if row >= 0 {
		from, to := stored.Starts.Span(uint32(row))
		e.grow(int(to - from))
		for i := uint32(from); i < uint32(to); i++ {
			r.arena.Reset()
			fields := e.records.Pack(r.readFields(i))
			e.add(e.dictionary.Add(stored.Values.At(i)), stored.Scores.At(i), e.sourceOf(fields))
		}
	}
	r.put(t, e.finish())
	r.entryCount += int64(e.len() - before)
}

func (r *deltaReader) readFields(entry uint32) []value.Value {
	fields := value.Values.Make(&r.arena, len(r.schema.Fields))
	r.delta.ReadFields(&r.arena, entry, fields)
	if r.counting != nil {
		r.newestEvent = max(r.newestEvent, fields[r.counting.Time].Int())
	}
	return fields
}

// tombstonesOf copies them, as the delta is about to be unmapped.
func (r *deltaReader) tombstonesOf(key string) *tombstones {
	all := r.delta.Tombstones.Of(key)
	for i := range all {
		all[i].Value = strings.Clone(all[i].Value)
		if r.schema.VersionField < 0 {
			r.newestEventID = max(r.newestEventID, all[i].Version)
		}
	}
	return newTombstones(all)
}

func (r *deltaReader) endBatch() {
	if len(r.ranked) > 0 {
		r.raiseRanks(r.ranked)
	}
	r.ranked = r.ranked[:0]
	r.arena.Reset()
}
