package index

import (
	"math"
	"slices"
	"sort"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
)

// entries holds one list at a time while a batch changes it: in arrays, or else in long.
type entries struct {
	*applier
	width int // fields to an entry
	list

	long    *longList
	updates int           // that the arrays have had since they were long
	read    []value.Value // the fields of the last entry that was found
	dirty   bool
}

// entry is one that was found. It is valid until the list changes, or another is found.
type entry struct {
	score    float64
	fields   []value.Value
	position // in arrays, only its index counts

	// Where its fields lie.
	record *value.Record
	part   *heldPart
	number uint32
}

func (e *entries) len() int {
	if e.long != nil {
		return e.long.entries
	}
	return len(e.values)
}

func (e *entries) load(t *target) {
	e.empty()
	e.dirty = false
	if long := t.change.box().long; long != nil {
		e.long = long.editable()
		return
	}
	e.loadList(&e.list, t.row, math.MaxInt)
	if t.change != nil {
		e.updates = int(t.change.get(listUpdatesNumber).Int())
	}
}

func (e *entries) empty() {
	e.truncate(0)
	e.fields, e.long, e.updates = e.fields[:0], nil, 0
}

// expect counts in advance the updates of a batch, so that a long list is not shifted for the first of them.
func (e *entries) expect(updates int) {
	if len(e.values) > longEntries && e.updates+updates >= longAfterUpdates {
		e.updates = longAfterUpdates
	}
}

// countUpdate moves a list that is long and busy into levels.
func (e *entries) countUpdate() {
	if len(e.values) <= longEntries {
		e.dropUnusedFields()
		return
	}
	e.updates++
	e.dirty = true // so that the count lasts
	if e.updates < longAfterUpdates {
		return
	}
	first := e.list
	for i := range first.values {
		if e.lacksHandle(&first, i) {
			first.values[i] = e.dictionary.Add(e.entryID(nil, &first, i))
		}
	}
	if e.list = (list{}); cap(first.values) > 2*len(first.values) { // it was grown for a longer one
		first = first.clone()
	}
	e.long, e.updates = newLongList(first, e.dictionary), 0
}

// dropUnusedFields keeps a short list that a batch updates again and again from holding all the records that it had.
func (e *entries) dropUnusedFields() {
	if len(e.fields) < 2*longEntries {
		return
	}
	old := e.list
	e.fields = nil
	for i, source := range e.sources {
		if source > ownEntry {
			e.sources[i] = e.sourceOf(old.record(i))
		}
	}
}

func (e *entries) find(id string) (entry, bool) {
	known := e.dictionary.Snapshot()
	h, ok := known.Find(id)
	if e.long != nil {
		return e.findLong(h, ok)
	}
	i := -1
	if e.disk {
		for i = len(e.values) - 1; i >= 0 && e.entryID(&known, &e.list, i) != id; {
			i--
		}
	} else if ok {
		i = slices.Index(e.values, h)
	}
	if i < 0 {
		return entry{}, false
	}
	return e.entryAt(&e.list, position{index: i}), true
}

func (e *entries) entryAt(in *list, at position) entry {
	in.readFields(nil, at.index, e.read)
	found := entry{score: in.scores[at.index], fields: e.read, position: at, record: in.record(at.index)}
	if source := in.sources[at.index]; source < ownEntry {
		found.part, found.number = in.part, source
	}
	return found
}

func (e *entries) findLong(h ids.Handle, known bool) (entry, bool) {
	if !known {
		return entry{}, false
	}
	found, ok := e.long.find(h)
	if !ok {
		return entry{}, false
	}
	return e.entryAt(e.long.listAt(found), found), true
}

func (e *entries) remove(found entry) {
	e.dirty = true
	if e.long != nil {
		e.long.remove(found.position)
	} else {
		e.delete(found.index)
	}
}

// removeIf removes the entries that have an unwanted value in a field.
func (e *entries) removeIf(field int, unwanted func(value.Value) bool) {
	before := e.len()
	if e.long != nil {
		e.long.removeIf(field, unwanted)
	} else {
		e.list.removeIf(field, unwanted)
	}
	e.dirty = e.dirty || e.len() < before
}

func (e *entries) removeExpired(expiry *part.Expiry) {
	if e.long != nil && !expiry.Passed(value.OfTime(e.long.oldest)) {
		return
	}
	oldest := int64(math.MaxInt64)
	e.removeIf(expiry.Field, func(at value.Value) bool {
		if !at.IsNull() && !expiry.Passed(at) {
			oldest = min(oldest, at.Int())
		}
		return expiry.Passed(at)
	})
	if e.long != nil {
		e.long.oldest = oldest
	}
}

// insert adds an entry that is not in the list, and then applies keep, under which what has expired takes no room.
func (e *entries) insert(id string, score float64, fields []value.Value, expiry *part.Expiry) {
	keep := e.schema.Keep
	if keep > 0 && e.len() >= keep && expiry.Field >= 0 {
		if expiry.Passed(fields[expiry.Field]) {
			return
		}
		e.removeExpired(expiry)
	}
	if e.long != nil {
		e.insertLong(id, score, fields, expiry)
		return
	}
	known := e.dictionary.Snapshot()
	at := sort.Search(len(e.values), func(i int) bool {
		return e.scores[i] < score || e.scores[i] == score && ids.Compare(e.entryID(&known, &e.list, i), id) > 0
	})
	if keep > 0 && at >= keep {
		return
	}
	e.list.insert(at, e.dictionary.Add(id), score, e.records.Pack(fields))
	e.dirty = true
	if keep > 0 {
		e.truncate(min(len(e.values), keep))
	}
}

func (e *entries) insertLong(id string, score float64, fields []value.Value, expiry *part.Expiry) {
	if keep := e.schema.Keep; keep > 0 && e.len() >= keep {
		last, known := e.long.last(), e.dictionary.Snapshot()
		in := e.long.listAt(last)
		if least := in.scores[last.index]; least > score || least == score && ids.Compare(known.ID(in.values[last.index]), id) < 0 {
			return
		}
		e.long.remove(last)
	}
	e.long.add(e.dictionary.Add(id), score, e.records.Pack(fields))
	e.dirty = true
	if expiry.Field >= 0 && !fields[expiry.Field].IsNull() {
		e.long.oldest = min(e.long.oldest, fields[expiry.Field].Int())
	}
}
