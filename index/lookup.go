package index

import (
	"iter"
	"math"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/table"
)

// Tombstone is the version at which a key, or one value of its list, was deleted.
type Tombstone = part.KeyedTombstone

// Lookup returns a key's row or entries, which are valid while the snapshot is held. It is too slow for requests.
func (s *Snapshot) Lookup(key string) []table.Row {
	it := newIterator(s)
	it.atOnce = math.MaxInt
	return it.read(keyed{key, it.find(&it.known, key)})
}

// Keys yields every key that has a row or a list, and some that have lost theirs.
func (s *Snapshot) Keys() iter.Seq[string] {
	return func(yield func(string) bool) {
		known := s.dictionary.Snapshot()
		for slot := range uint32(s.slotCount()) {
			if r := s.rowAt(slot); r.part != nil && int(r.number) >= r.part.Rows {
				continue // between two parts
			}
			if !yield(s.key(&known, slot)) {
				return
			}
		}
	}
}

// UpdatedKeys yields the keys that updates have changed since the parts were opened.
func (s *Snapshot) UpdatedKeys() iter.Seq[string] {
	return func(yield func(string) bool) {
		known := s.dictionary.Snapshot()
		for slot := range s.changes.All {
			if !yield(s.key(&known, slot)) {
				return
			}
		}
	}
}

// Tombstones lists those of the parts and of the overlay.
func (s *Snapshot) Tombstones() (all []Tombstone) {
	it := newIterator(s)
	for _, p := range s.parts {
		all = it.appendUnchangedTombstones(all, p)
	}
	for _, changes := range it.changesByPart() {
		all = append(all, changes.tombstones...)
	}
	return all
}
