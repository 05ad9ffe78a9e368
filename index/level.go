package index

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/trawl/trawl/index/internal/trie"
	"github.com/trawl/trawl/internal/base/ids"
)

// sortedEntries is some entries of a long list, best first. They never change, so snapshots share them.
type sortedEntries struct {
	list
	newest ids.Handle // the greatest of the values
	bytes  int

	// An open-addressed table of each value's index + 1. It waits for the first search, as most are merged away sooner.
	hashing sync.Once
	byValue []uint32
}

// level is what a snapshot still has of some sortedEntries.
type level struct {
	*sortedEntries
	removed  trie.Editor[uint64] // words of a bitset
	from, to int                 // no entry is left outside these, and the ones at both ends are
	left     int
}

// newLevel takes over a list that is not empty, and has every handle.
func newLevel(l list) level {
	const entryBytes = 16 + 6 // in the arrays, and in byValue
	s := &sortedEntries{list: l, newest: slices.Max(l.values), bytes: entryBytes * len(l.values)}
	for _, fields := range l.fields {
		s.bytes += 8 + 8*len(fields.Words())
	}
	return level{sortedEntries: s, removed: trie.Map[uint64]{}.Edit(), to: len(l.values), left: len(l.values)}
}

// probe returns the place in byValue that has a value, or else would get it.
func (s *sortedEntries) probe(h ids.Handle) *uint32 {
	at, _ := bits.Mul64(uint64(h)*0x9e3779b97f4a7c15, uint64(len(s.byValue)))
	for s.byValue[at] != 0 && s.values[s.byValue[at]-1] != h {
		if at++; int(at) == len(s.byValue) {
			at = 0
		}
	}
	return &s.byValue[at]
}

func (s *sortedEntries) hash() {
	s.byValue = make([]uint32, len(s.values)*3/2+1)
	for i, h := range s.values {
		*s.probe(h) = uint32(i + 1)
	}
}

func (l *level) find(h ids.Handle) (int, bool) {
	if h > l.newest {
		return 0, false
	}
	l.hashing.Do(l.hash)
	i := int(*l.probe(h)) - 1
	return i, i >= 0 && l.has(i)
}

func (l *level) removedWord(i int) uint64 {
	if word := l.removed.Get(uint32(i / 64)); word != nil {
		return *word
	}
	return 0
}

func (l *level) has(i int) bool { return l.removedWord(i)>>(i%64)&1 == 0 }

func (l *level) remove(i int) {
	l.removed.Set(uint32(i/64), new(l.removedWord(i)|1<<(i%64)))
	l.left--
	for l.from < l.to && !l.has(l.from) {
		l.from++
	}
	for l.from < l.to && !l.has(l.to-1) {
		l.to--
	}
}

// span returns the next entries that are left, one after another, from i on. There are none if from is not below to.
func (l *level) span(i int) (from, to int) {
	if l.left == l.to-l.from {
		return i, l.to
	}
	for ; i < l.to; i += 64 - i%64 {
		if left := ^l.removedWord(i) >> (i % 64); left != 0 {
			skipped := bits.TrailingZeros64(left)
			return i + skipped, min(l.to, i+skipped+bits.TrailingZeros64(^(left>>skipped)))
		}
	}
	return l.to, l.to
}
