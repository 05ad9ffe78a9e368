package vector

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/trawl/trawl/index/internal/hnsw"
	"github.com/trawl/trawl/index/internal/ivf"
	"github.com/trawl/trawl/index/internal/quant"
	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/base/bit"
)

// Hit is a row and its Similarity to the query.
type Hit struct {
	Row   uint32
	Score float64
}

func (h Hit) beats(other Hit) bool {
	return h.Score > other.Score || h.Score == other.Score && h.Row < other.Row
}

// Options narrow or tune a search. The zero value searches all rows with the calibrated effort.
type Options struct {
	Allow   []uint64    // bit row%64 of word row/64 is set if the row may be a hit; nil allows all
	Allowed int         // how many rows Allow has, or 0 to have them counted; it affects only the plan
	Listed  *Listed     // Allow as List gives it, which makes a scan faster; may be nil
	Exact   bool        // compare the query with every allowed vector
	Ef      int         // HNSW: the candidates to keep while walking
	Nprobe  int         // IVF: the lists to scan
	Stop    func() bool // polled in long loops; once it is true the search ends with PlanStopped and no hits

	Whole   Whole   // the search of a table that this one is a part of, if any
	Overlay Overlay // vectors to search besides the rows

	work *rank.Work // if not nil, it is set to what the search did
}

// Whole is a search of several parts, each of which is asked for more hits than it is likely to have among the best.
// Lists spend little on those further hits. The zero Whole says that all hits matter.
type Whole struct {
	Hits  int     // that it keeps
	Share float64 // of its rows that are in this part
}

// Plan is the way in which a search was answered.
type Plan uint8

// The plans.
const (
	PlanExact   Plan = iota // every allowed float32 vector
	PlanScan                // the codes of every allowed row
	PlanHNSW                // the graph
	PlanIVF                 // the nearest lists
	PlanStopped             // no answer
)

func (p Plan) String() string { return [...]string{"exact", "scan", "hnsw", "ivf", "stopped"}[p] }

// search is the state of one search, and memory that the next one reuses.
type search struct {
	*Index
	scorer Scorer
	k      int
	allow  []uint64
	listed *Listed
	stop   rank.Stop
	work   rank.Work

	point  quant.Point
	query  quant.Query
	gauge  quant.Gauge
	walker hnsw.Walker
	prober ivf.Prober
	top    rank.Top
	hits   []Hit

	candidates []rank.Key // those last rescored
	passes     []bool

	// Of the appended vectors.
	appended          []Hit   // not yet among the hits
	floor             float64 // no lower score matters
	raiseAt, unpolled int
	near              []uint32 // the numbers of those yet to be scored
	places            []uint32 // in segments, of those whose records are yet to be read
	nearVectors       [FetchedAtOnce][]float32

	sorter rank.Sorter
	order  []rank.Key
	spare  []Hit

	batch     [batchRows]uint32
	distances [batchRows]float32
	scores    [batchRows]float64

	tileDistances []float32
	pruner        quant.Pruner
}

var searches = sync.Pool{New: func() any { return new(search) }}

// Search appends to dst the k allowed rows most similar to query, by score descending and then by row. It gives fewer
// only if fewer are allowed. query must be finite and as long as the vectors.
//
// With an Overlay, each of its vectors is a row: Len + its number. There may then be more than k hits, if several tie
// for the last place.
func (x *Index) Search(query []float32, k int, o Options, dst []Hit) ([]Hit, Plan) {
	appended := 0
	if o.Overlay.Appended != nil {
		appended = o.Overlay.count
	}
	k = min(k, x.rows+appended)
	if k <= 0 {
		return dst, PlanExact
	}
	if x.rows > 0 && len(query) != x.spec.Dim {
		panic("vector: the query's length is not the index's")
	}
	s := searches.Get().(*search)
	s.Index = x
	s.scorer = NewScorer(x.spec.Metric, query)
	s.k = k
	s.allow = o.Allow
	s.listed = o.Listed
	s.stop = o.Stop
	s.work = rank.Work{}
	plan := s.run(query, &o)
	if appended > 0 {
		s.searchAppended(&o, plan)
	}
	if o.work != nil {
		*o.work = s.work
	}
	if s.stop.Now() {
		plan = PlanStopped
	} else {
		dst = append(dst, s.hits...)
	}
	s.Index = nil
	s.scorer = Scorer{}
	s.allow = nil
	s.listed = nil
	s.stop = nil
	searches.Put(s)
	return dst, plan
}

// allowed returns how many rows pass the filter.
func (x *Index) allowed(o *Options) int {
	if o.Allow == nil {
		return x.rows
	}
	count := o.Allowed
	if count <= 0 {
		count = 0
		for _, word := range o.Allow {
			count += bits.OnesCount64(word)
		}
	}
	return min(count, x.rows)
}

// keepBest sorts the hits and keeps k.
func (s *search) keepBest() {
	s.sortHits()
	s.hits = s.hits[:min(len(s.hits), s.k)]
}

// sortHits sorts by float32 keys, which is faster and nearly always enough.
func (s *search) sortHits() {
	s.order = rank.Resize(s.order, len(s.hits))
	for i, hit := range s.hits {
		s.order[i] = rank.NewKey(float32(-hit.Score), uint32(i))
	}
	s.sorter.Sort(s.order)
	hits, sorted := rank.Resize(s.spare, len(s.hits)), true
	for i, key := range s.order {
		hits[i] = s.hits[key.Row()]
		sorted = sorted && (i == 0 || hits[i-1].beats(hits[i]))
	}
	if !sorted {
		slices.SortFunc(hits, func(a, b Hit) int { return bit.Of(b.beats(a)) - bit.Of(a.beats(b)) })
	}
	s.hits, s.spare = hits, s.hits
}
