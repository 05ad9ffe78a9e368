package index

import (
	"cmp"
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

	allow    []uint64           // nil allows all
	allowNew []uint64           // the same for the unindexed vectors, of which it may also have void ones
	counts   []int              // of allow, by part
	listed   []bitcache.Listing // of allow, by part, while it is the cached one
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
		if err := f.find(query, len(n.Queries)-i); err != nil {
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

// find leaves in f.rows the best K that pass.
func (f *finder) find(query []float32, queriesLeft int) error {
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
	f.rows = f.rows[:0]
	if len(f.appended) == 1 {
		if err := f.searchPart(0, query, depth, f.wholeOf(depth, 1)); err != nil {
			return err
		}
		if len(f.unindexed) > 0 {
			f.keepBest(depth)
		}
		return spend(f.call, len(f.rows))
	}
	// A part is asked for its share. If all of that is among the best, it is asked for more.
	worst, allowed := arena.Dirty[float64](f.call.Arena, len(f.parts)), float64(max(1, f.allowedRows()))
	for i, count := range f.counts {
		share := float64(count) / allowed
		asked, before := table.HitsOfShare(depth, share), len(f.rows)
		if err := f.searchPart(i, query, asked, f.wholeOf(depth, share)); err != nil {
			return err
		}
		worst[i] = math.NaN() // it has no more to give
		if got := f.rows[before:]; asked < depth && len(got) >= asked {
			worst[i] = slices.MinFunc(got, func(a, b scored) int { return cmp.Compare(a.score, b.score) }).score
		}
	}
	f.keepBest(depth)
	for i, score := range worst {
		if math.IsNaN(score) || len(f.rows) == depth && score < f.rows[depth-1].score {
			continue
		}
		if err := f.searchPart(i, query, depth, vector.Whole{}); err != nil {
			return err
		}
		f.keepBest(depth)
	}
	return spend(f.call, len(f.rows))
}

// wholeOf returns the search of the whole table, on all shards, as one part sees it. The part has some share of this
// shard's allowed rows, of which the best depth are wanted.
func (f *finder) wholeOf(depth int, share float64) vector.Whole {
	whole := f.query.Whole
	if whole.Hits == 0 {
		return vector.Whole{Hits: depth, Share: share}
	}
	// What is wanted here beyond K, to make up for rows that will be dropped, is taken to be so on every shard.
	hits := float64(whole.Hits) + float64(max(0, depth-f.query.K))/whole.Share
	return vector.Whole{Hits: int(min(hits, math.MaxInt32)), Share: share * whole.Share}
}

func (f *finder) keepBest(n int) {
	f.ranking.sort(f.rows)
	f.rows = slices.Compact(f.rows)
	f.rows = f.rows[:min(n, len(f.rows))]
}

// searchPart appends to f.rows the best k allowed rows of a part and its updates, and any that tie with the last.
func (f *finder) searchPart(i int, query []float32, k int, whole vector.Whole) error {
	o := vector.Options{Exact: f.query.Exact, Ef: f.query.Ef, Nprobe: f.nprobeOfPart(), Whole: whole, Stop: f.stop}
	o.Overlay = vector.Overlay{Appended: &f.appended[i], Allow: f.allowNew, Source: (*findableVectors)(f)}
	x, first := f.annOf(i), uint32(0)
	if x.Len() > 0 {
		first, o.Allowed = f.parts[i].first, f.counts[i]
	}
	if o.Allowed < x.Len() {
		o.Allow = f.parts[i].bitsOf(f.allow)
		if f.listed != nil {
			o.Listed = f.listed[i].(*vector.Listed)
		}
	}
	f.partHits, _ = x.Search(query, k, o, f.partHits[:0])
	for _, hit := range f.partHits {
		slot := first + hit.Row
		if number := int(hit.Row) - x.Len(); number >= 0 {
			slot = f.unindexed[number].slot
		}
		f.rows = append(f.rows, scored{slot, hit.Score})
	}
	return f.failure
}

// nprobeOfPart returns the lists of one part that hold as large a share of its rows as nprobe lists would of a table
// in one part. By default the number of lists goes with the root of the rows.
func (f *finder) nprobeOfPart() int {
	if f.schema.VectorSpec.Lists > 0 {
		return f.query.Nprobe
	}
	return int(math.Ceil(float64(min(f.query.Nprobe, math.MaxInt32)) / math.Sqrt(float64(f.schema.PartCount))))
}

// findableVectors is a finder as the vector.Source of the unindexed rows that are current and not excluded.
type findableVectors finder

func (f *findableVectors) Vectors(numbers []uint32, out [][]float32) {
	latestVectors{f.dense}.Vectors(numbers, out)
	for i, number := range numbers {
		if _, excluded := slices.BinarySearch(f.excluded, f.unindexed[number].slot); excluded {
			out[i] = nil
		}
	}
}
