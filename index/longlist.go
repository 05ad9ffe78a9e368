package index

import (
	"math"
	"unsafe"

	"github.com/tidwall/btree"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
)

// A list lies in arrays, which are the fastest to read but which each update copies. One that has more than
// longEntries moves into trees when it has had longAfterUpdates, since moving costs as much as several copies.
const longEntries, longAfterUpdates = 1024, 8

func newTree[T any](less func(a, b T) bool) *btree.BTreeG[T] {
	return btree.NewBTreeGOptions(less, btree.Options{Degree: 16, NoLocks: true})
}

// copyTree returns a tree that shares the nodes of another, and copies those that it changes.
func copyTree[T any](tree *btree.BTreeG[T]) *btree.BTreeG[T] {
	own := *tree // Copy writes to its receiver, which readers have
	return own.Copy()
}

// longEntry is an entry of a longList.
type longEntry struct {
	score  float64
	id     string
	handle ids.Handle
	fields *change // nil if the table has none
}

func (e longEntry) size() int {
	size := 2 * int(unsafe.Sizeof(e)+unsafe.Sizeof(scoreOf{})) // a node may be half empty
	if e.fields != nil {
		size += int(e.fields.size())
	}
	return size
}

// readFields fills fields.
func (e longEntry) readFields(fields []value.Value) []value.Value {
	for i := range fields {
		fields[i] = e.fields.field(nil, i)
	}
	return fields
}

type scoreOf struct {
	handle ids.Handle
	score  float64
}

// longList is a list in copy-on-write B-trees, in which an update costs the logarithm of its length.
type longList struct {
	ranked   *btree.BTreeG[longEntry]
	byHandle *btree.BTreeG[scoreOf]
	bytes    int
	oldest   int64 // no entry has an earlier time in the field of the ttl
}

func newLongList() *longList {
	return &longList{
		ranked: newTree(func(a, b longEntry) bool {
			return a.score > b.score || a.score == b.score && ids.Compare(a.id, b.id) < 0
		}),
		byHandle: newTree(func(a, b scoreOf) bool { return a.handle < b.handle }),
		oldest:   math.MinInt64,
	}
}

// editable returns a copy that may be changed.
func (l *longList) editable() *longList {
	return &longList{copyTree(l.ranked), copyTree(l.byHandle), l.bytes, l.oldest}
}

func (l *longList) find(h ids.Handle, id string) (longEntry, bool) {
	found, ok := l.byHandle.Get(scoreOf{handle: h})
	if !ok {
		return longEntry{}, false
	}
	return l.ranked.Get(longEntry{score: found.score, id: id})
}

func (l *longList) add(e longEntry) {
	l.ranked.Set(e)
	l.byHandle.Set(scoreOf{e.handle, e.score})
	l.bytes += e.size()
}

func (l *longList) remove(e longEntry) {
	l.ranked.Delete(e)
	l.byHandle.Delete(scoreOf{handle: e.handle})
	l.bytes -= e.size()
}

// rewarmed returns the list under the handles of another dictionary.
func (l *longList) rewarmed(d *ids.Dictionary) *longList {
	next := newLongList()
	for e := range l.ranked.Scan {
		e.handle = d.Add(e.id)
		known := d.Snapshot()
		e.id = known.ID(e.handle)
		next.add(e)
	}
	return next
}
