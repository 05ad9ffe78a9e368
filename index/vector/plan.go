package vector

import (
	"math"

	"github.com/trawl/trawl/index/internal/hnsw"
	"github.com/trawl/trawl/index/internal/ivf"
	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/simd"
)

const (
	// Codes pay only if they spare most of the allowed rows from being scored exactly.
	minRowsPerHit = 4
	minScanRows   = 64

	// Costs are counted in rows of a scan of codes.
	walkCost      = 24  // for each candidate of a walk
	rankCost      = 0.5 // for each IVF centroid
	listedRowCost = 0.4 // for each row of a probed list
	candidateCost = 3   // for each IVF candidate

	// maskBytes is how much of the codes a scan gets through while IVF looks up a row in the filter.
	maskBytes = 20

	// Where the codes outgrow a core's cache, each candidate of a walk also waits for memory as long as a scan takes
	// over missBytes.
	cachedBytes = 2 << 20
	missBytes   = 12 << 10

	// luck is how many standard deviations of headroom are left for which rows a filter passes.
	luck = 1.5

	// denseShare is the least share of rows allowed at which a search first hopes that the filter hardly matters.
	denseShare = 0.5
	// longWalk is how many times as many rows as are wanted a walk may look for.
	longWalk = 3
	// longProbe is the same for the lists, where they must not apply the filter.
	longProbe = 20

	// leastWatched is the fewest rows by which a search of one part of a table can tell that it has settled.
	leastWatched = 12

	// A long scan keeps a candidate for so many rows, which costs it little and may spare it a second pass.
	rowsPerCandidate = 256

	// maxWalk bounds a walk's candidates, which it keeps in a sorted array.
	maxWalk = 1 << 15
)

// run chooses a plan and leaves its answer in s.hits. Each plan that cannot answer hands over to a surer one.
func (s *search) run(query []float32, o *Options) Plan {
	allowed := s.allowed(o)
	if s.graph != nil {
		o.Nprobe = 0
	}
	if s.codes != nil && !o.Exact {
		s.gauge = s.codes.PlaceQuery(query, &s.point)
		s.codes.Prepare(&s.point, &s.query)
		switch {
		case allowed <= max(minScanRows, minRowsPerHit*s.k):
		case s.graph != nil && s.tryGraph(o, allowed):
			return PlanHNSW
		case s.lists != nil && s.tryLists(o, allowed):
			return PlanIVF
		case s.tryScan(o, allowed):
			return PlanScan
		}
	}
	s.scanExact()
	return PlanExact
}

// reachFor guesses how many of the nearest rows hold k allowed ones, if the filter has nothing to do with the vectors.
func (s *search) reachFor(share float64) float64 {
	k := float64(s.k)
	return (k + luck*math.Sqrt(k*(1-share))) / share
}

// tryGraph answers from the graph, unless a scan would cost less. The graph knows nothing of filters: if the k-th
// allowed row is the n-th nearest of all, then a walk good enough for n rows has found the k, however the filter
// lies among the vectors. So it guesses n, and walks again while it guessed too low. The lists apply a filter to each
// row, so it leaves to them what would take a much longer walk than with no filter.
func (s *search) tryGraph(o *Options, allowed int) bool {
	k, share := float64(s.k), float64(allowed)/float64(s.rows)
	n, budget := s.reachFor(share), float64(allowed)/s.candidateWalkCost()
	for !s.stop.Now() {
		if s.lists != nil && n > longWalk*max(k, fewHits) {
			return false
		}
		ef := s.efFor(o, n)
		if ef > min(budget, maxWalk) {
			return false
		}
		var found []rank.Key
		if o.Ef > 0 {
			found = s.graph.Walk(&s.walker, &s.query, int(ef), &s.work, s.stop)
		} else {
			found = s.graph.Search(&s.walker, &s.query, hnsw.Effort{
				Wanted: max(int(n), fewHits), Least: int(ef), Most: int(min(budget, maxWalk)),
				Tolerance: s.walking.at(n).tolerance,
			}, &s.work, s.stop)
		}
		if found == nil {
			return false
		}
		budget -= max(ef, float64(len(found)))
		passing, reached := s.keepAllowed(found)
		switch {
		case len(passing) < s.k: // go by the share of the candidates that passed
			n = max(2*n, s.reachFor(share), float64(len(found))*k/(float64(len(passing))+share*k/4))
		case float64(reached) > 1.1*n:
			n = 1.2 * float64(reached)
		case s.rescore(passing) || o.Ef > 0:
			return true
		default:
			n *= 3
		}
	}
	return false
}

