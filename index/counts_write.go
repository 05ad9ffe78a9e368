package index

import (
	"slices"
	"strings"
	"weak"

	"github.com/trawl/trawl/index/internal/count"
	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// check refuses an update, other than a delete, that is no event or that is too far in the future.
func (c *counting) check(u *table.Update) error {
	if u.Op != table.Upsert {
		return fault.Bad("a table with counts takes no patch or replace")
	}
	if u.Time == 0 || len(u.Fields) <= c.Time {
		return nil
	}
	if err := table.CheckEventTime(u.Fields[c.Time], u.Time); err != nil {
		return fault.Bad("%v", err)
	}
	return nil
}

// takeEventReader returns nil for a table with no counts.
func (f *files) takeEventReader() (*eventReader, error) {
	if f.counting == nil {
		return nil, nil
	}
	if idle := f.idleEvents.Swap(nil); idle != nil {
		if r := idle.Value(); r != nil {
			return r, nil
		}
	}
	return f.counting.newEventReader()
}

func (f *files) putEventReader(r *eventReader) { f.idleEvents.Store(new(weak.Make(r))) }

// readEvent returns what an update adds, or nil.
func (a *applier) readEvent(u *table.Update) *table.Row {
	if a.where != nil && !a.where(&u.Row, u.Time) {
		return nil
	}
	return a.events.read(&u.Row, u.Time)
}

// admit reports false for a repeat of an event, and else notes its _id among tombstones, which it copies unless
// they are owned.
func (a *applier) admit(u *table.Update, given string, seen **tombstones, owned *bool) bool {
	id, arrival, noted := eventID(u.Value, given), u.Time, u.Time
	if id == "" && u.MessageID != "" {
		id, noted = eventID(u.Value, u.MessageID), arrival-(eventIDLife-messageIDLife).Microseconds()
	}
	if id == "" {
		return true
	}
	if (*seen).cover(id, arrival-eventIDLife.Microseconds()) {
		return false
	}
	if !*owned {
		*seen, *owned = (*seen).editable(), true
	}
	(*seen).add(id, noted)
	a.newestEventID = max(a.newestEventID, arrival)
	return true
}

// sealAggregate completes an aggregate whose last event arrived at a time, which in a topic may be any.
func (a *applier) sealAggregate(t *aggregate, arrival int64) {
	a.counting.seal(t, min(t.newest, arrival, a.events.clock), count.Count.Shorten)
	for i, f := range a.schema.Fields[:a.counting.Counts] {
		t.fields[i] = asStored(f.Type, t.fields[i])
	}
	a.newestEvent = max(a.newestEvent, t.newest)
}

// countedKey is a key of a kv table while a batch changes it.
type countedKey struct {
	target
	aggregate      aggregate // its memory serves batch after batch
	held           bool      // its part is here
	counted        bool      // it has a row
	arrival        int64
	changed        bool
	ownsTombstones bool
}

// applyEvents takes each key's events together, so that a busy key is copied once in a batch.
func (a *applier) applyEvents(batch []table.Update) {
	r := a.events
	r.arena.Reset()
	keys, keyOf := a.locateCounted(batch)
	a.loadCounted(keys)
	for i, at := range keyOf {
		if keys[at].held {
			a.applyEvent(&keys[at], &batch[i])
		}
	}
	ranked := rankedRows.Make(&r.arena, len(keys))[:0]
	for i := range keys {
		if i%putAtOnce == 0 {
			a.prefetchPuts(keys[i:min(len(keys), i+putAtOnce)])
		}
		if k := &keys[i]; k.changed && k.counted {
			a.putCounted(k)
			ranked = append(ranked, rankedRow{k.slot, k.aggregate.fields})
		} else if k.changed {
			a.putRow(&k.target, &draft{tombstones: k.tombstones})
		}
	}
	a.raiseRanks(ranked)
	r.keys = keys
}

// putAtOnce keys have paths in the overlay that fit the nearest cache.
const putAtOnce = 16

func (a *applier) prefetchPuts(keys []countedKey) {
	var slots [putAtOnce]uint32
	var room [2 * putAtOnce]simd.Span
	for i := range keys {
		slots[i] = keys[i].slot
	}
	a.changes.PrefetchPaths(slots[:len(keys)], room[:])
}

// locateCounted returns a batch's keys, and which each update has.
func (a *applier) locateCounted(batch []table.Update) (keys []countedKey, keyOf []int32) {
	r := a.events
	defer clear(r.byKey)
	names, keyOf := arena.Strings.Make(&r.arena, len(batch))[:0], arena.Dirty[int32](&r.arena, len(batch))
	for i := range batch {
		key := batch[i].Key
		at, met := r.byKey[key]
		if !met {
			at, names = len(names), append(names, key)
			r.byKey[key] = at
		}
		keyOf[i] = int32(at)
	}
	a.prefetchKeys(names)
	keys = slices.Grow(r.keys[:0], len(names))[:len(names)]
	for i, key := range names {
		k := &keys[i]
		if k.target, k.held = a.locateKey(key); !k.held {
			k.slot = noSlot
		}
		k.counted, k.changed, k.ownsTombstones = k.exists(), false, false
	}
	return keys, keyOf
}

// loadCounted reads one field of all the keys at a time, so that their cache misses overlap.
func (a *applier) loadCounted(keys []countedKey) {
	scratch, t := &a.events.arena, kv{a.Snapshot}
	slots, changes := arena.Dirty[uint32](scratch, len(keys)), changeLists.Make(scratch, len(keys))
	for i := range keys {
		k, p := &keys[i], &keys[i].aggregate.pending
		switch a.counting.resume(p, k.liveRecord(), k.part, k.number); {
		case p.count == 0:
			slots[i], changes[i] = k.slot, k.change
		case !p.stored:
			slots[i] = noSlot
		default: // the part's row, to which the events add
			slots[i] = k.slot
		}
	}
	located := t.locateAmong(scratch, slots, changes)
	columns := value.Columns.Make(scratch, a.counting.Time+1)
	for field := range columns {
		if a.counting.stateOf(field) == field { // a rank follows from its state
			columns[field] = t.gather(scratch, &located, []int{field})[0]
		}
	}
	for i := range keys {
		k := &keys[i]
		fields := k.aggregate.blankFields(len(a.schema.Fields))
		for field := range columns {
			fields[field] = columns[field].At(i)
		}
		a.counting.start(&k.aggregate, 0, fields)
		a.counting.catchUp(&k.aggregate, k.liveRecord())
	}
}

func (t *aggregate) blankFields(n int) []value.Value {
	fields := slices.Grow(t.fields[:0], n)[:n]
	clear(fields)
	return fields
}

func (a *applier) applyEvent(k *countedKey, u *table.Update) {
	if u.Op == table.Delete {
		if a.admit(u, "", &k.tombstones, &k.ownsTombstones) {
			k.changed, k.counted = k.changed || k.counted || k.ownsTombstones, false
			a.counting.start(&k.aggregate, 0, k.aggregate.blankFields(len(a.schema.Fields)))
			a.counting.resume(&k.aggregate.pending, nil, nil, 0)
		}
		return
	}
	event := a.readEvent(u)
	if event == nil || !a.admit(u, u.Fields[a.counting.ID].Str(), &k.tombstones, &k.ownsTombstones) {
		return
	}
	a.counting.add(&k.aggregate, event)
	k.arrival, k.changed, k.counted = u.Time, true, true
}

func (a *applier) putCounted(k *countedKey) {
	a.sealAggregate(&k.aggregate, k.arrival)
	c := a.newWholeRow(a.events.heldFields(&k.aggregate, &a.busyBytes))
	c.tombstones = k.tombstones
	a.trackTexts(&k.target, c)
	a.putRow(&k.target, c)
}

// addEvent adds an event to its entry of the list.
func (e *listEditor) addEvent(u *table.Update) {
	event := e.readEvent(u)
	if event == nil || !e.admit(u, u.Fields[e.counting.ID].Str(), &e.tombstones, &e.ownsTombstones) {
		return
	}
	e.countUpdate()
	t, scratch := &e.events.entry, &e.events.arena
	scratch.Reset()
	fields := t.blankFields(e.width)
	old, exists := e.find(u.Value)
	copy(fields, old.fields)
	e.counting.resume(&t.pending, old.record, old.part, old.number)
	for field := e.counting.States; t.pending.count > 0 && field <= e.counting.Time; field++ {
		fields[field] = e.storedField(scratch, &t.pending, field)
	}
	e.counting.start(t, old.score, fields)
	e.counting.catchUp(t, old.record)
	if exists {
		e.remove(old)
	}
	e.counting.add(t, event)
	e.sealAggregate(t, u.Time)
	e.insert(u.Value, t.score, e.events.heldFields(t, &e.busyBytes), &e.expiry)
}

// KeepEventIDs has the table pass over the events that an earlier state of it would.
func (b *Builder) KeepEventIDs(earlier *Snapshot) {
	if b.schema.VersionField < 0 && earlier.schema.VersionField < 0 {
		b.eventIDs = earlier.Tombstones()
	}
}

func (b *Builder) addEventIDs(w *part.Writer, number int) {
	for _, id := range b.eventIDs {
		if ids.Part(id.Key, b.schema.PartCount) == number {
			w.AddTombstone(id)
		}
	}
}

// addEvents is addKey for a table with counts.
func (r *resolver) addEvents(key string, encoded []byte) error {
	c, now := r.events.counting, r.output.Now.UnixMicro()
	aggregates, seen := map[string]*aggregate{}, map[string]bool{}
	r.arena.Reset()
	read := 0
	for r.decoder = part.NewDecoder(encoded, &r.arena); r.decoder.More(); read++ {
		r.row = table.Row{Key: key}
		r.decoder.Row(r.schema.Schema, r.layout, r.dim, &r.row)
		if r.keepsLatest() {
			r.decoder.Uvarint()
		}
		id := c.eventID(&r.row)
		if seen[id] {
			r.duplicates++
			continue
		}
		if id != "" {
			seen[id] = true
			r.keepID(id, now)
		}
		if aggregates[r.row.Value] == nil {
			aggregates[r.row.Value] = c.newAggregate(0, value.Values.Make(&r.arena, len(r.row.Fields)))
		}
		c.add(aggregates[r.row.Value], &r.row)
	}
	r.rows = r.rows[:0]
	for id, t := range aggregates {
		c.seal(t, now, count.Count.Forget)
		r.rows = append(r.rows, table.Row{Key: key, Value: id, Score: t.score, Fields: t.fields})
	}
	slices.SortFunc(r.rows, part.ByScore)
	r.writer.Add(r.rows)
	return r.writer.Advance(read)
}

// keepID stores the _id of the row at hand if that still counts, so that a replayed update of it is a repeat.
func (r *resolver) keepID(id string, now int64) {
	for i, one := range r.events.counts {
		if one.Until(r.row.Fields[r.events.States+i].Floats()) >= now {
			seen := part.Tombstone{Value: id, Version: r.arrival}
			r.writer.AddTombstone(part.KeyedTombstone{Key: strings.Clone(r.row.Key), Tombstone: seen})
			return
		}
	}
}
