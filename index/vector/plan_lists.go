package vector

import (
	"math"

	"github.com/trawl/trawl/index/internal/ivf"
	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/base/simd"
)

const (
	// denseShare is the least share of rows allowed at which a search first hopes that the filter hardly matters.
	denseShare = 0.5

	// longProbe is how many times as many rows as are wanted the lists may look for with no filter.
	longProbe = 20

	// leastWatched is the fewest rows by which a search of one part of a table can tell that it has settled.
	leastWatched = 12
)

// tryLists answers from the lists, unless a scan would cost less. Where most rows are allowed, it is cheapest to search
// them all for a few more hits. Otherwise, or if the filter refuses too many of those, the lists apply it to each row.
func (s *search) tryLists(o *Options, allowed int) bool {
	share := float64(allowed) / float64(s.rows)
	if s.allow != nil && s.sparse && o.Nprobe == 0 {
		return s.tryListsUnfiltered(o, allowed)
	}
	if s.allow != nil && share >= denseShare && !s.walks(o) {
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