// efFor returns the candidates with which a walk for the n nearest rows begins.
func (s *search) efFor(o *Options, n float64) float64 {
	ef, k := float64(max(o.Ef, s.k)), float64(s.k)
	switch {
	case o.Ef == 0:
		return max(s.walking.at(n).least, float64(rank.Watched(max(int(n), fewHits))))
	case n > k:
		return max(ef*math.Pow(n/k, 0.8), 2*n) // further rows cost less each
	default:
		return ef
	}
}

func (x *Index) candidateWalkCost() float64 {
	if x.rows*x.codes.Stride() > cachedBytes {
		return walkCost + missBytes/float64(x.codes.Stride())
	}
	return walkCost
}

// tryLists answers from the lists, unless a scan would cost less. Where most rows are allowed, it is cheapest to search
// them all for a few more hits. Otherwise, or if the filter refuses too many of those, the lists apply it to each row.
func (s *search) tryLists(o *Options, allowed int) bool {
	share := float64(allowed) / float64(s.rows)
	if s.allow != nil && s.sparse && o.Nprobe == 0 {
		return s.tryListsUnfiltered(o, allowed)
	}
	if s.allow != nil && share >= denseShare && s.graph == nil {
		n := s.reachFor(share)
		found := s.probe(o, n, nil, allowed)
		if found == nil {
			return false
		}
		passing, reached := s.keepAllowed(found)
		if len(passing) >= s.k && float64(reached) <= 1.25*n && (s.rescore(passing) || o.Nprobe > 0) {
			return true
		}
	}
	for n := float64(s.k); !s.stop.Now(); n *= 3 {
		found := s.probe(o, n, s.allow, allowed)
		if len(found) < s.k {
			return false
		}
		if s.rescore(found) || o.Nprobe > 0 {
			return true
		}
	}
	return false
}

// tryListsUnfiltered looks for ever more of the nearest rows, as tryGraph does, until k of them are allowed. It is for
// sparse rows. Past those that are mostly about a topic, the ones that touch on it lie thinly in all lists, and a search
// for the few that a filter leaves would end before it had met any.
func (s *search) tryListsUnfiltered(o *Options, allowed int) bool {
	likely := s.reachFor(float64(allowed) / float64(s.rows))
	for n := likely; n <= longProbe*float64(max(s.k, fewHits)) && !s.stop.Now(); {
		found := s.probe(o, n, nil, allowed)
		if found == nil {
			return false
		}
		o.Whole = Whole{} // as under any filter that refuses what is near
		switch passing, reached := s.keepAllowed(found); {
		case len(passing) < s.k:
			n = 4 * max(n, float64(len(found)))
		case float64(reached) > max(1.25*likely, n/3): // a search misses mostly the last of its rows
			n = 4 * float64(reached)
		case s.rescore(passing):
			return true
		default:
			n *= 3
		}
	}
	return false
}

