package index

import (
	"slices"
	"sort"
	"strings"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// listEditor holds one list at a time, in rank order, while updates change it.
type listEditor struct {
	*applier
	width      int // fields to an entry
	values     []ids.Handle
	scores     []float64
	fields     []value.Value
	tombstones part.Tombstones
	dirty      bool
}

func (e *listEditor) load(t *target) {
	e.truncate(0)
	e.tombstones, e.dirty = slices.Clone(t.tombstones), false
	if t.part != nil {
		from, to := t.part.Lists().Starts.Span(t.number)
		e.loadPart(t.part, uint32(from), int(to-from))
	} else if t.exists() {
		l := t.change.list
		e.values = append(e.values, l.values...)
		e.scores = append(e.scores, l.wide...)
		e.fields = append(e.fields, l.fields...)
		for _, score := range l.narrow {
			e.scores = append(e.scores, float64(score))
		}
	}
}

func (e *listEditor) loadPart(p *heldPart, from uint32, n int) {
	e.scores = slices.Grow(e.scores, n)[:n]
	e.fields = slices.Grow(e.fields, n*e.width)[:n*e.width]
	p.Lists().Scores.Read(from, e.scores)
	for i := 0; i < n && e.width > 0; i++ {
		p.ReadFields(nil, from+uint32(i), e.fieldsOf(i))
	}
	if !e.disk {
		e.values = append(e.values, e.valueHandles[p.index][from:][:n]...)
		return
	}
	for i := range uint32(n) {
		e.values = append(e.values, e.dictionary.Add(p.Lists().Values.At(from+i)))
	}
}

func (e *listEditor) seal() *change {
	if len(e.values) == 0 {
		return &change{tombstones: e.tombstones}
	}
	both := &struct { // in one allocation, as in newRow
		change
		list
	}{change{live: true, tombstones: e.tombstones}, list{values: slices.Clone(e.values), fields: slices.Clone(e.fields)}}
	c := &both.change
	c.list = &both.list
	if slices.ContainsFunc(e.scores, func(score float64) bool { return float64(float32(score)) != score }) {
		c.list.wide = slices.Clone(e.scores)
		return c
	}
	c.list.narrow = make([]float32, len(e.scores))
	for i, score := range e.scores {
		c.list.narrow[i] = float32(score)
	}
	return c
}

func (e *listEditor) fieldsOf(i int) []value.Value { return e.fields[i*e.width:][:e.width] }

func (e *listEditor) truncate(n int) {
	e.values = e.values[:n]
	e.scores = e.scores[:n]
	e.fields = e.fields[:n*e.width]
}

// indexOf returns where a value is in the list, or -1.
func (e *listEditor) indexOf(id string) int {
	known := e.dictionary.Snapshot()
	if h, ok := known.Find(id); ok {
		return slices.Index(e.values, h)
	}
	return -1
}

func (e *listEditor) remove(i int) {
	e.values = slices.Delete(e.values, i, i+1)
	e.scores = slices.Delete(e.scores, i, i+1)
	e.fields = slices.Delete(e.fields, i*e.width, (i+1)*e.width)
	e.dirty = true
}

// insert adds an entry that is not in the list, and then applies keep.
func (e *listEditor) insert(id string, score float64, fields []value.Value) {
	known := e.dictionary.Snapshot()
	at := sort.Search(len(e.values), func(i int) bool {
		return e.scores[i] < score || e.scores[i] == score && ids.Compare(known.ID(e.values[i]), id) > 0
	})
	if e.schema.Keep > 0 && at >= e.schema.Keep {
		return
	}
	e.values = slices.Insert(e.values, at, e.dictionary.Add(id))
	e.scores = slices.Insert(e.scores, at, score)
	e.fields = slices.Insert(e.fields, at*e.width, fields...)
	e.dirty = true
	if e.schema.Keep > 0 {
		e.truncate(min(len(e.values), e.schema.Keep))
	}
}

func (e *listEditor) apply(batch []table.Update, i int) {
	switch u := &batch[i]; {
	case u.Op == table.Patch && e.indexOf(u.Value) < 0:
		e.notFound = append(e.notFound, i)
	case u.Op == table.Replace:
		e.replace(u.Entries)
	case u.Op == table.Delete && u.Value == "":
		e.deleteList(u)
	case u.Op == table.Delete:
		e.deleteEntry(u)
	default:
		e.set(u)
	}
}

func (e *listEditor) set(u *table.Update) {
	at, version := e.indexOf(u.Value), e.schema.VersionOf(u.Fields)
	stale := at >= 0 && version < e.schema.VersionOf(e.fieldsOf(at))
	if at < 0 && u.Op == table.Patch || stale || e.tombstones.Cover(u.Value, version) {
		return
	}
	score, fields := u.Score, make([]value.Value, e.width)
	if at >= 0 {
		copy(fields, e.fieldsOf(at))
		if u.Op == table.Patch && !u.ScoreGiven {
			score = e.scores[at]
		}
		e.remove(at)
	}
	setFields(e.schema, fields, u)
	e.insert(u.Value, score, fields)
}

func (e *listEditor) replace(entries []table.Row) {
	e.dirty = e.dirty || len(e.values) > 0
	e.truncate(0)
	entries = slices.Clone(entries)
	slices.Reverse(entries) // so that the last of a repeated value is the one that stays
	slices.SortStableFunc(entries, func(a, b table.Row) int { return strings.Compare(a.Value, b.Value) })
	entries = slices.CompactFunc(entries, func(a, b table.Row) bool { return a.Value == b.Value })
	slices.SortFunc(entries, part.ByScore)
	fields := make([]value.Value, e.width)
	for _, entry := range entries {
		setFields(e.schema, fields, &table.Update{Row: entry})
		e.insert(entry.Value, entry.Score, fields)
	}
}

func (e *listEditor) deleteEntry(u *table.Update) {
	version, given := e.schema.GivenVersion(u.Fields)
	if at := e.indexOf(u.Value); at >= 0 {
		current := e.schema.VersionOf(e.fieldsOf(at))
		if given && version < current {
			return
		}
		version = max(version, current)
		e.remove(at)
	} else if !given {
		return
	}
	e.addTombstone(strings.Clone(u.Value), version)
}

// deleteList removes the entries that are no newer than the delete. With no version it takes the newest one's.
func (e *listEditor) deleteList(u *table.Update) {
	version, given := e.schema.GivenVersion(u.Fields)
	if !given && len(e.values) == 0 {
		return
	}
	kept := 0
	for i := range e.values {
		if current := e.schema.VersionOf(e.fieldsOf(i)); !given {
			version = max(version, current)
		} else if current > version {
			e.values[kept], e.scores[kept] = e.values[i], e.scores[i]
			copy(e.fieldsOf(kept), e.fieldsOf(i))
			kept++
		}
	}
	e.dirty = e.dirty || kept < len(e.values)
	e.truncate(kept)
	e.addTombstone("", version)
}

func (e *listEditor) addTombstone(id string, version int64) {
	if e.schema.VersionField >= 0 && !e.tombstones.Cover(id, version) {
		e.tombstones, e.dirty = e.tombstones.With(id, version), true
	}
}
