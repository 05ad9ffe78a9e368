package vector

import (
	"math"
	"slices"
	"unsafe"

	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/simd"
)

const (
	// fewAppended vectors cost less to read than to choose among.
	fewAppended = 128
	// appendedMargin is how many standard deviations of its codes' error an appended vector is given to reach the hits.
	appendedMargin = 4
	// prefetchedNumbers is how many of a vector are prefetched. The processor sees the rest coming.
	prefetchedNumbers = 64
	// blocksAhead is how many segments ahead of a scan their blocks are prefetched.
	blocksAhead = 4
)

// Overlay is what a search sees of the appended vectors.
type Overlay struct {
	*Appended
	Allow  []uint64 // a bit for each number; nil allows all
	Source Source
}

// searchAppended leaves in s.hits those that score no less than the k-th best of all. The caller breaks ties.
func (s *search) searchAppended(o *Options, plan Plan) {
	s.floor = math.Inf(-1)
	if len(s.hits) == s.k {
		s.floor = s.hits[s.k-1].Score
	}
	s.appended, s.raiseAt = s.appended[:0], 2*s.k
	segments := o.Overlay.segments
	if lists := s.listsInReach(o, plan); lists == nil {
		for _, g := range segments.All {
			s.searchSegment(o, g)
		}
	} else {
		s.searchSegment(o, segments.Get(strays))
		s.searchLists(o, lists, plan == PlanIVF && !o.passesFew(s.rows))
	}
	s.scoreNear(o)
	if len(s.appended) > 0 {
		s.raiseFloor()
	}
}

// searchLists finds some segments before it reads any, so that those cache misses overlap too. It may go by their
// product codes if the search has just done so for the lists' own rows.
func (s *search) searchLists(o *Options, lists []rank.Key, byBlocks bool) {
	var keys [FetchedAtOnce]uint32
	var segments [FetchedAtOnce]*segment
	for some := range slices.Chunk(lists, FetchedAtOnce) {
		for i, list := range some {
			keys[i] = list.Row() + 1
		}
		clear(segments[:])
		o.Overlay.segments.GetAll(keys[:len(some)], segments[:len(some)])
		for _, g := range segments {
			if g != nil {
				simd.Prefetch(unsafe.Slice(g, 1))
			}
		}
		if byBlocks {
			s.searchBlocks(o, some, segments[:len(some)])
			continue
		}
		for _, g := range segments {
			s.searchSegment(o, g)
		}
	}
}

// searchBlocks reads the records of only those vectors whose product codes would have made them candidates among the
// lists' own rows. A segment that is too short for that to pay is read whole.
func (s *search) searchBlocks(o *Options, lists []rank.Key, segments []*segment) {
	var ends [FetchedAtOnce + 1]int
	reach, places := s.prober.Reach(), s.places[:0]
	prefetchPages(segments)
	prefetched := 0
	for i, g := range segments {
		for ; prefetched < min(len(segments), i+blocksAhead); prefetched++ {
			if next := segments[prefetched]; next.hasShortBlocks() {
				next.blocks.Prefetch()
			}
		}
		if g.hasShortBlocks() {
			places = s.lists.Near(&s.prober, &s.query, lists[i], &g.blocks, reach, places)
			s.work.Blocks += (len(g.numbers) + simd.BlockRows - 1) / simd.BlockRows
		} else if g != nil {
			for place := range uint32(len(g.numbers)) {
				places = append(places, place)
			}
		}
		ends[i+1] = len(places)
		for _, place := range places[ends[i]:min(len(places), ends[i]+simd.BlockRows)] {
			g.codes.Prefetch(place)
			simd.Prefetch(g.numbers[place:][:1])
		}
	}
	s.places = places
	for i, g := range segments {
		for some := range slices.Chunk(places[ends[i]:ends[i+1]], batchRows) {
			if s.stopsAfter(len(some)) {
				return
			}
			s.offerAppended(o, g, some)
		}
	}
}

// prefetchPages asks for the first line of each segment's blocks. They lie all over the heap, and so the walks of the
// page table overlap.
func prefetchPages(segments []*segment) {
	var spans [2 * FetchedAtOnce]simd.Span
	n := 0
	for _, g := range segments {
		if g.hasShortBlocks() {
			spans[n], spans[n+1] = g.blocks.Spans()
			n += 2
		}
	}
	simd.PrefetchSpans(spans[:n], 1)
}

