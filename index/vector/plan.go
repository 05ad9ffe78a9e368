package vector

import (
	"math"

	"github.com/trawl/trawl/index/internal/ivf"
	"github.com/trawl/trawl/index/internal/rank"
)

const (
	// Codes pay only if they spare most of the allowed rows from being scored exactly.
	minRowsPerHit = 4
	minScanRows   = 64

	// Costs are counted in rows of a scan of codes.
	walkCost      = 24  // for each candidate of a walk
	rankCost      = 0.5 // for each IVF centroid
	listedRowCost = 0.4 // for each row of a probed list
	candidateCost = 8   // for each IVF candidate

	// Where the codes outgrow a core's cache, each candidate of a walk also waits for memory as long as a scan takes
	// over missBytes.
	cachedBytes = 2 << 20
	missBytes   = 12 << 10

	// luck is how many standard deviations of headroom are left for which rows a filter passes.
	luck = 1.5

	// minProbes is the fewest lists from which a search can tell whether it needs more.
	minProbes = 8

	// maxWalk bounds a walk's candidates, which it keeps in a sorted array.
	maxWalk = 1 << 15
)

// effort is how hard an index is searched.
type effort struct {
	depth float64 // candidates kept: ef, or the rows that IVF measures again by their one-byte codes
	lists float64 // IVF's nprobe
}

// scaled returns the effort that finds factor times as many rows. Further rows cost less each.
func (e effort) scaled(factor float64) effort {
	if factor == 1 {
		return e
	}
	return effort{depth: e.depth * math.Pow(factor, 0.8), lists: e.lists * math.Sqrt(max(factor, 1))}
}

// run chooses a plan and leaves its answer in s.hits. Each plan that cannot answer hands over to a surer one.
func (s *search) run(query []float32, o *Options) Plan {
	allowed := s.allowed(o)
	if s.codes != nil && !o.Exact && allowed > max(minScanRows, minRowsPerHit*s.k) {
		s.gauge = s.codes.PlaceQuery(query, &s.point)
		s.codes.Prepare(&s.point, &s.query)
		switch {
		case s.graph != nil && s.tryIndex(o, allowed):
			return PlanHNSW
		case s.lists != nil && s.tryIndex(o, allowed):
			return PlanIVF
		case s.tryScan(o, allowed):
			return PlanScan
		}
	}
	s.scanExact()
	return PlanExact
}

// firstEffort returns the effort for k hits with no filter, and whether the caller chose it.
func (s *search) firstEffort(o *Options) (e effort, chosen bool) {
	e = s.effort.scaled(float64(s.k) / calibrationK)
	switch {
	case s.graph != nil && o.Ef > 0:
		return effort{depth: float64(max(o.Ef, s.k))}, true
	case s.graph != nil: // fewer hits are hardly easier to walk to
		e.depth = max(e.depth, s.effort.depth)
	case o.Nprobe > 0:
		e.lists, chosen = float64(o.Nprobe), true
	}
	e.depth = max(e.depth, 1.5*float64(s.k))
	return e, chosen
}

// tryIndex answers from the index, unless a scan would cost less. The index knows nothing of filters: if the k-th
// allowed row is the n-th nearest of all, then a search good enough for n rows has found the k, however the filter
// lies among the vectors. So it guesses n from the share of rows allowed, and searches again while it guessed too low.
func (s *search) tryIndex(o *Options, allowed int) bool {
	k, budget := float64(s.k), float64(allowed)
	share := float64(allowed) / float64(s.rows)
	n := (k + luck*math.Sqrt(k*(1-share))) / share
	if s.cost(effort{depth: n}) > budget {
		return false
	}
	first, chosen := s.firstEffort(o)
	for !s.stop.Now() {
		e := first.scaled(n / k)
		if n > k {
			e.depth = max(e.depth, 2*n)
		}
		budget -= s.cost(e)
		if budget < 0 {
			return false
		}
		found := s.candidates(e, int(n), chosen)
		passing, reached := s.keepAllowed(found)
		switch {
		case len(passing) < s.k: // go by the share of the candidates that passed
			n = max(2*n, float64(len(found))*k/(float64(len(passing))+k/4))
		case float64(reached) > 1.1*n:
			n = 1.2 * float64(reached)
		case s.rescore(passing) || chosen:
			return true
		default:
			n *= 3
		}
	}
	return false
}

func (s *search) cost(e effort) float64 {
	switch {
	case s.lists != nil:
		lists := float64(s.lists.Count())
		return lists*rankCost + min(1, e.lists/lists)*float64(s.rows)*listedRowCost + e.depth*candidateCost
	case e.depth > maxWalk:
		return math.Inf(1)
	case s.rows*s.codes.Stride() > cachedBytes:
		return e.depth * (walkCost + missBytes/float64(s.codes.Stride()))
	default:
		return e.depth * walkCost
	}
}

// candidates searches the index, with no filter, for the wanted nearest rows. It may end early, unless the caller
// chose the effort.
func (s *search) candidates(e effort, wanted int, chosen bool) []rank.Key {
	depth, lists := int(e.depth), max(1, int(min(e.lists, ivf.MaxLists)))
	least := func(ease int) int { return min(depth, max(depth/ease, 2*wanted)) }
	switch {
	case s.graph != nil && chosen:
		return s.graph.Search(&s.walker, &s.query, wanted, depth, depth, s.stop)
	case s.graph != nil:
		return s.graph.Search(&s.walker, &s.query, wanted, least(s.ease), depth, s.stop)
	}
	// The stored ease guards the promise, which a chosen nprobe has given up.
	bounds := ivf.Effort{
		Wanted: wanted, LeastLists: lists, MostLists: min(lists, s.lists.Count()),
		LeastDepth: least(mostEase), MostDepth: depth,
	}
	if !chosen {
		bounds.LeastLists, bounds.LeastDepth = max(minProbes, lists/s.ease), least(s.ease)
	}
	return s.lists.Search(&s.prober, &s.point, &s.query, bounds, s.stop)
}

// keepAllowed drops the keys that the filter refuses. It also returns how many keys it took to reach k allowed ones.
func (s *search) keepAllowed(keys []rank.Key) (passing []rank.Key, reached int) {
	if s.allow == nil {
		return keys, s.k
	}
	passing = keys[:0]
	for i, key := range keys {
		if word := int(key.Row() / 64); word < len(s.allow) && s.allow[word]>>(key.Row()%64)&1 != 0 {
			passing = append(passing, key)
			if len(passing) == s.k {
				reached = i + 1
			}
		}
	}
	return passing, reached
}

// tryScan scans the codes, keeping more candidates each time that they prove too coarse to settle the answer.
// A caller who asks a graph for fewer candidates than a scan would begin with gets that many.
func (s *search) tryScan(o *Options, allowed int) bool {
	depth := 2*s.k + errorSamples
	if s.graph != nil && o.Ef > 0 && o.Ef < depth {
		s.rescore(s.scanCodes(max(o.Ef, s.k)))
		return true
	}
	for ; depth < allowed/2; depth *= 8 {
		if s.rescore(s.scanCodes(depth)) {
			return true
		}
	}
	return false
}
