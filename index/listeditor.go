package index

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// listEditor says what each update does to a list.
type listEditor struct {
	entries
	tombstones     *tombstones
	ownsTombstones bool
	expiry         part.Expiry // as of the update at hand
}

func newListEditor(a *applier) *listEditor {
	width := len(a.schema.Fields)
	return &listEditor{entries: entries{applier: a, width: width, read: make([]value.Value, width)}}
}

func (e *listEditor) load(t *target) {
	e.entries.load(t)
	e.tombstones, e.ownsTombstones = t.tombstones, false
	// Many are read from their part only once.
	e.dirty = t.change == nil && t.tombstones.len() > fewTombstones
}

// finish returns what the list has become.
func (e *listEditor) finish() *draft {
	e.draft = draft{live: e.len() > 0, tombstones: e.tombstones}
	if e.draft.live {
		e.draft.list = &e.entries
	}
	return &e.draft
}

func (e *listEditor) apply(batch []table.Update, i int) {
	u := &batch[i]
	e.expiry = e.schema.ExpiryAtMicros(u.Time)
	switch {
	case u.Op == table.Delete && e.isRepeat(u):
	case u.Op == table.Replace:
		e.replace(u)
	case u.Op == table.Delete && u.Value == "":
		e.deleteList(u)
	case u.Op == table.Delete:
		e.deleteEntry(u)
	case e.counting != nil:
		e.addEvent(u)
	case u.Adding != nil:
		e.addUp(u)
	case !e.set(u):
		e.notFound = append(e.notFound, i)
	}
}

func (e *listEditor) expired(fields []value.Value) bool {
	return e.expiry.Field >= 0 && e.expiry.Passed(fields[e.expiry.Field])
}

// findLive removes the entry if it has expired.
func (e *listEditor) findLive(id string) (entry, bool) {
	e.countUpdate()
	found, ok := e.find(id)
	if ok && e.expired(found.fields) {
		e.remove(found)
		return entry{}, false
	}
	return found, ok
}

// set reports false for a patch of no entry.
func (e *listEditor) set(u *table.Update) bool {
	old, exists := e.findLive(u.Value)
	if !exists && u.Op == table.Patch && !u.Captured {
		return false
	}
	version := e.schema.VersionOf(u.Fields)
	if exists && version < e.schema.VersionOf(old.fields) {
		e.noteOutranked(u)
		return true
	}
	if e.tombstones.cover(u.Value, version) {
		if !u.Inserted {
			e.noteOutranked(u)
			return true
		}
		e.setTombstone(u.Value, version-1)
	}
	score, fields := u.Score, e.blankFields()
	if exists {
		copy(fields, old.fields)
		if u.Op == table.Patch && !u.ScoreGiven {
			score = old.score
		}
		e.remove(old)
	}
	setFields(e.schema, fields, u)
	if e.passes(u, u.Value, score, fields) {
		e.insert(u.Value, score, fields, &e.expiry)
		return exists || u.Op != table.Patch
	}
	if version != part.NoVersion { // lower versions still lose to it
		e.addTombstone(u.Value, version-1)
	}
	return true
}

func (e *listEditor) passes(u *table.Update, id string, score float64, fields []value.Value) bool {
	return e.where == nil || e.where(&table.Row{Key: u.Key, Value: id, Score: score, Fields: fields}, u.Time)
}

func (e *listEditor) replace(u *table.Update) {
	e.dirty = e.dirty || e.len() > 0
	e.empty()
	order, keep := rankEntries(u.Entries), cmp.Or(e.schema.Keep, math.MaxInt)
	e.grow(min(len(order), keep))
	for _, at := range order {
		if e.len() == keep {
			return
		}
		id, score := u.Entries.Value(int(at)), u.Entries.Score(int(at))
		record := e.readRecord(u.Entries.Fields(int(at)))
		if !e.expired(e.read) && e.passes(u, id, score, e.read) {
			e.add(e.dictionary.Add(id), score, e.sourceOf(record))
			e.dirty = true
		}
	}
}

// rankEntries returns the indexes of some entries, best first. Of a repeated value the last one stays.
func rankEntries(entries *table.Entries) []int32 {
	order := make([]int32, entries.Len())
	for i := range order {
		order[i] = int32(i)
	}
	byValue := func(a, b int32) int { return ids.Compare(entries.Value(int(a)), entries.Value(int(b))) }
	slices.SortFunc(order, func(a, b int32) int { return cmp.Or(byValue(a, b), cmp.Compare(b, a)) })
	order = slices.CompactFunc(order, func(a, b int32) bool { return byValue(a, b) == 0 })
	slices.SortFunc(order, func(a, b int32) int {
		if byScore := cmp.Compare(entries.Score(int(b)), entries.Score(int(a))); byScore != 0 {
			return byScore
		}
		return byValue(a, b)
	})
	return order
}

// readRecord leaves an entry's fields in e.read, and returns them as the table holds them.
func (e *listEditor) readRecord(record *value.Record) *value.Record {
	clear(e.read)
	same := true
	record.Each(nil, e.width, func(i int, v value.Value) {
		e.read[i] = asStored(e.schema.Fields[i].Type, v)
		same = same && e.read[i].Type() == v.Type()
	})
	if same {
		return record
	}
	return e.records.Pack(e.read)
}

func (e *listEditor) deleteEntry(u *table.Update) {
	version, given := e.schema.GivenVersion(u.Fields)
	if old, exists := e.findLive(u.Value); exists {
		current := e.schema.VersionOf(old.fields)
		if given && version < current {
			e.noteOutranked(u)
			return
		}
		version = max(version, current)
		if !given && u.Captured && version != part.NoVersion {
			version--
		}
		e.remove(old)
	} else if !given {
		return
	}
	e.addTombstone(u.Value, version)
}

// deleteList removes the entries that are no newer than the delete. With no version it takes the newest one's.
func (e *listEditor) deleteList(u *table.Update) {
	if e.schema.VersionField < 0 {
		e.dirty = e.dirty || e.len() > 0
		e.empty()
		return
	}
	if e.expiry.Field >= 0 {
		e.removeExpired(&e.expiry)
	}
	version, given := e.schema.GivenVersion(u.Fields)
	if !given && e.len() == 0 {
		return
	}
	e.removeIf(e.schema.VersionField, func(v value.Value) bool {
		current := int64(part.NoVersion)
		if !v.IsNull() {
			current = v.Int()
		}
		if !given {
			version = max(version, current)
		}
		return current <= version
	})
	e.addTombstone("", version)
}

func (e *listEditor) addTombstone(id string, version int64) {
	if e.schema.VersionField >= 0 && !e.tombstones.cover(id, version) {
		e.setTombstone(id, version)
	}
}

func (e *listEditor) setTombstone(id string, version int64) {
	if !e.ownsTombstones {
		e.tombstones, e.ownsTombstones = e.tombstones.editable(), true
	}
	e.tombstones.add(strings.Clone(id), version)
	e.dirty = true
}
