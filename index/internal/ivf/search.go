package ivf

import (
	"slices"

	"github.com/trawl/trawl/index/internal/flat"
	"github.com/trawl/trawl/index/internal/quant"
	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/base/simd"
)

const (
	// scanStep is how many blocks are scanned against one bound.
	scanStep = 16
	// depthTolerance is for rank.Settled, where the late rows are the last third of those measured.
	depthTolerance = 0.02
	// A search of a fixed width reads at least one byte of one-byte codes for so many of blocks. Otherwise the error of
	// the product codes would cap its recall, however wide it is.
	blockBytesPerCodeByte = 32
)

// Effort bounds a search.
type Effort struct {
	Wanted    int     // how many of the nearest rows matter
	Watched   int     // how many tell whether the search has settled; see rank.Watched
	Measured  int     // how many candidates to measure at first
	Lists     int     // the fewest lists to scan. One without an allowed row does not count
	Rows      int     // the fewest allowed rows to scan
	Fixed     bool    // scan no more than those, and put speed before the last of the recall
	Tolerance float64 // otherwise, for rank.Settled
	Depth     int     // how many candidates to keep at first

	MostLists, MostBlocks, MostDepth int // beyond these the search gives up
}

// Prober is the reusable memory of one search at a time.
type Prober struct {
	route     route
	top, step rank.Top
	trail     []float32 // the distances offered to top, in order
	marks     []mark
	padded    []float32
	query     simd.BlockQuery
	rows      []uint32
	keys      []rank.Key
	distances []float32
	sorter    rank.Sorter
	coder     coder
}

// mark is how far a search had come after one step.
type mark struct{ lists, rows, trail int }

// Search scans the lists nearest to a point, of which q is the prepared form. It returns the rows that seem nearest,
// sorted by the distances of their one-byte codes and valid until p is next used, or nil if it gave up. Unless allow is
// nil, it sees only the rows whose bits are set there.
func (l *Lists) Search(p *Prober, point *quant.Point, q *quant.Query, allow []uint64, e Effort, work *rank.Work,
	stop rank.Stop,
) []rank.Key {
	first := e.Measured
	if e.Fixed {
		first = max(first, len(l.blocks)/l.count()*e.Lists/l.codes.Stride()/blockBytesPerCodeByte)
		e.Depth = max(e.Depth, first+first/2)
	}
	l.prepare(p, point, q)
	p.route.begin(l, q, allow, e.Lists)
	p.top.Reset(e.Depth)
	settled := l.probe(p, q, &e, stop)
	p.route.allow = nil
	work.Codes += l.count()
	work.Lists += p.route.opened
	work.Blocks += len(p.route.visits)
	for depth := e.Depth; settled && !stop.Now(); {
		enough := l.refine(p, q, &e, first)
		work.Codes += len(p.keys)
		if enough || p.route.rows <= depth {
			return p.keys
		}
		if depth *= 4; depth > e.MostDepth {
			break
		}
		p.top.Reset(depth)
		l.scan(p, p.route.visits, stop)
		work.Blocks += len(p.route.visits)
	}
	return nil
}

// probe scans lists, nearest first, until the later half of them holds few of the nearest slots. It leaves those in
// p.top, and reports whether it got that far.
func (l *Lists) probe(p *Prober, q *quant.Query, e *Effort, stop rank.Stop) bool {
	r, watched := &p.route, e.Watched
	p.trail, p.marks = p.trail[:0], append(p.marks[:0], mark{})
	lists, rows := e.Lists, max(e.Rows, watched)
	if !e.Fixed {
		lists, rows = (lists+1)/2, rows/2
	}
	for !stop.Now() {
		done := len(r.visits)
		for (r.lists < lists || r.rows < rows) && r.opened < len(r.nearest) {
			if r.opened >= e.MostLists || len(r.visits) > e.MostBlocks {
				return false
			}
			r.openNext(l, q)
		}
		l.scan(p, r.visits[done:], stop)
		if e.Fixed || r.opened >= len(r.nearest) {
			return true
		}
		if r.lists >= e.Lists && r.rows >= max(e.Rows, watched) && p.settled(watched, e.Tolerance) {
			return true
		}
		p.marks = append(p.marks, mark{r.lists, r.rows, len(p.trail)})
		lists, rows = r.lists+1+r.lists/4, r.rows+r.rows/8
	}
	return false
}

