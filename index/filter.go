package index

import (
	"encoding/binary"
	"slices"

	"github.com/trawl/trawl/index/internal/bitcache"
	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/index/internal/words"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

// The first byte of a cache key says what its set holds.
const (
	ofHandles     = 'h' // the ids that pass a predicate
	ofSlots       = 's' // the slots that have a row which passes
	ofVectorSlots = 'v' // the slots whose indexed vector is current, and whose key passes some conditions

	keyBytes = 256 // that a key can have and stay on the stack
)

// Costs are counted in tests of one row by its handle. So many rows are worth one such test when they are:
const (
	invertedPerTest = 64 // read off an inverted index
	scannedPerTest  = 4  // scanned in order
	mappedPerTest   = 8  // taken from slots to handles, or to the slots of another memory table
)

func (t kv) appendKey(key []byte, p *table.Predicate) []byte {
	return p.AppendKey(binary.LittleEndian.AppendUint64(key, t.lineage.serial))
}

// cost estimates the work of passingSlots.
func (t kv) cost(p *table.Predicate) int { return t.partsCost(p) + int(t.changedKeys) }

func (t kv) partsCost(p *table.Predicate) int {
	cost := int(t.partSlots) / invertedPerTest
	if p.Test > table.Exists && (p.Test == table.NotNull || !t.schema.HasInverted(p.Field)) {
		cost = int(t.partSlots) / scannedPerTest
	}
	for i := range p.Children {
		cost += t.partsCost(&p.Children[i])
	}
	return cost
}

// passingSlots returns the slots whose key passes, whether or not it has a row. It does not watch the deadline:
// were it abandoned, requests with short deadlines would start it again for ever.
func (t kv) passingSlots(m *matcher) ([]uint64, error) {
	e := bitcache.Editor{Set: ids.Set{Bits: make([]uint64, wordsFor(t.slotCount()))}}
	for _, p := range t.parts {
		if err := m.evaluate(t.schema, p, p.bitsOf(e.Bits)); err != nil {
			return nil, err
		}
	}
	for slot, c := range t.changes.All {
		e.Put(slot, m.passesRow(nil, t.rowWith(c, slot)))
	}
	return e.Bits, nil
}

// Match gives no set for a disk table, whose keys have no lasting handles.
func (t kv) Match(c *table.Call, p *table.Predicate, tests int) (*ids.Set, error) {
	if t.disk {
		return nil, nil
	}
	expiry, state := part.Expiry{Field: -1}, bitcache.State{t.log, nil}
	if t.schema.TTL != nil && c.Time != 0 {
		expired, known := t.expiredAt(c.Time, tests)
		if !known {
			return nil, nil
		}
		expiry, state[1] = t.schema.ExpiryAtMicros(c.Time), expired
	}
	var buffer [keyBytes]byte
	key := t.appendKey(append(buffer[:0], ofHandles), p)
	cost := t.cost(p) + len(state[1]) + t.slotCount()/mappedPerTest + int(t.endHandle)/(64*invertedPerTest)
	bits, worthMaking := t.cache.Find(key, state, tests, cost)
	var err error
	if worthMaking {
		bits, err = t.cache.Make(key, state, tests, t.handlesRecipe(compile(p), cost, expiry, state[1]))
	}
	if bits == nil {
		return nil, err
	}
	return &bits.Set, nil
}

func (t kv) handlesRecipe(m matcher, cost int, expiry part.Expiry, expired []bitcache.Change) *bitcache.Recipe {
	patch := func(e *bitcache.Editor, _ int, changes []bitcache.Change) {
		for _, c := range changes {
			e.Put(uint32(c.Handle), m.passesRow(nil, t.liveRowAt(c.Slot, &expiry)))
		}
	}
	build := func(e *bitcache.Editor) error {
		slots, err := t.passingSlots(&m)
		if err != nil {
			return err
		}
		e.Rest = m.passesRow(nil, row{})
		rest := bitcache.Word(e.Rest)
		e.Bits = slices.Repeat([]uint64{rest}, wordsFor(int(t.endHandle)))
		for _, p := range t.parts {
			passing := p.bitsOf(slots)
			if t.inStep && t.firstHandle == 0 && !e.Rest {
				copy(e.Bits, passing)
				continue
			}
			for row, h := range t.handlesOf(p) {
				e.Bits[h/64] ^= (passing[row/64] ^ rest) >> (row % 64) & 1 << (h % 64)
			}
		}
		for i, h := range t.added {
			e.Put(uint32(h), hasBit(slots, t.partSlots+uint32(i)))
		}
		patch(e, 1, expired)
		return nil
	}
	return &bitcache.Recipe{Owners: []uint64{t.serial}, Cost: cost, Build: build, Patch: patch}
}

// rowFilter decides a search's Where. It tests row after row until that has cost as much as a bitset would.
type rowFilter struct {
	kv
	where   *table.Predicate
	matcher *matcher
	bits    *bitcache.Bits // nil until the cache has one
	all     bool           // whether every slot of a part passes

	oneByOne   bool // few rows are tested, so no bitset is sought
	storedPass bool // those of them that no update has touched are known to pass

	// A long list makes a long key, which is worth making again only after as many tests.
	untold, longKey int
}

func (t kv) newRowFilter(where *table.Predicate) rowFilter {
	if where == nil {
		return rowFilter{kv: t, where: &anyRow, all: t.changes.Empty()}
	}
	return rowFilter{kv: t, where: where}
}

var anyRow = table.Predicate{Test: table.And}

func (f *rowFilter) compiled() *matcher {
	if f.matcher == nil {
		f.matcher = &matcher{test: table.And, children: []matcher{{test: table.Exists}, compile(f.where)}}
	}
	return f.matcher
}

// expect announces so many tests, and gets the bitset if it is there or has become worth making.
func (f *rowFilter) expect(tests int) (err error) {
	if f.all || f.bits != nil || f.oneByOne {
		return nil
	}
	f.untold += tests
	if f.untold < f.longKey {
		return nil
	}
	tests, f.untold = f.untold, 0
	var buffer [keyBytes]byte
	key := f.appendKey(append(buffer[:0], ofSlots), f.where)
	f.longKey = max(0, len(key)-keyBytes) / 4
	state := bitcache.State{f.log}
	cost := f.cost(f.where)
	var worthMaking bool
	f.bits, worthMaking = f.cache.Find(key, state, tests, cost)
	if worthMaking {
		f.bits, err = f.cache.Make(key, state, tests, f.slotsRecipe(f.compiled(), cost))
	}
	return err
}

func (t kv) slotsRecipe(m *matcher, cost int) *bitcache.Recipe {
	r := &bitcache.Recipe{
		Owners: []uint64{t.serial}, Cost: cost,
		Build: func(e *bitcache.Editor) (err error) {
			e.Bits, err = t.passingSlots(m)
			return err
		},
		Patch: func(e *bitcache.Editor, _ int, changes []bitcache.Change) {
			for _, c := range changes {
				e.Put(c.Slot, m.passesRow(nil, t.rowAt(c.Slot)))
			}
		},
	}
	if len(t.schema.TextFields) > 0 {
		r.Ranges = t.wordCuts
		r.List = func(_ int, set []uint64, count int) bitcache.Listing { return words.Allow(set, count) }
	}
	return r
}

func (f *rowFilter) passes(a *arena.Arena, slot uint32) bool {
	if f.bits != nil {
		return f.bits.Has(ids.Handle(slot))
	}
	return f.all || f.storedPass && f.changes.Get(slot) == nil || f.compiled().passesRow(a, f.rowAt(slot))
}
