package index

import (
	"hash/maphash"
	"slices"
	"sync"

	"github.com/trawl/trawl/index/internal/bitcache"
	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// A search tests the rows of some values one by one, in place of making or walking a bitset of the
// whole table, while they are at most fewRows and one for every so many slots.
const fewRows, slotsPerRow = 8, 512

// searchByValues answers a filter that needs a rare value, such as one member's id, from the rows
// that have the value. It reports whether the filter is such a one.
func searchByValues(s *searcher) (done bool, err error) {
	if s.query.Where == nil {
		return false, nil
	}
	room := arena.Dirty[uint32](s.call.Arena, fewRows+s.slotCount()/slotsPerRow)[:0]
	slots, found, err := s.slotsToTest(s.compiled(), room)
	if !found || err != nil {
		return err != nil, err
	}
	slices.Sort(slots)
	s.oneByOne, s.storedPass = true, isOneTest(s.query.Where)
	for _, slot := range slices.Compact(slots) {
		if row := (scored{slot, 1}); int(slot) < s.slotCount() && s.rowAt(slot).exists() && s.mayWin(row) {
			if err := s.offer(row); err != nil {
				return true, err
			}
		}
	}
	return true, s.flush()
}

func isOneTest(p *table.Predicate) bool {
	return p.Test != table.And || len(p.Children) == 1 && isOneTest(&p.Children[0])
}

// slotsToTest fills room with slots among which are all that pass, unless they would not fit.
func (f *rowFilter) slotsToTest(m *matcher, room []uint32) (slots []uint32, found bool, err error) {
	switch {
	case m.test == table.And:
		for i := 0; i < len(m.children) && !found && err == nil; i++ {
			slots, found, err = f.slotsToTest(&m.children[i], room)
		}
		return slots, found, err
	case m.test != table.AnyOf && (m.test != table.Between || m.keys[0] != m.keys[1]):
		return nil, false, nil
	case !f.schema.HasInverted(m.field) || len(m.keys)+len(m.terms) > cap(room):
		return nil, false, nil
	}
	slots = room
	for _, p := range f.neededParts() {
		from := len(slots)
		if slots, found, err = p.Inverted[m.field].AppendRows(slots, m.keys, m.terms); !found || err != nil {
			return nil, false, err
		}
		for i := range slots[from:] {
			slots[from+i] += p.first
		}
	}
	if f.changes.Empty() {
		return slots, true, nil
	}
	stored := len(slots)
	if slots, found = f.lineage.values.appendSlots(slots, f.Snapshot, m); !found {
		return nil, false, nil
	}
	// What only a later snapshot has changed is here as it is stored.
	changed := slices.DeleteFunc(slots[stored:], func(slot uint32) bool { return f.changes.Get(slot) == nil })
	return slots[:stored+len(changed)], true, nil
}

// changedValues is an inverted index of a lineage's changed rows, for the fields that have been searched.
// It is brought up to date when it is read, so updates pay nothing, and it forgets no value that a row has had.
type changedValues struct {
	mu     sync.Mutex
	fields map[int]*valueChains
}

// valueChains lists slots by the hash of a value.
type valueChains struct {
	log    []bitcache.Change // of the newest snapshot that was indexed
	latest map[uint64]uint32 // counted from 1
	links  []valueLink
}

type valueLink struct{ slot, earlier uint32 }

// appendSlots adds the changed slots that may have one of a matcher's values, if dst has room for them.
func (c *changedValues) appendSlots(dst []uint32, s *Snapshot, m *matcher) (_ []uint32, fit bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	chains := c.upToDate(s, m.field)
	add := func(slot uint32) bool {
		if fit = len(dst) < cap(dst); fit {
			dst = append(dst, slot)
		}
		return fit
	}
	// These were indexed as a later snapshot has them.
	for _, later := range chains.log[len(s.log):] {
		if !add(later.Slot) {
			return nil, false
		}
	}
	hashes := slices.Clone(m.keys)
	for _, term := range m.terms {
		hashes = append(hashes, maphash.String(wordSeed, term))
	}
	for _, hash := range hashes {
		for at := chains.latest[hash]; at != 0; at = chains.links[at-1].earlier {
			if !add(chains.links[at-1].slot) {
				return nil, false
			}
		}
	}
	return dst, true
}

func (c *changedValues) upToDate(s *Snapshot, field int) *valueChains {
	chains := c.fields[field]
	if chains == nil {
		chains = &valueChains{log: s.log, latest: map[uint64]uint32{}}
		for slot, changed := range s.changes.All {
			chains.add(slot, s.rowWith(changed, slot), field)
		}
		if c.fields == nil {
			c.fields = map[int]*valueChains{}
		}
		c.fields[field] = chains
	}
	if len(s.log) > len(chains.log) {
		for _, changed := range s.log[len(chains.log):] {
			chains.add(changed.Slot, s.rowAt(changed.Slot), field)
		}
		chains.log = s.log
	}
	return chains
}

func (c *valueChains) add(slot uint32, r row, field int) {
	if !r.exists() {
		return
	}
	v := r.field(nil, field)
	for i := range v.Len() {
		hash := hashOfValue(v.At(i))
		if at := c.latest[hash]; at == 0 || c.links[at-1].slot != slot {
			c.links = append(c.links, valueLink{slot, at})
			c.latest[hash] = uint32(len(c.links))
		}
	}
}

func hashOfValue(v value.Value) uint64 {
	if v.Type() == value.String {
		return maphash.String(wordSeed, v.Str())
	}
	return part.OrderedKey(v)
}
