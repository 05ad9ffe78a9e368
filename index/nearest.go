package index

import (
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/trawl/trawl/index/internal/bitcache"
	"github.com/trawl/trawl/index/vector"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

const (
	// testsPerHit is what one more hit costs a search, in tests of one row.
	testsPerHit = 16
	// wordsPerHit is the same in words of a bitset copied.
	wordsPerHit = 256
)

// finder is one call of Nearest, and memory for the next.
//
// The parts are searched within a bitset. What the bitset does not cover is tested on the hits, and the search
// widens until enough pass; when that would cost more than testing every row, every row is tested instead.
type finder struct {
	finding
	scratch  arena.Arena
	stop     func() bool
	partHits []vector.Hit
	rows     []scored
	changed  []scored
	near     []uint32 // places in restated
	excluded []uint32 // slots, sorted

	// A copy of a cached bitset, to take excluded rows from. The next search is likely to want the same.
	copied   []uint64
	copiedOf *bitcache.Bits
}

type finding struct {
	dense
	ranking ranking
	call    *table.Call
	query   *table.Nearest
	failure error // of the meter, inside a search

	allow    []uint64   // nil allows all
	counts   []int      // of allow, by part
	listed   [][]uint32 // of allow, by part, while it is the cached one
	covered  coverage
	local    int // conditions on tables of this process
	widening float64
}

// coverage is how much of the filter a finder's bitset takes care of.
type coverage uint8

const (
	coversChanges coverage = iota // only that the vector stands
	coversLocal                   // and the conditions on tables of this process
	coversAll
)

var finders = sync.Pool{New: func() any {
	f := new(finder)
	f.stop = func() bool {
		f.failure = spend(f.call, 0)
		return f.failure != nil
	}
	return f
}}

func (t dense) Nearest(c *table.Call, n *table.Nearest) ([][]table.Hit, error) {
	hits := table.HitsKind.Make(c.Arena, len(n.Queries))
	if n.K <= 0 || t.rowCount == 0 {
		return hits, nil
	}
	f := finders.Get().(*finder)
	f.finding = finding{dense: t, ranking: ranking{t.Snapshot, c.IDs}, call: c, query: n, widening: 1}
	defer f.release()
	if err := f.prepare(); err != nil {
		return nil, err
	}
	for i, query := range n.Queries {
		if len(query) != t.dim {
			return nil, fault.Bad("the query vector has %d numbers, but those of the table have %d", len(query), t.dim)
		}
		if err := f.findInParts(query, len(n.Queries)-i); err != nil {
			return nil, err
		}
		if err := f.addChanged(query); err != nil {
			return nil, err
		}
		hits[i] = f.ranking.hits(c.Arena, f.rows)
	}
	return hits, nil
}

func (f *finder) release() {
	f.restoreCopy()
	f.finding = finding{}
	f.scratch.Reset()
	finders.Put(f)
}

func (f *finder) prepare() error {
	f.excluded = f.excluded[:0]
	for _, slot := range f.slots(&f.scratch, f.call.IDs, f.query.Exclude) {
		if slot != noSlot {
			f.excluded = append(f.excluded, slot)
		}
	}
	slices.Sort(f.excluded)
	for _, c := range f.query.Where {
		if _, ok := c.Table.(kv); ok {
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
	standing, err := f.allowed(nil, bitcache.Now)
	f.use(standing)
	return err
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
		f.allow, f.counts, f.listed = allowed.Bits, allowed.Counts, allowed.Listed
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
		if f.restoreCopy(); f.copiedOf != allowed {
			f.copied, f.copiedOf = append(f.copied[:0], allowed.Bits...), allowed
		}
		f.allow, f.counts, f.listed = f.copied, arena.Clone(f.call.Arena, f.counts), nil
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
		f.counts[f.partIndex[slot/64]]--
	}
}

func (f *finder) allowedRows() (n int) {
	for _, count := range f.counts {
		n += count
	}
	return n
}

// findInParts leaves in f.rows the best K that pass among the vectors that the parts have indexed.
func (f *finder) findInParts(query []float32, queriesLeft int) error {
	k := min(f.query.K, int(f.rowCount))
	for {
		depth := int(math.Ceil(float64(k) * f.widening))
		if !f.masksExcluded() && f.covered != coversAll {
			depth += len(f.excluded)
		}
		if err := f.search(query, depth); err != nil {
			return err
		}
		found := len(f.rows)
		var err error
		if f.rows, err = f.filter(f.rows, f.covered); err != nil || len(f.rows) >= k || found < depth {
			f.rows = f.rows[:min(k, len(f.rows))]
			return err
		}
		// Aim past what the share that passed would need, as one more round costs a whole search.
		f.widening = max(1.5*f.widening, 1.25*float64(depth)/float64(len(f.rows)+1))
		if err := f.tighten(int(min(float64(k*queriesLeft)*f.widening*testsPerHit, bitcache.Now))); err != nil {
			return err
		}
	}
}

// tighten has the bitset cover more, if that costs less than the wider searches would.
func (f *finder) tighten(searchCost int) error {
	wasteful := searchCost >= f.allowedRows()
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
	f.covered, f.widening = coversAll, 1
	return nil
}

// search leaves in f.rows the best allowed rows of all the parts.
func (f *finder) search(query []float32, depth int) error {
	asked, allowed := arena.Dirty[int](f.call.Arena, len(f.parts)), float64(max(1, f.allowedRows()))
	for i, count := range f.counts {
		asked[i] = table.HitsOfShare(depth, float64(count)/allowed)
	}
	f.rows = f.rows[:0]
	for i := range f.parts {
		if err := f.searchPart(i, query, asked[i]); err != nil {
			return err
		}
	}
	if len(f.parts) == 1 {
		return spend(f.call, len(f.rows))
	}
	f.keepBest(depth)
	taken := arena.Make[int](f.call.Arena, len(f.parts))
	for _, row := range f.rows {
		taken[f.partIndex[row.slot/64]]++
	}
	for i := range f.parts {
		if taken[i] < asked[i] || asked[i] >= min(depth, f.counts[i]) {
			continue
		}
		f.rows = slices.DeleteFunc(f.rows, func(row scored) bool { return int(f.partIndex[row.slot/64]) == i })
		if err := f.searchPart(i, query, depth); err != nil {
			return err
		}
		f.keepBest(depth)
	}
	return spend(f.call, len(f.rows))
}

func (f *finder) keepBest(n int) {
	f.ranking.sort(f.rows)
	f.rows = f.rows[:min(n, len(f.rows))]
}

// searchPart appends a part's best k allowed rows to f.rows.
func (f *finder) searchPart(i int, query []float32, k int) error {
	p := f.parts[i]
	o := vector.Options{Allowed: f.counts[i], Exact: f.query.Exact, Ef: f.query.Ef, Nprobe: f.query.Nprobe, Stop: f.stop}
	if o.Allowed == 0 {
		return nil
	} else if o.Allowed < p.Rows {
		if o.Allow = p.bitsOf(f.allow); f.listed != nil {
			o.Listed = f.listed[i]
		}
	}
	f.partHits, _ = p.Vectors().ANN.Search(query, k, o, f.partHits[:0])
	for _, hit := range f.partHits {
		f.rows = append(f.rows, scored{p.first + hit.Row, hit.Score})
	}
	return f.failure
}

// filter keeps the rows that pass what is not covered already.
func (f *finder) filter(rows []scored, covered coverage) ([]scored, error) {
	if covered == coversAll {
		return rows, nil
	}
	if len(f.excluded) > 0 {
		rows = slices.DeleteFunc(rows, func(row scored) bool {
			_, found := slices.BinarySearch(f.excluded, row.slot)
			return found
		})
	}
	var err error
	for _, c := range f.query.Where {
		if _, local := c.Table.(kv); err == nil && (!local || covered == coversChanges) {
			rows, err = f.keep(rows, func(keys []ids.Handle) ([]bool, error) {
				return decide(&table.Call{Arena: &f.scratch, IDs: f.call.IDs, Meter: f.call.Meter}, c, keys)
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

// addChanged merges into f.rows the vectors that updates have brought. Only those that are near enough to matter
// are filtered.
func (f *finder) addChanged(query []float32) error {
	if len(f.unindexed) == 0 {
		return nil
	}
	floor, k := math.Inf(-1), f.query.K
	if len(f.rows) == k {
		floor = f.rows[k-1].score
	}
	if f.near = f.near[:0]; f.sketches.Usable() && len(f.rows) == k && !f.query.Exact {
		f.near = f.sketches.AppendNear(f.near, query, floor)
	} else {
		for i := range f.unindexed {
			f.near = append(f.near, uint32(i))
		}
	}
	scorer := vector.NewScorer(f.schema.VectorSpec.Metric, query)
	f.changed = f.changed[:0]
	for n, i := range f.near {
		if n%meterEvery == 0 && f.stop() {
			return f.failure
		}
		if score := scorer.Score(f.unindexed[i].vector); score >= floor && f.isLatest(int(i)) {
			f.changed = append(f.changed, scored{f.unindexed[i].slot, score})
		}
	}
	passing, err := f.filter(f.changed, coversChanges)
	if len(passing) > 0 {
		f.rows = append(f.rows, passing...)
		f.keepBest(k)
	}
	return err
}