// hasShortBlocks reports whether a segment, which may be nil, has blocks that are shorter than its records.
func (g *segment) hasShortBlocks() bool {
	return g != nil && g.blocks.Bytes() < len(g.numbers)*g.codes.Stride()
}

// stopsAfter counts vectors that are read, and now and then looks for a reason to stop.
func (s *search) stopsAfter(count int) bool {
	if s.unpolled += count; s.unpolled < batchRows {
		return false
	}
	if s.stop.Now() {
		return true
	}
	s.unpolled = 0
	return false
}

func (o *Options) passesFew(rows int) bool { return o.Overlay.Allow != nil && 4*o.Allowed < rows }

// listsInReach returns the lists that may hold a hit, or nil for all. Those that were enough for the index's own rows
// are enough for the appended ones.
func (s *search) listsInReach(o *Options, plan Plan) []rank.Key {
	switch {
	case s.lists == nil || plan == PlanExact || o.Overlay.count <= fewAppended:
		return nil
	case plan == PlanIVF:
		return s.prober.Opened()
	case len(s.candidates) < fewHits:
		return nil
	}
	sample := s.candidates[:min(len(s.candidates), rank.Watched(max(s.k, fewHits)))]
	return s.lists.Around(&s.prober, &s.query, sample)
}

// searchSegment tests a filter that passes few first. Any other is tested only on the vectors that are near enough.
func (s *search) searchSegment(o *Options, g *segment) {
	passesFew := o.passesFew(s.rows)
	for first := 0; g != nil && first < len(g.numbers); first += batchRows {
		places, count := s.batch[:min(len(g.numbers)-first, batchRows)], 0
		for i := range places {
			places[count] = uint32(first + i)
			count += bit.Of(!passesFew || hasBit(o.Overlay.Allow, g.numbers[first+i]))
		}
		if s.stopsAfter(count) {
			return
		}
		s.offerAppended(o, g, places[:count])
	}
}

// offerAppended has those of a segment's vectors scored that their codes do not rule out.
func (s *search) offerAppended(o *Options, g *segment, places []uint32) {
	coded, reach := s.codes != nil && !o.Exact && len(places) > 0, math.Inf(1)
	if coded {
		g.codes.Distances(&s.query, places, s.distances[:])
		s.work.Codes += len(places)
		reach = s.reachIn(g)
	}
	for i, place := range places {
		if float64(s.distances[i]) > reach { // an overflow rules nothing out
			continue
		}
		if number := g.numbers[place]; o.Overlay.Allow == nil || hasBit(o.Overlay.Allow, number) {
			s.near = append(s.near, number)
		}
		if len(s.near) == FetchedAtOnce {
			s.scoreNear(o)
			if coded {
				reach = s.reachIn(g)
			}
		}
	}
}

// scoreNear scores the appended vectors that have gathered, whose cache misses then overlap.
func (s *search) scoreNear(o *Options) {
	vectors := s.nearVectors[:len(s.near)]
	o.Overlay.Source.Vectors(s.near, vectors)
	for _, v := range vectors {
		simd.Prefetch(v[:min(len(v), prefetchedNumbers)])
	}
	for i, v := range vectors {
		if v == nil {
			continue
		}
		s.work.Rescored++
		if score := s.scorer.Score(v); score >= s.floor {
			s.appended = append(s.appended, Hit{uint32(s.rows) + s.near[i], score})
		}
	}
	clear(vectors)
	s.near = s.near[:0]
	if len(s.appended) >= s.raiseAt {
		s.raiseFloor()
	}
}

// reachIn returns how far a vector of a segment may seem, by its codes, and yet reach the floor.
func (s *search) reachIn(g *segment) float64 {
	distance := s.gauge.Distance(s.floor)
	mean, deviation := g.codes.MostError(&s.query, g.coarsest, distance)
	return distance + mean + appendedMargin*deviation
}

// raiseFloor merges the appended hits with the others, sets the floor to the k-th best score, and drops those below it.
func (s *search) raiseFloor() {
	s.hits, s.appended = append(s.hits, s.appended...), s.appended[:0]
	s.sortHits()
	if len(s.hits) >= s.k {
		s.floor = s.hits[s.k-1].Score
	}
	for len(s.hits) > s.k && s.hits[len(s.hits)-1].Score < s.floor {
		s.hits = s.hits[:len(s.hits)-1]
	}
	s.raiseAt = max(2*s.k, len(s.hits))
}