// probe searches the lists for the n nearest rows that allow passes. It returns nil rather than cost more than a scan.
func (s *search) probe(o *Options, n float64, allow []uint64, allowed int) []rank.Key {
	count := float64(s.lists.Count())
	e, listRows := s.probing.at(n), float64(s.rows)/count
	if o.Nprobe > 0 {
		e.least = float64(o.Nprobe) * math.Sqrt(n/float64(s.k))
	}
	lists, budget := min(e.least, count), float64(allowed)-count*rankCost
	bounds := ivf.Effort{
		Lists: max(1, int(lists)), Fixed: o.Nprobe > 0, Tolerance: e.tolerance,
		MostLists: s.lists.Count(), MostBlocks: math.MaxInt, MostDepth: int(budget / candidateCost),
	}
	whole := o.Whole
	if allow != nil && !bounds.Fixed {
		// If a filter refuses what is near, the hits lie thinly over many lists, and a few watched rows settle too soon.
		whole = Whole{}
	}
	s.watch(&bounds, n, whole)
	bounds.Depth = int(max(1, e.depth) * float64(max(bounds.Measured, 2*fewHits)))
	cost := lists * listRows * listedRowCost
	if allow != nil {
		// A filter that is spread evenly needs more lists, by the root of its share. One that fills the lists does not.
		root, maskCost := math.Sqrt(float64(allowed)/float64(s.rows)), maskBytes/float64(s.codes.Stride())
		bounds.Rows = int(lists * listRows * root)
		bounds.MostLists = int(budget / (listRows * maskCost))
		bounds.MostBlocks = int(budget / (simd.BlockRows * listedRowCost))
		cost = min(lists/root, count) * listRows * (listedRowCost + maskCost)
	}
	if cost+float64(bounds.Depth)*candidateCost > budget {
		return nil
	}
	return s.lists.Search(&s.prober, &s.point, &s.query, allow, bounds, &s.work, s.stop)
}

// watch sets how many of the n nearest rows matter, how many tell whether the search has settled, and how many are
// measured at first. The parts of a table divide those among them, so that together they are about as sure as one.
func (s *search) watch(e *ivf.Effort, n float64, whole Whole) {
	least := fewHits
	if e.Fixed {
		least = 1
	}
	e.Wanted = max(int(n), least)
	e.Watched = rank.Watched(e.Wanted)
	e.Measured = 2 * e.Watched
	if whole.Hits == 0 || whole.Share == 1 {
		return
	}
	shareOf := func(rows int) int { return int(math.Ceil(float64(rows) * whole.Share)) }
	inAll := max(int(min(n*float64(whole.Hits)/float64(s.k), maxRows)), least)
	e.Watched = min(e.Watched, max(shareOf(rank.Watched(inAll)), leastWatched))
	if e.Fixed {
		e.Wanted = min(e.Wanted, shareOf(inAll))
		e.Measured = max(2*e.Watched, int(1.5*n))
	} else { // a short sample must reach further to show that the product codes hide nothing
		e.Wanted = min(e.Wanted, e.Watched)
		e.Measured = min(e.Measured, max(4*e.Watched, int(1.5*n)))
	}
}

// keepAllowed drops the keys that the filter refuses. It also returns how many keys it took to reach k allowed ones.
func (s *search) keepAllowed(keys []rank.Key) (passing []rank.Key, reached int) {
	if s.allow == nil {
		return keys, s.k
	}
	count := 0
	for _, key := range keys { // with no branch, so that the reads of the bits overlap
		reached += bit.Of(count < s.k)
		keys[count] = key
		count += bit.Of(hasBit(s.allow, key.Row()))
	}
	return keys[:count], reached
}

func hasBit(words []uint64, i uint32) bool {
	return int(i/64) < len(words) && words[i/64]>>(i%64)&1 != 0
}

// tryScan scans the codes, keeping more candidates each time that they prove too coarse to settle the answer.
// A caller who asks a graph for fewer candidates than a scan would begin with gets that many.
func (s *search) tryScan(o *Options, allowed int) bool {
	depth := 2*s.k + errorSamples
	if s.graph != nil && o.Ef > 0 && o.Ef < depth {
		s.rescore(s.scanCodes(max(o.Ef, s.k)))
		return true
	}
	for depth = max(depth, allowed/rowsPerCandidate); depth < allowed/2; depth *= 8 {
		if s.rescore(s.scanCodes(depth)) {
			return true
		}
	}
	return false
}
