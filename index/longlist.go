package index

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"unsafe"

	"github.com/tidwall/btree"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
)

// A list is flat, which is the fastest to read, but each update goes through all of it. One that has more than
// longEntries moves into trees when it has had longAfterUpdates, since moving costs as much as many of those.
var longEntries, longAfterUpdates = 1024, 16

// New entries wait in a small tree until they are so many, and one for every recentShare of the list. They then enter
// the large tree in order, which copies each of its nodes once, where a batch alone would copy one for each entry.
var leastRecent = 1024

const recentShare = 16

func newTree[T any](less func(a, b T) bool) *btree.BTreeG[T] {
	return btree.NewBTreeGOptions(less, btree.Options{Degree: 16, NoLocks: true})
}

// copyTree returns a tree that shares the nodes of another, and copies those that it changes.
func copyTree[T any](tree *btree.BTreeG[T]) *btree.BTreeG[T] {
	own := *tree // Copy writes to its receiver, which readers have
	return own.Copy()
}

// piece is one entry of a longList, or a run of those that it started with. A run ranks as its first entry.
type piece struct {
	score  float64
	fields *value.Record
	at     uint32 // the entry's handle, or where the run starts
	count  uint32 // of a run; 0 for an entry
}

func (p piece) size() int {
	return 2*int(unsafe.Sizeof(p)+unsafe.Sizeof(scoreOf{})) + 8*len(p.fields.Words()) // a node may be half empty
}

// scoreOf has its score in halves, which spares the padding.
type scoreOf struct {
	handle    ids.Handle
	high, low uint32
}

// longList is a list in copy-on-write B-trees, in which an update costs the logarithm of its length.
type longList struct {
	first        *list    // what it started with, which never changes, and has every handle
	firstByValue []uint32 // the indexes of that, by handle

	less     func(a, b piece) bool
	ranked   *btree.BTreeG[piece]
	recent   *btree.BTreeG[piece]   // the entries that have yet to enter ranked
	byHandle *btree.BTreeG[scoreOf] // the pieces that are entries

	entries, bytes int
	oldest         int64 // no entry has an earlier time in the field of the ttl
}

// newLongList takes over a list that is not empty.
func newLongList(first *list, d *ids.Dictionary) *longList {
	less := func(a, b piece) bool {
		if a.score != b.score {
			return a.score > b.score
		}
		known := d.Snapshot()
		return ids.Compare(known.ID(first.handleOf(a)), known.ID(first.handleOf(b))) < 0
	}
	l := &longList{
		first: first, firstByValue: make([]uint32, len(first.values)), entries: len(first.values), oldest: math.MinInt64,
		less: less, ranked: newTree(less), recent: newTree(less),
		byHandle: newTree(func(a, b scoreOf) bool { return a.handle < b.handle }),
	}
	for i := range l.firstByValue {
		l.firstByValue[i] = uint32(i)
	}
	slices.SortFunc(l.firstByValue, func(a, b uint32) int { return cmp.Compare(first.values[a], first.values[b]) })
	l.setRun(0, uint32(l.entries))
	l.bytes = 20 * l.entries
	for _, fields := range first.fields {
		l.bytes += 8 + 8*len(fields.Words())
	}
	return l
}

func (l *list) handleOf(p piece) ids.Handle {
	if p.count > 0 {
		return l.values[p.at]
	}
	return ids.Handle(p.at)
}

// editable returns a copy that may be changed.
func (l *longList) editable() *longList {
	own := *l
	own.ranked, own.recent, own.byHandle = copyTree(l.ranked), copyTree(l.recent), copyTree(l.byHandle)
	return &own
}

// firstAt returns a run of one.
func (l *longList) firstAt(i uint32) piece { return piece{score: l.first.scores[i], at: i, count: 1} }

func (l *longList) setRun(from, to uint32) {
	if from < to {
		l.ranked.Set(piece{score: l.first.scores[from], at: from, count: to - from})
	}
}

// runAround returns the piece that ranks as p or next before it, if that is a run.
func (l *longList) runAround(p piece) (found piece) {
	l.ranked.Descend(p, func(before piece) bool {
		found = before
		return false
	})
	return found
}

