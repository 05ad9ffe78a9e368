package index

import (
	"math/bits"
	"slices"

	"github.com/trawl/trawl/index/internal/bitcache"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/table"
)

// coverage is how much of the filter a finder's bitset takes care of.
type coverage uint8

const (
	coversChanges coverage = iota // only that the vector is current
	coversLocal                   // and the conditions on tables of this process
	coversAll
)

func (f *finder) prepare() error {
	f.findExcluded()
	for _, c := range f.query.Where {
		if _, ok := cacheable(c); ok {
			f.local++
		}
	}
	if f.local > 0 {
		if err := f.coverLocal(f.query.K * len(f.query.Queries) * testsPerHit); err != nil || f.covered == coversLocal {
			return err
		}
	} else {
		f.covered = coversLocal
	}
	if f.changes.Empty() {
		f.use(nil)
		return nil
	}
	current, err := f.allowed(nil, bitcache.Now)
	f.use(current)
	return err
}

func (f *finder) findExcluded() {
	if f.excluded = f.excluded[:0]; len(f.query.Exclude) == 0 {
		return
	}
	slots := f.slots(&f.scratch, f.call.IDs, f.query.Exclude)
	keys := arena.Dirty[uint64](&f.scratch, simd.SortRoom(len(slots)))[:0]
	for _, slot := range slots {
		if slot != noSlot {
			keys = append(keys, simd.KeyFlag|uint64(slot))
		}
	}
	for _, key := range simd.Sort(keys, arena.Dirty[uint64](&f.scratch, cap(keys))) {
		f.excluded = append(f.excluded, uint32(key))
	}
}

func (f *finder) coverLocal(demand int) error {
	allowed, err := f.allowed(f.query.Where, demand)
	if allowed != nil {
		f.use(allowed)
		f.covered, f.widening = coversLocal, 1
	}
	return err
}

func (f *finder) use(allowed *bitcache.Bits) {
	if allowed != nil {
		f.allow, f.allowNew = allowed.Bits[:len(f.partIndex)], allowed.Bits[len(f.partIndex):]
		f.counts = allowed.Counts
		f.listed = allowed.Listed
	} else {
		f.counts = arena.Dirty[int](f.call.Arena, len(f.parts))
		for i, p := range f.parts {
			f.counts[i] = p.Rows
		}
	}
	if !f.masksExcluded() {
		return
	}
	if allowed == nil {
		f.ownAllow()
	} else {
		f.restoreCopy()
		if f.copiedOf != allowed {
			f.copied = append(f.copied[:0], f.allow...)
			f.copiedOf = allowed
		}
		f.allow = f.copied
		f.counts = arena.Clone(f.call.Arena, f.counts)
		f.listed = nil
	}
	for _, slot := range f.excluded {
		f.forbid(slot)
	}
}

func (f *finder) restoreCopy() {
	for _, slot := range f.excluded {
		if word := int(slot / 64); word < len(f.copied) {
			f.copied[word] = f.copiedOf.Bits[word]
		}
	}
}

// masksExcluded reports whether copying the bitset costs less than finding as many more hits as are excluded.
func (f *finder) masksExcluded() bool {
	return len(f.partIndex) < wordsPerHit*len(f.excluded)*len(f.query.Queries)
}

func (f *finder) ownAllow() {
	f.counts, f.listed = arena.Clone(f.call.Arena, f.counts), nil
	if f.allow == nil {
		f.allow = f.everyPartSlot(f.call.Arena)
	} else {
		f.allow = arena.Clone(f.call.Arena, f.allow)
	}
}

func (f *finder) forbid(slot uint32) {
	if slot < f.partSlots && hasBit(f.allow, slot) {
		f.allow[slot/64] &^= 1 << (slot % 64)
		f.counts[f.partOf(slot).index]--
	}
}

func (f *finder) allowedRows() (n int) {
	for _, count := range f.counts {
		n += count
	}
	return n
}

