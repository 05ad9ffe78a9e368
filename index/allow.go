package index

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/trawl/trawl/index/internal/bitcache"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// allowed returns the slots of the parts whose indexed vector is current, and whose key passes those conditions that
// are on tables of this process. After the slots comes a bit for each unindexed vector, which says the same unless the
// vector is void. It returns nil while demand has not made that worth its cost.
func (t dense) allowed(conditions []table.Condition, demand int) (*bitcache.Bits, error) {
	var keyBuffer [keyBytes]byte
	var stateBuffer [4][]bitcache.Change
	key := binary.LittleEndian.AppendUint64(append(keyBuffer[:0], ofVectorSlots), t.lineage.serial)
	state := append(stateBuffer[:0], t.log)
	cost := int(t.changedKeys)
	for _, c := range conditions {
		if other, ok := cacheable(c); ok {
			key = other.appendKey(key, c.Predicate)
			state = append(state, other.log)
			cost += other.cost(c.Predicate)
			if t.joinsByHandle(&other.slotMap) {
				cost += int(t.partSlots) / mappedPerTest
			} else {
				cost += int(t.partSlots)
			}
		}
	}
	bits, worthMaking := t.cache.Find(key, state, demand, cost)
	if !worthMaking {
		return bits, nil
	}
	return t.cache.Make(key, state, demand, t.newJoin(conditions).recipe(cost))
}

// side is a table of a join.
type side struct {
	*Snapshot
	known   ids.Snapshot
	matcher matcher
}

// slotIn returns the slot that another table has for the key of one of these slots.
func (s *side) slotIn(other *side, slot uint32) uint32 {
	if !s.joinsByHandle(&other.slotMap) {
		return other.find(&other.known, s.key(&s.known, slot))
	}
	h, _ := s.heldHandle(slot)
	if found := other.slotOf.find(h); found != noSlot {
		return found
	}
	return other.addedSlot(h)
}

// join is a dense table, and then the kv tables of its conditions.
type join []side

func (t dense) newJoin(conditions []table.Condition) join {
	j := join{{Snapshot: t.Snapshot, known: t.dictionary.Snapshot()}}
	for _, c := range conditions {
		if other, ok := cacheable(c); ok {
			j = append(j, side{other.Snapshot, other.dictionary.Snapshot(), compile(c.Predicate)})
		}
	}
	return j
}

func (j join) recipe(cost int) *bitcache.Recipe {
	r := &bitcache.Recipe{Cost: cost, Ranges: j[0].wordCuts, List: j.list, Build: j.build, Patch: j.patch}
	for _, s := range j {
		r.Owners = append(r.Owners, s.serial)
	}
	return r
}

func (j join) list(part int, words []uint64, count int) bitcache.Listing {
	return dense{j[0].Snapshot}.annOf(part).List(words, count)
}

func (j join) build(e *bitcache.Editor) error {
	vectors := &j[0]
	// What follows the slots is never nil, which would allow all.
	e.Bits = append(vectors.everyPartSlot(nil), make([]uint64, 1+len(vectors.unindexed)/64)...)
	for slot, c := range vectors.changes.All {
		if slot < vectors.partSlots {
			e.Put(slot, row{change: c}.indexed())
		}
		if n := c.unindexed(); n > 0 {
			e.Put(vectors.partSlots+n-1, true)
		}
	}
	for i := 1; i < len(j); i++ {
		if err := vectors.clearFailing(e.Bits, &j[i]); err != nil {
			return err
		}
	}
	return nil
}

// clearFailing clears, in the bits of a dense table, those whose keys fail another table's condition.
func (s *side) clearFailing(bits []uint64, other *side) error {
	passing, err := kv{other.Snapshot}.passingSlots(&other.matcher)
	if err != nil {
		return err
	}
	withoutRow := other.matcher.passesRow(nil, row{})
	decide := func(at, theirs uint32) {
		passes := withoutRow
		if theirs != noSlot {
			passes = hasBit(passing, theirs)
		}
		bits[at/64] &^= uint64(bit.Of(!passes)) << (at % 64)
	}
	for i := range s.unindexed {
		if at := s.partSlots + uint32(i); hasBit(bits, at) {
			decide(at, s.slotIn(other, s.unindexed[i].slot))
		}
	}
	if s.sharesSlots(&other.slotMap) {
		for at := range s.partIndex {
			bits[at] &= passing[at]
		}
		return nil
	}
	for _, p := range s.parts {
		for slot := p.first; slot < p.first+uint32(p.Rows); slot++ {
			decide(slot, s.slotIn(other, slot))
		}
	}
	return nil
}

// passes reports whether the key of one of the dense table's slots passes the conditions.
func (j join) passes(slot uint32) bool {
	for i := 1; i < len(j); i++ {
		if !j[i].matcher.passesRow(nil, j[i].rowAt(j[0].slotIn(&j[i], slot))) {
			return false
		}
	}
	return true
}

func (j join) patch(e *bitcache.Editor, changed int, changes []bitcache.Change) {
	vectors := &j[0]
	for _, c := range changes {
		slot := c.Slot
		if from := &j[changed]; changed > 0 && int(slot) < from.slotCount() {
			slot = from.slotIn(vectors, slot)
		} else if changed > 0 {
			known := from.dictionary.Snapshot() // a later snapshot added the key, perhaps just now
			slot = vectors.find(&vectors.known, known.ID(c.Handle))
		}
		if slot < vectors.partSlots {
			e.Put(slot, vectors.rowAt(slot).indexed() && j.passes(slot))
		}
		if number, ok := (dense{vectors.Snapshot}).unindexedNumber(slot); ok {
			e.Put(vectors.partSlots+number, j.passes(slot))
		}
	}
}

// everyPartSlot returns a bitset of the slots that the parts have rows in.
func (f *files) everyPartSlot(a *arena.Arena) []uint64 {
	slots := arena.Dirty[uint64](a, len(f.partIndex))
	for i := range slots {
		slots[i] = math.MaxUint64
	}
	for _, p := range f.parts {
		if p.Rows%64 != 0 {
			slots[(int(p.first)+p.Rows)/64] >>= 64 - p.Rows%64
		}
	}
	return slots
}

// decide tells which keys pass a condition, asking only what any table.Rows answers.
func decide(c *table.Call, condition table.Condition, keys []ids.Handle) ([]bool, error) {
	passing := arena.Dirty[bool](c.Arena, len(keys))
	set, err := condition.Table.Match(c, condition.Predicate, len(keys))
	if err != nil {
		return nil, err
	}
	if set != nil {
		for i, h := range keys {
			passing[i] = set.Has(h)
		}
		return passing, nil
	}
	m := compile(condition.Predicate)
	fields := m.addFields(nil)
	found, columns, err := condition.Table.Fetch(c, keys, fields)
	if err != nil {
		return nil, err
	}
	for i := range keys {
		passing[i] = m.passes(found[i], func(field int) value.Value { return columns[slices.Index(fields, field)].At(i) })
	}
	return passing, nil
}
