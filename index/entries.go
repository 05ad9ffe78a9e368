package index

import (
	"math"
	"slices"
	"sort"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
)

// entries holds one list at a time, in rank order, while a batch changes it: in arrays, or else in long.
type entries struct {
	*applier
	width  int // fields to an entry
	values []ids.Handle
	scores []float64
	fields []value.Value

	long    *longList
	updates int           // that the arrays have had since they were long
	read    []value.Value // the fields of the last entry that was read from long
	dirty   bool
}

// entry is one that was found. It is valid until the list changes, or another is found.
type entry struct {
	score  float64
	fields []value.Value
	index  int
	long   longEntry
}

func (e *entries) len() int {
	if e.long != nil {
		return e.long.ranked.Len()
	}
	return len(e.values)
}

func (e *entries) load(t *target) {
	e.empty()
	e.dirty = false
	switch {
	case t.part != nil:
		from, to := t.part.Lists().Starts.Span(t.number)
		e.loadPart(t.part, uint32(from), int(to-from))
	case !t.exists():
	case t.change.list.long != nil:
		e.long = t.change.list.long.editable()
	default:
		l := t.change.list
		e.updates = l.updates
		e.values = append(e.values, l.values...)
		e.scores = append(e.scores, l.wide...)
		for _, score := range l.narrow {
			e.scores = append(e.scores, float64(score))
		}
		e.fields = l.appendFields(e.fields, e.width)
	}
}

func (e *entries) loadPart(p *heldPart, from uint32, n int) {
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

// seal returns the change that holds the list.
func (e *entries) seal() *change {
	if e.len() == 0 {
		return new(change)
	}
	both := &struct { // in one allocation, as in newRow
		change
		list
	}{change{live: true}, list{long: e.long, updates: e.updates}}
	c, l := &both.change, &both.list
	c.list = l
	if e.long != nil {
		return c
	}
	layout, size := e.plan(e.fields, e.width)
	l.values = slices.Clone(e.values)
	l.layout, l.fields = layout, make([]value.Value, size)
	layout.pack(l.fields, e.fields, e.width)
	if slices.ContainsFunc(e.scores, func(score float64) bool { return float64(float32(score)) != score }) {
		l.wide = slices.Clone(e.scores)
		return c
	}
	l.narrow = make([]float32, len(e.scores))
	for i, score := range e.scores {
		l.narrow[i] = float32(score)
	}
	return c
}

// countUpdate moves a list that is long and busy into trees.
func (e *entries) countUpdate() {
	if len(e.values) <= longEntries {
		return
	}
	e.updates++
	e.dirty = true // so that the count lasts
	if e.updates < longAfterUpdates {
		return
	}
	long, known := newLongList(), e.dictionary.Snapshot()
	for i, h := range e.values {
		long.add(e.newLongEntry(known.ID(h), h, e.scores[i], e.fieldsOf(i)))
	}
	e.empty()
	e.long = long
}

func (e *entries) newLongEntry(id string, h ids.Handle, score float64, fields []value.Value) longEntry {
	made := longEntry{score: score, id: id, handle: h}
	if e.width > 0 {
		made.fields = e.newWholeRow(fields)
	}
	return made
}

func (e *entries) fieldsOf(i int) []value.Value { return e.fields[i*e.width:][:e.width] }

func (e *entries) empty() {
	e.truncate(0)
	e.long, e.updates = nil, 0
}

func (e *entries) truncate(n int) {
	e.values = e.values[:n]
	e.scores = e.scores[:n]
	e.fields = e.fields[:n*e.width]
}

func (e *entries) find(id string) (entry, bool) {
	known := e.dictionary.Snapshot()
	h, ok := known.Find(id)
	if !ok {
		return entry{}, false
	}
	if e.long != nil {
		found, ok := e.long.find(h, id)
		if !ok {
			return entry{}, false
		}
		return entry{score: found.score, fields: found.readFields(e.read), long: found}, true
	}
	i := slices.Index(e.values, h)
	if i < 0 {
		return entry{}, false
	}
	return entry{score: e.scores[i], fields: e.fieldsOf(i), index: i}, true
}

func (e *entries) remove(found entry) {
	e.dirty = true
	if e.long != nil {
		e.long.remove(found.long)
		return
	}
	i := found.index
	e.values = slices.Delete(e.values, i, i+1)
	e.scores = slices.Delete(e.scores, i, i+1)
	e.fields = slices.Delete(e.fields, i*e.width, (i+1)*e.width)
}

// removeIf removes the entries whose fields are unwanted.
func (e *entries) removeIf(unwanted func([]value.Value) bool) {
	before := e.len()
	if e.long != nil {
		for _, found := range e.long.ranked.Items() {
			if unwanted(found.readFields(e.read)) {
				e.long.remove(found)
			}
		}
	} else {
		kept := 0
		for i := range e.values {
			if !unwanted(e.fieldsOf(i)) {
				e.values[kept], e.scores[kept] = e.values[i], e.scores[i]
				copy(e.fieldsOf(kept), e.fieldsOf(i))
				kept++
			}
		}
		e.truncate(kept)
	}
	e.dirty = e.dirty || e.len() < before
}

func (e *entries) removeExpired(expiry *part.Expiry) {
	if e.long != nil && !expiry.Passed(value.OfTime(e.long.oldest)) {
		return
	}
	oldest := int64(math.MaxInt64)
	e.removeIf(func(fields []value.Value) bool {
		at := fields[expiry.Field]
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
		return e.scores[i] < score || e.scores[i] == score && ids.Compare(known.ID(e.values[i]), id) > 0
	})
	if keep > 0 && at >= keep {
		return
	}
	e.values = slices.Insert(e.values, at, e.dictionary.Add(id))
	e.scores = slices.Insert(e.scores, at, score)
	e.fields = slices.Insert(e.fields, at*e.width, fields...)
	e.dirty = true
	if keep > 0 {
		e.truncate(min(len(e.values), keep))
	}
}

func (e *entries) insertLong(id string, score float64, fields []value.Value, expiry *part.Expiry) {
	if keep := e.schema.Keep; keep > 0 && e.len() >= keep {
		last, _ := e.long.ranked.Max()
		if e.long.ranked.Less(last, longEntry{score: score, id: id}) {
			return
		}
		e.long.remove(last)
	}
	h := e.dictionary.Add(id)
	known := e.dictionary.Snapshot()
	e.long.add(e.newLongEntry(known.ID(h), h, score, fields))
	e.dirty = true
	if expiry.Field >= 0 && !fields[expiry.Field].IsNull() {
		e.long.oldest = min(e.long.oldest, fields[expiry.Field].Int())
	}
}