// find returns an entry, or a run of one.
func (l *longList) find(h ids.Handle) (piece, bool) {
	if found, ok := l.byHandle.Get(scoreOf{handle: h}); ok {
		wanted := piece{score: math.Float64frombits(uint64(found.high)<<32 | uint64(found.low)), at: uint32(h)}
		if p, ok := l.recent.Get(wanted); ok {
			return p, true
		}
		return l.ranked.Get(wanted)
	}
	i, ok := slices.BinarySearchFunc(l.firstByValue, h, func(at uint32, h ids.Handle) int {
		return cmp.Compare(l.first.values[at], h)
	})
	if !ok {
		return piece{}, false
	}
	p := l.firstAt(l.firstByValue[i])
	around := l.runAround(p)
	return p, p.at-around.at < around.count
}

// last is find for the last entry.
func (l *longList) last() piece {
	p, has := l.ranked.Max()
	if p.count > 0 {
		p = l.firstAt(p.at + p.count - 1)
	}
	if recent, ok := l.recent.Max(); ok && (!has || l.less(p, recent)) {
		return recent
	}
	return p
}

// each is find for every entry.
func (l *longList) each(yield func(piece) bool) {
	recent := l.recent.Iter()
	more := recent.First()
	for p := range l.eachRanked {
		for ; more && l.less(recent.Item(), p); more = recent.Next() {
			if !yield(recent.Item()) {
				return
			}
		}
		if !yield(p) {
			return
		}
	}
	for more && yield(recent.Item()) {
		more = recent.Next()
	}
}

func (l *longList) eachRanked(yield func(piece) bool) {
	for p := range l.ranked.Scan {
		if p.count == 0 && !yield(p) {
			return
		}
		for i := range p.count {
			if !yield(l.firstAt(p.at + i)) {
				return
			}
		}
	}
}

func (l *longList) field(p piece, field int) value.Value {
	if p.count > 0 {
		return l.first.field(nil, int(p.at), field)
	}
	v, _ := p.fields.Get(nil, field)
	return v
}

// add takes an entry that the list does not have.
func (l *longList) add(p piece) {
	l.recent.Set(p)
	bits := math.Float64bits(p.score)
	l.byHandle.Set(scoreOf{ids.Handle(p.at), uint32(bits >> 32), uint32(bits)})
	l.entries++
	l.bytes += p.size()
	if l.recent.Len() >= max(leastRecent, l.entries/recentShare) {
		var near btree.PathHint
		for p := range l.recent.Scan {
			l.rank(p, &near)
		}
		l.recent = newTree(l.less)
	}
}

// rank puts an entry in ranked, and splits the run that it falls into.
func (l *longList) rank(p piece, near *btree.PathHint) {
	l.ranked.SetHint(p, near) // first, as copying a node waits for memory once, and searching it at each step
	var around piece
	l.ranked.DescendHint(p, func(before piece) bool {
		around = before
		return before == p
	}, near)
	if around.count > 0 {
		before := sort.Search(int(around.count), func(i int) bool { return l.less(p, l.firstAt(around.at+uint32(i))) })
		l.setRun(around.at, around.at+uint32(before))
		l.setRun(around.at+uint32(before), around.at+around.count)
	}
}

// remove takes what find gives.
func (l *longList) remove(p piece) {
	l.entries--
	if p.count == 0 {
		if _, was := l.recent.Delete(p); !was {
			l.ranked.Delete(p)
		}
		l.byHandle.Delete(scoreOf{handle: ids.Handle(p.at)})
		l.bytes -= p.size()
		return
	}
	around := l.runAround(p)
	l.ranked.Delete(around)
	l.setRun(around.at, p.at)
	l.setRun(p.at+1, around.at+around.count)
}

// load gives an empty list the first entries, up to so many.
func (l *longList) load(out *list, most int) {
	out.part = l.first.part
	out.grow(min(most, l.entries))
	for p := range l.each {
		switch {
		case len(out.values) == most:
			return
		case p.count == 0:
			out.add(ids.Handle(p.at), p.score, out.sourceOf(p.fields))
		case l.first.sources[p.at] < ownEntry:
			out.add(l.first.values[p.at], p.score, l.first.sources[p.at])
		default:
			out.add(l.first.values[p.at], p.score, out.sourceOf(l.first.record(int(p.at))))
		}
	}
}

// rewarmed returns the list under the handles of another base.
func (l *longList) rewarmed(b *base, translate func([]ids.Handle) []ids.Handle) *longList {
	all := newList(nil, l.entries)
	l.load(&all, l.entries)
	all.values = translate(all.values)
	return newLongList(&all, b.dictionary)
}
