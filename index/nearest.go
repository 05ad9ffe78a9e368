package index

import (
	"math"
	"slices"
	"sync"

	"github.com/trawl/trawl/index/internal/bitcache"
	"github.com/trawl/trawl/index/vector"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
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
	near     []uint32 // indexes into unindexed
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
	}
	if o.Allowed < p.Rows {
		o.Allow = p.bitsOf(f.allow)
		if f.listed != nil {
			o.Listed = f.listed[i]
		}
	}
	f.partHits, _ = p.Vectors().ANN.Search(query, k, o, f.partHits[:0])
	for _, hit := range f.partHits {
		f.rows = append(f.rows, scored{p.first + hit.Row, hit.Score})
	}
	return f.failure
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
	f.near = f.near[:0]
	if f.sketches.Usable() && len(f.rows) == k && !f.query.Exact {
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
