package vector

import (
	"math"
	"slices"
	"unsafe"

	"github.com/trawl/trawl/index/internal/quant"
	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/index/internal/trie"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/simd"
)

const (
	// strays is the segment of the vectors that fit no list, which every search reads. That of a list is its number + 1.
	strays = 0
	// fewAppended vectors cost less to read than to choose among.
	fewAppended = 128
	// appendedMargin is how many standard deviations of its codes' error an appended vector is given to reach the hits.
	appendedMargin = 4
	// FetchedAtOnce is the most vectors that a Source is asked for.
	FetchedAtOnce = 32
	// prefetchedNumbers is how many of a vector are prefetched. The processor sees the rest coming.
	prefetchedNumbers = 64
)

// Appended is the vectors that came after an index was built. Each joins the segment of its nearest list, so a search
// reads as small a share of them as of the index's own rows. The zero value has none. A copy does not see what is added
// to the original.
type Appended struct {
	segments       trie.Map[segment]
	count, longest int
}

// segment never changes, but its successor may append to its slices.
type segment struct {
	writer   uint64
	numbers  []uint32
	codes    quant.Codes // empty if the index has none
	coarsest uint32
}

// Source holds appended vectors by their numbers.
type Source interface {
	// Vectors sets out to at most FetchedAtOnce of them, with nil for one that is not to be found.
	Vectors(numbers []uint32, out [][]float32)
}

// Longest returns the most vectors that a segment has held. A search may have to read them all.
func (a *Appended) Longest() int { return a.longest }

// Add appends a vector to those of x. Of two copies of a, only one may be added to under the same writer. When a segment
// has to grow, it drops the vectors that current no longer has.
func (a *Appended) Add(x *Index, number uint32, v []float32, writer uint64, current Source) {
	w := searches.Get().(*search)
	defer searches.Put(w)
	key := uint32(strays)
	if x.codes != nil {
		x.codes.Place(v, &w.point)
	}
	if x.lists != nil {
		if list, fits := x.lists.Assign(&w.prober, &w.point); fits {
			key = list + 1
		}
	}
	var next segment
	if old := a.segments.Get(key); old != nil {
		next = *old
	}
	if next.writer != writer || len(next.numbers) == cap(next.numbers) {
		a.count -= len(next.numbers)
		next = next.regrown(x, writer, current)
		a.count += len(next.numbers)
	}
	next.numbers = append(next.numbers, number)
	if x.codes != nil {
		next.codes.Append(&w.point)
		next.noteStep()
	}
	editor := a.segments.Edit()
	editor.Set(key, &next)
	a.segments = editor.Map
	a.count++
	a.longest = max(a.longest, len(next.numbers))
}

// regrown returns a copy of the current vectors, with room for more.
func (g *segment) regrown(x *Index, writer uint64, current Source) segment {
	var kept []int
	var vectors [FetchedAtOnce][]float32
	for first := 0; first < len(g.numbers); first += FetchedAtOnce {
		numbers := g.numbers[first:min(len(g.numbers), first+FetchedAtOnce)]
		current.Vectors(numbers, vectors[:len(numbers)])
		for i := range numbers {
			if vectors[i] != nil {
				kept = append(kept, first+i)
			}
		}
	}
	room := 4 + len(kept) + len(kept)/2
	next := segment{writer: writer, numbers: make([]uint32, 0, room)}
	if x.codes != nil {
		next.codes = quant.WithRoom(x.codes.Space, room)
	}
	for _, i := range kept {
		next.numbers = append(next.numbers, g.numbers[i])
		if x.codes != nil {
			next.codes.AppendRow(&g.codes, i)
			next.noteStep()
		}
	}
	return next
}

func (g *segment) noteStep() {
	if last := uint32(g.codes.Len() - 1); g.codes.Step(last) > g.codes.Step(g.coarsest) {
		g.coarsest = last
	}
}

// Overlay is what a search sees of the appended vectors.
type Overlay struct {
	*Appended
	Allow  []uint64 // a bit for each number; nil allows all
	Source Source
}

// searchAppended leaves in s.appended those that score no less than the k-th best of all. The caller breaks ties.
func (s *search) searchAppended(o *Options, plan Plan) {
	s.floor = math.Inf(-1)
	if len(s.hits) == s.k {
		s.floor = s.hits[s.k-1].Score
	}
	s.raiseAt = 2 * s.k
	segments := o.Overlay.segments
	if lists := s.listsInReach(o, plan); lists == nil {
		for _, g := range segments.All {
			s.searchSegment(o, g)
		}
	} else {
		s.searchSegment(o, segments.Get(strays))
		s.searchLists(o, lists)
	}
	s.scoreNear(o)
	if len(s.appended) > 0 {
		s.raiseFloor()
	}
}

// searchLists finds some segments before it reads any, so that those cache misses overlap too.
func (s *search) searchLists(o *Options, lists []rank.Key) {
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
		for _, g := range segments {
			s.searchSegment(o, g)
		}
	}
}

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
	passesFew := o.Overlay.Allow != nil && 4*o.Allowed < s.rows
	for first := 0; g != nil && first < len(g.numbers); first += batchRows {
		places, count := s.batch[:min(len(g.numbers)-first, batchRows)], 0
		for i := range places {
			places[count] = uint32(first + i)
			count += bit.Of(!passesFew || hasBit(o.Overlay.Allow, g.numbers[first+i]))
		}
		if s.unpolled += count; s.unpolled >= batchRows {
			if s.stop.Now() {
				return
			}
			s.unpolled = 0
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

// raiseFloor sets the floor to the k-th best score so far, and drops the hits below it.
func (s *search) raiseFloor() {
	own := len(s.hits)
	s.kept = append(s.kept[:0], s.hits...)
	s.hits = append(s.hits, s.appended...)
	s.keepBest()
	if len(s.hits) == s.k {
		s.floor = s.hits[s.k-1].Score
	}
	s.hits = s.above(append(s.hits[:0], s.kept[:own]...))
	s.appended = s.above(s.appended)
	s.raiseAt = 2 * max(s.k, len(s.appended))
}

func (s *search) above(hits []Hit) []Hit {
	kept := hits[:0]
	for _, hit := range hits {
		if hit.Score >= s.floor {
			kept = append(kept, hit)
		}
	}
	return kept
}
