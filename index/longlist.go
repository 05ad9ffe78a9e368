package index

import (
	"math"
	"slices"
	"sort"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
)

// A list is flat, which is the fastest to read, but each update goes through all of it. One that has more than
// longEntries becomes a longList when it has had longAfterUpdates, since that takes more memory.
var longEntries, longAfterUpdates = 1024, 16

// New entries become a level once they are mostRecent. Until then each batch copies them.
var mostRecent = 64

// longList is a log-structured merge tree in memory. An update costs the logarithm of the list's length, and reads and
// writes arrays in order, where a B-tree would miss the cache.
type longList struct {
	dictionary *ids.Dictionary
	levels     []level // oldest first. A level is merged with those after it once they are half its size
	recent     list

	entries int
	oldest  int64 // no entry has an earlier time in the field of the ttl
}

// position is where an entry of a longList lies, until the list changes. The level after the last is recent.
type position struct{ level, index int }

// newLongList takes over a list that is not empty, and has every handle.
func newLongList(first list, d *ids.Dictionary) *longList {
	return &longList{
		dictionary: d, levels: []level{newLevel(first)}, recent: list{part: first.part},
		entries: len(first.values), oldest: math.MinInt64,
	}
}

// editable returns a copy that may be changed.
func (l *longList) editable() *longList {
	own := *l
	own.levels, own.recent = slices.Clone(l.levels), l.recent.clone()
	for i := range own.levels {
		own.levels[i].removed = own.levels[i].removed.Edit()
	}
	return &own
}

// size estimates the memory that the list holds.
func (l *longList) size() int {
	size := 16 * len(l.recent.values)
	for _, fields := range l.recent.fields {
		size += 8 + 8*len(fields.Words())
	}
	for i := range l.levels {
		size += l.levels[i].bytes
	}
	return size
}

// listAt returns the arrays that a position's index is for.
func (l *longList) listAt(p position) *list {
	if p.level < len(l.levels) {
		return &l.levels[p.level].list
	}
	return &l.recent
}

// ranksAfter reports whether entry i of a list comes after one that has a score and a handle.
func (l *longList) ranksAfter(in *list, i int, score float64, h ids.Handle) bool {
	if in.scores[i] != score {
		return in.scores[i] < score
	}
	known := l.dictionary.Snapshot()
	return known.Compare(in.values[i], h) > 0
}

func (l *longList) find(h ids.Handle) (position, bool) {
	for i := range l.levels {
		if index, ok := l.levels[i].find(h); ok {
			return position{i, index}, true
		}
	}
	index := slices.Index(l.recent.values, h)
	return position{len(l.levels), index}, index >= 0
}

// last takes a list that is not empty.
func (l *longList) last() position {
	last := position{len(l.levels), len(l.recent.values) - 1}
	for i := range l.levels {
		in, level := l.listAt(last), &l.levels[i]
		if last.index < 0 || l.ranksAfter(&level.list, level.to-1, in.scores[last.index], in.values[last.index]) {
			last = position{i, level.to - 1}
		}
	}
	return last
}

// add takes an entry that the list does not have.
func (l *longList) add(h ids.Handle, score float64, fields *value.Record) {
	r := &l.recent
	r.insert(sort.Search(len(r.values), func(i int) bool { return l.ranksAfter(r, i, score, h) }), h, score, fields)
	l.entries++
	if max(len(r.values), len(r.fields)) < mostRecent {
		return
	}
	from, entries := len(l.levels), len(r.values)
	for from > 0 && l.levels[from-1].left <= 2*entries {
		from--
		entries += l.levels[from].left
	}
	merged := l.merged(l.levels[from:], r, entries)
	clear(l.levels[from:])
	l.levels = append(l.levels[:from], merged)
	r.truncate(0)
	r.fields = r.fields[:0]
}

func (l *longList) merged(levels []level, recent *list, entries int) level {
	all := newList(nil, entries)
	l.merge(&all, levels, recent, entries)
	return newLevel(all)
}

func (l *longList) remove(p position) {
	l.entries--
	if p.level == len(l.levels) {
		l.recent.delete(p.index)
		return
	}
	l.levels[p.level].remove(p.index)
	l.shrink(p.level)
}

// shrink rewrites a level that has lost half of its entries, and drops one that has none left.
func (l *longList) shrink(i int) {
	switch left := l.levels[i].left; {
	case left == 0:
		l.levels = slices.Delete(l.levels, i, i+1)
	case 2*left < len(l.levels[i].values):
		l.levels[i] = l.merged(l.levels[i:i+1], new(list), left)
	}
}

// removeIf removes the entries that have an unwanted value in a field.
func (l *longList) removeIf(field int, unwanted func(value.Value) bool) {
	l.recent.removeIf(field, unwanted)
	l.entries = len(l.recent.values)
	for i := len(l.levels) - 1; i >= 0; i-- {
		level := &l.levels[i]
		for at := level.from; at < level.to; at++ {
			if level.has(at) && unwanted(level.field(nil, at, field)) {
				level.remove(at)
			}
		}
		l.entries += level.left
		l.shrink(i)
	}
}

// load gives an empty list the first entries, up to so many.
func (l *longList) load(out *list, most int) { l.merge(out, l.levels, &l.recent, min(most, l.entries)) }

// cursor is the next entries of a level, or of the recent ones, that a merge has yet to take.
type cursor struct {
	*list
	level   *level
	at, end int
}

// merge gives an empty list the first n entries of some levels and recent ones, which have that many.
func (l *longList) merge(out *list, levels []level, recent *list, n int) {
	var room [16]cursor
	cursors := room[:0] // by their next entries, the best last
	// place moves the last cursor to where it belongs, or drops it at its end.
	place := func() {
		i := len(cursors) - 1
		c := cursors[i]
		if c.at == c.end && c.level != nil {
			c.at, c.end = c.level.span(c.at)
		}
		if c.at == c.end {
			cursors = cursors[:i]
			return
		}
		for ; i > 0 && !l.ranksAfter(cursors[i-1].list, cursors[i-1].at, c.scores[c.at], c.values[c.at]); i-- {
			cursors[i] = cursors[i-1]
		}
		cursors[i] = c
	}
	cursors = append(cursors, cursor{list: recent, end: len(recent.values)})
	place()
	for i := range levels {
		cursors = append(cursors, cursor{&levels[i].list, &levels[i], levels[i].from, levels[i].from})
		place()
	}

	out.part = l.recent.part
	out.grow(n)
	out.truncate(n)
	values, scores, sources := out.values[:n], out.scores[:n], out.sources[:n]
	for done := 0; done < n; place() {
		c, rival := &cursors[len(cursors)-1], math.Inf(-1)
		if len(cursors) > 1 {
			next := &cursors[len(cursors)-2]
			rival = next.scores[next.at]
		}
		for more := true; more; more = done < n && c.at < c.end && c.scores[c.at] > rival {
			values[done], scores[done], sources[done] = c.values[c.at], c.scores[c.at], c.sources[c.at]
			if sources[done] > ownEntry {
				sources[done] = out.sourceOf(c.record(c.at))
			}
			done++
			c.at++
		}
	}
}

// rewarmed returns the list under the handles of another base.
func (l *longList) rewarmed(b *base, translate func([]ids.Handle) []ids.Handle) *longList {
	all := newList(nil, l.entries)
	l.load(&all, l.entries)
	all.values = translate(all.values)
	return newLongList(all, b.dictionary)
}