// tighten has the bitset cover more, if that costs less than the wider searches would.
func (f *finder) tighten(searchCost int) error {
	wasteful := searchCost >= f.allowedRows()+len(f.unindexed)
	switch {
	case f.covered == coversChanges && wasteful:
		return f.coverLocal(bitcache.Now)
	case f.covered == coversChanges:
		return f.coverLocal(searchCost)
	case wasteful:
		return f.coverAll()
	}
	return nil
}

func (f *finder) coverAll() error {
	f.ownAllow()
	for from := 0; from < len(f.allow); {
		block := f.rows[:0]
		for ; from < len(f.allow) && len(block) < meterEvery; from++ {
			for word := f.allow[from]; word != 0; word &= word - 1 {
				block = append(block, scored{slot: uint32(64*from + bits.TrailingZeros64(word))})
			}
			f.allow[from] = 0
		}
		err := spend(f.call, len(block))
		if err == nil {
			f.rows, err = f.filter(block, f.covered)
		}
		if err != nil {
			return err
		}
		for _, row := range f.rows {
			f.allow[row.slot/64] |= 1 << (row.slot % 64)
		}
	}
	for i, p := range f.parts {
		f.counts[i] = bitcache.Count(p.bitsOf(f.allow))
	}
	if err := f.coverUnindexed(); err != nil {
		return err
	}
	f.covered, f.widening = coversAll, 1
	return nil
}

func (f *finder) coverUnindexed() error {
	allow := arena.Make[uint64](f.call.Arena, 1+wordsFor(len(f.unindexed)))
	for from := 0; from < len(f.unindexed); from += meterEvery {
		block := f.rows[:0]
		for i := from; i < min(len(f.unindexed), from+meterEvery); i++ {
			if f.isLatest(i) {
				block = append(block, scored{slot: f.unindexed[i].slot})
			}
		}
		err := spend(f.call, len(block))
		if err == nil {
			f.rows, err = f.filter(block, coversChanges)
		}
		if err != nil {
			return err
		}
		for _, row := range f.rows {
			number, _ := f.unindexedNumber(row.slot)
			allow[number/64] |= 1 << (number % 64)
		}
	}
	f.allowNew = allow
	return nil
}

// filter keeps the rows that pass what is not covered already.
func (f *finder) filter(rows []scored, covered coverage) ([]scored, error) {
	if covered == coversAll {
		return rows, nil
	}
	if len(f.excluded) > 0 && !f.masksExcluded() {
		rows = slices.DeleteFunc(rows, func(row scored) bool {
			_, found := slices.BinarySearch(f.excluded, row.slot)
			return found
		})
	}
	if f.schema.TTL != nil {
		rows = f.dropExpired(f.call, rows)
	}
	var err error
	for _, c := range f.query.Where {
		if _, local := cacheable(c); err == nil && (!local || covered == coversChanges) {
			rows, err = f.keep(rows, func(keys []ids.Handle) ([]bool, error) {
				return decide(&table.Call{Arena: &f.scratch, IDs: f.call.IDs, Meter: f.call.Meter, Time: f.call.Time}, c, keys)
			})
		}
	}
	if err != nil || f.query.Keep == nil {
		return rows, err
	}
	return f.keep(rows, f.query.Keep)
}

func (f *finder) keep(rows []scored, test func([]ids.Handle) ([]bool, error)) ([]scored, error) {
	if len(rows) == 0 {
		return rows, nil
	}
	f.scratch.Reset()
	keys := arena.Dirty[ids.Handle](&f.scratch, len(rows))
	for i, row := range rows {
		keys[i] = f.handle(f.call.IDs, row.slot)
	}
	passing, err := test(keys)
	if err != nil {
		return nil, err
	}
	kept := rows[:0]
	for i, row := range rows {
		if passing[i] {
			kept = append(kept, row)
		}
	}
	return kept, nil
}