// settled takes the later half both by lists and by rows, since a filter may leave many lists with a row or two.
func (p *Prober) settled(watched int, tolerance float64) bool {
	at := len(p.marks) - 1
	for at > 0 && (7*p.marks[at].lists > 4*p.route.lists || 3*p.marks[at].rows > 2*p.route.rows) {
		at--
	}
	late := simd.CountBelow(p.trail[p.marks[at].trail:], p.top.Reach(watched))
	return rank.Settled(late, watched, tolerance)
}

// refine measures the nearest slots by their rows' one-byte codes, depth at first, and leaves them sorted in p.keys. It
// reports whether it came to slots that were no longer worth it.
func (l *Lists) refine(p *Prober, q *quant.Query, e *Effort, depth int) bool {
	p.keys, p.distances = p.keys[:0], p.distances[:0]
	watched := e.Watched
	if e.Fixed {
		watched = e.Wanted
	}
	for ; ; depth += depth / 2 {
		p.step.Reset(depth)
		p.step.Offer(p.top.Held())
		slots := p.step.Keys()
		if len(slots) <= len(p.keys) {
			return false
		}
		p.rows = p.rows[:0]
		for _, key := range slots[len(p.keys):] {
			p.rows = append(p.rows, key.Row())
		}
		l.measure(p, q, p.rows)
		if len(p.keys) < watched {
			return false
		}
		late := simd.CountBelow(p.distances[2*len(p.keys)/3:], p.keys[watched-1].Distance())
		if rank.Settled(late, watched, depthTolerance) && (e.Fixed || p.outOfReach(slots, e.Wanted)) {
			return true
		}
	}
}

// outOfReach reports whether the last of the measured slots seems too far to be wanted, by more than product codes
// usually err. Counting late rows cannot tell that when they are copies of a few vectors.
func (p *Prober) outOfReach(slots []rank.Key, wanted int) bool {
	var squares float32
	for i, slot := range slots {
		off := slot.Distance() - p.distances[i]
		squares += off * off
	}
	gap := slots[len(slots)-1].Distance() - p.keys[wanted-1].Distance()
	return gap > 0 && gap*gap*float32(len(slots)) >= squares
}

// measure appends the distances of some slots to p.distances, and merges their rows into p.keys. It overwrites slots.
func (l *Lists) measure(p *Prober, q *quant.Query, slots []uint32) {
	rows, done := slots, len(p.keys)
	for i, slot := range slots {
		rows[i] = l.rows[slot]
	}
	p.distances = slices.Grow(p.distances, len(rows))[:done+len(rows)]
	p.keys = slices.Grow(p.keys, len(rows))[:done+len(rows)]
	l.codes.Distances(q, rows, p.distances[done:])
	for i, row := range rows {
		p.keys[done+i] = rank.NewKey(p.distances[done+i], row)
	}
	p.sorter.Sort(p.keys)
}

func (l *Lists) prepare(p *Prober, point *quant.Point, q *quant.Query) {
	p.padded = rank.Resize(p.padded, l.book.dim())
	clear(p.padded[copy(p.padded, point.Narrow):])
	if p.query.Tables == nil {
		p.query.Tables = flat.Make[byte](simd.MaxSubspaces * simd.Words)
	}
	p.query.Tables, p.query.Wide = p.query.Tables[:l.book.subspaces*simd.Words], q.Wide
	l.book.fill(p.padded, &p.query)
	if l.space.Product {
		p.query.Scale *= -1
	} else {
		p.query.Scale *= -2
	}
}

// scan offers the visits' slots to p.top.
func (l *Lists) scan(p *Prober, visits []simd.Visit, stop rank.Stop) {
	for at := 0; at < len(visits); at += scanStep {
		if at%(8*scanStep) == 0 && stop.Now() {
			break
		}
		distances, slots := p.top.Room(scanStep * simd.BlockRows)
		steps := min(scanStep, len(visits)-at)
		near := simd.ScanBlocks(&p.query, l.blocks, visits[at:], steps, p.top.Bound, distances, slots)
		p.trail = append(p.trail, distances[:near]...)
		p.top.Added(near)
	}
}
