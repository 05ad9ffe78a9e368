package vector

import (
	"math"

	"github.com/trawl/trawl/index/internal/hnsw"
	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/base/bit"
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

	// walkedShare is the least share of a table at which a default search of a part walks its graph.
	walkedShare = 0.3
	// longWalk is how many times as many rows as are wanted a walk may look for.
	longWalk = 3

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
		case s.walks(o) && s.tryGraph(o, allowed):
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

// walks reports whether the graph is tried first. A walk costs nearly as much in a small part as in the whole table,
// while the lists divide their work.
func (s *search) walks(o *Options) bool {
	ofMany := o.Whole.Hits > 0 && o.Whole.Share < walkedShare
	return s.graph != nil && (o.Ef > 0 || s.lists == nil || !ofMany)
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

// keepAllowed drops the keys that the filter refuses. It also returns how many keys it took to reach k allowed ones.
func (s *search) keepAllowed(keys []rank.Key) (passing []rank.Key, reached int) {
	if s.allow == nil {
		return keys, s.k
	}
	// The bits are read first, so that their cache misses overlap. Behind a store whose place hangs on the last, none would.
	s.passes = rank.Resize(s.passes, len(keys))
	allow, passes, count := s.allow, s.passes[:len(keys)], 0
	for i, key := range keys {
		passes[i] = hasBit(allow, key.Row())
	}
	for i, key := range keys {
		reached += bit.Of(count < s.k)
		keys[count] = key
		count += bit.Of(passes[i])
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
