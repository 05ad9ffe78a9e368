package index

import (
	"slices"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
)

// ownEntry is the least source of an entry that is not a part's.
const ownEntry = 1 << 31

// list is a key's entries, best first, gathered from its part and its change for an update or a reader.
type list struct {
	part   *heldPart
	values []ids.Handle // a disk table leaves those of the part's entries unset
	scores []float64

	// Where each entry's fields lie: at that entry of the part, or from ownEntry+1 on in fields. ownEntry has none.
	sources []uint32
	fields  []*value.Record
}

// newList has room for so many entries.
func newList(a *arena.Arena, room int) list {
	return list{
		values: arena.Dirty[ids.Handle](a, room)[:0], scores: arena.Dirty[float64](a, room)[:0],
		sources: arena.Dirty[uint32](a, room)[:0],
	}
}

func (l *list) grow(n int) {
	l.values, l.scores, l.sources = slices.Grow(l.values, n), slices.Grow(l.scores, n), slices.Grow(l.sources, n)
}

func (l *list) truncate(n int) {
	l.values, l.scores, l.sources = l.values[:n], l.scores[:n], l.sources[:n]
}

// sourceOf returns the source of an entry that has these fields, which may be nil.
func (l *list) sourceOf(fields *value.Record) uint32 {
	if fields == nil {
		return ownEntry
	}
	if len(l.fields) == 0 || l.fields[len(l.fields)-1] != fields {
		l.fields = append(l.fields, fields)
	}
	return ownEntry + uint32(len(l.fields))
}

func (l *list) add(h ids.Handle, score float64, source uint32) {
	l.values, l.scores, l.sources = append(l.values, h), append(l.scores, score), append(l.sources, source)
}

func (l *list) insert(at int, h ids.Handle, score float64, fields *value.Record) {
	l.values = slices.Insert(l.values, at, h)
	l.scores = slices.Insert(l.scores, at, score)
	l.sources = slices.Insert(l.sources, at, l.sourceOf(fields))
}

func (l *list) delete(i int) {
	l.values = slices.Delete(l.values, i, i+1)
	l.scores = slices.Delete(l.scores, i, i+1)
	l.sources = slices.Delete(l.sources, i, i+1)
}

// removeIf removes the entries that have an unwanted value in a field.
func (l *list) removeIf(field int, unwanted func(value.Value) bool) {
	kept := 0
	for i := range l.values {
		if !unwanted(l.field(nil, i, field)) {
			l.values[kept], l.scores[kept], l.sources[kept] = l.values[i], l.scores[i], l.sources[i]
			kept++
		}
	}
	l.truncate(kept)
}

func (l *list) clone() list {
	return list{l.part, slices.Clone(l.values), slices.Clone(l.scores), slices.Clone(l.sources), slices.Clone(l.fields)}
}

func (l *list) record(i int) *value.Record {
	if l.sources[i] <= ownEntry {
		return nil
	}
	return l.fields[l.sources[i]-ownEntry-1]
}

func (l *list) field(a *arena.Arena, i, field int) value.Value {
	if source := l.sources[i]; source < ownEntry {
		return l.part.Columns[field].At(a, source)
	}
	v, _ := l.record(i).Get(a, field)
	return v
}

func (l *list) readFields(a *arena.Arena, i int, out []value.Value) {
	if source := l.sources[i]; source < ownEntry {
		l.part.ReadFields(a, source, out)
	} else {
		l.record(i).Read(a, out)
	}
}

// lacksHandle reports whether an entry's id is only in the part.
func (b *base) lacksHandle(l *list, i int) bool { return b.disk && l.sources[i] < ownEntry }

func (b *base) entryID(known *ids.Snapshot, l *list, i int) string {
	if b.lacksHandle(l, i) {
		return l.part.Lists().Values.At(l.sources[i])
	}
	return known.ID(l.values[i])
}

// loadList gives an empty list the first entries of a key, up to so many.
func (b *base) loadList(l *list, r row, most int) {
	l.part = r.stored()
	switch {
	case r.part != nil:
		from, to := r.part.Lists().Starts.Span(r.number)
		b.loadRun(l, r.number, uint32(from), min(most, int(to-from)))
	case r.change.box().long != nil:
		r.change.box().long.load(l, most)
	case r.exists():
		var flat flatList
		r.change.readList(&flat)
		own := 0
		loadOwn := func(end int) {
			for ; own < end && len(l.values) < most; own++ {
				l.add(flat.values[own], flat.score(own), l.sourceOf(flat.record(own)))
			}
		}
		for i := 0; i < len(flat.runs) && len(l.values) < most; i++ {
			loadOwn(int(flat.runs[i].after))
			b.loadRun(l, r.number, flat.runs[i].from, min(most-len(l.values), int(flat.runs[i].count)))
		}
		loadOwn(len(flat.values))
	}
}

// loadRun appends some entries of a row of the list's part.
func (b *base) loadRun(l *list, row, from uint32, n int) {
	start := len(l.values)
	l.grow(n)
	l.truncate(start + n)
	stored := l.part.Lists()
	var scores []float32
	if b.disk {
		clear(l.values[start:])
	} else {
		first, end := stored.Starts.Span(row)
		values, all := b.lists[l.part.index].at(first, end)
		copy(l.values[start:], values[from-uint32(first):])
		if all != nil {
			scores = all[from-uint32(first):][:n]
		}
	}
	if scores == nil {
		stored.Scores.Read(from, l.scores[start:])
	}
	for i, score := range scores {
		l.scores[start+i] = float64(score)
	}
	for i := range l.sources[start:] {
		l.sources[start+i] = from + uint32(i)
	}
}
