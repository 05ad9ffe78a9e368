package ivf

import (
	"math"
	"slices"

	"github.com/trawl/trawl/index/internal/flat"
	"github.com/trawl/trawl/index/internal/quant"
	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/base/simd"
)

const (
	// scanStep is how many blocks are scanned against one bound.
	scanStep = 16
	// firstDepth is how many rows, for each that is wanted, are measured before a search asks whether that is enough.
	firstDepth = 4
)

// Effort bounds a search, which ends sooner if more work stops finding nearer rows.
type Effort struct {
	Wanted                int // how many of the nearest rows matter
	LeastLists, MostLists int
	LeastDepth, MostDepth int // rows to measure by their one-byte codes
}

// Prober is the reusable memory of one search at a time.
type Prober struct {
	lists, top, step rank.Top
	padded           []float32
	query            simd.BlockQuery
	visits           []simd.Visit
	rows             []uint32
	keys             []rank.Key
	distances        []float32
	sorter           rank.Sorter
}

// Search scans the lists nearest to a point, of which q is the prepared form. It returns the rows that seem nearest,
// sorted by the distances of their one-byte codes, valid until p is next used.
func (l *Lists) Search(p *Prober, point *quant.Point, q *quant.Query, e Effort, stop rank.Stop) []rank.Key {
	l.prepare(p, point, q)
	l.probe(p, q, e, stop)
	l.refine(p, q, e)
	return p.keys
}

// probe leaves the nearest slots in p.top.
func (l *Lists) probe(p *Prober, q *quant.Query, e Effort, stop rank.Stop) {
	nearest, watched := l.nearestLists(p, q, e.MostLists), min(2*e.Wanted, e.MostDepth)
	p.top.Reset(e.MostDepth)
	for from, to := 0, e.LeastLists; from < len(nearest); from, to = to, 2*to {
		reach := p.top.Reach(watched)
		l.planVisits(p, q, nearest[from:min(to, len(nearest))])
		if found := l.scan(p, reach, stop); reach <= math.MaxFloat32 && rank.Settled(found, watched) {
			return
		}
	}
}

// refine measures the nearest slots by their rows' one-byte codes, and leaves them sorted in p.keys.
func (l *Lists) refine(p *Prober, q *quant.Query, e Effort) {
	p.keys, p.distances = p.keys[:0], p.distances[:0]
	slots, depth := p.top.Rows(), max(e.LeastDepth, firstDepth*e.Wanted)
	if 2*depth > len(slots) {
		l.measure(p, q, slots)
		return
	}
	for ; len(p.keys) < len(slots); depth *= 2 {
		p.step.Reset(depth)
		p.step.Offer(p.top.Held())
		p.rows = p.rows[:0]
		for _, key := range p.step.Keys()[len(p.keys):] {
			p.rows = append(p.rows, key.Row())
		}
		l.measure(p, q, p.rows)
		late := simd.CountBelow(p.distances[len(p.keys)/2:], p.keys[e.Wanted].Distance())
		if rank.Settled(late, e.Wanted) {
			return
		}
	}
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

// nearestLists returns n lists, nearest first so that the bound tightens early.
func (l *Lists) nearestLists(p *Prober, q *quant.Query, n int) []rank.Key {
	p.distances = rank.Resize(p.distances, l.count())
	l.probes.Distances(q, l.everyList, p.distances)
	p.lists.Reset(n)
	p.lists.Offer(p.distances, l.everyList)
	return p.lists.Keys()
}

func (l *Lists) planVisits(p *Prober, q *quant.Query, lists []rank.Key) {
	p.visits = p.visits[:0]
	for _, key := range lists {
		list := key.Row()
		base := key.Distance() - l.probes.WideTerm(q, list) // blocks have the rows' own wide dimensions
		for block, left := l.first[list], int(l.sizes[list]); left > 0; block, left = block+1, left-simd.BlockRows {
			occupied := uint32(math.MaxUint32) >> max(0, simd.BlockRows-left)
			p.visits = append(p.visits, simd.Visit{Block: block, Base: base, Occupied: occupied})
		}
	}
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

// scan offers the visits' slots to p.top, and returns how many of them were nearer than reach.
func (l *Lists) scan(p *Prober, reach float32, stop rank.Stop) (found int) {
	for at := 0; at < len(p.visits); at += scanStep {
		if at%(8*scanStep) == 0 && stop.Now() {
			break
		}
		distances, slots := p.top.Room(scanStep * simd.BlockRows)
		steps := min(scanStep, len(p.visits)-at)
		near := simd.ScanBlocks(&p.query, l.blocks, p.visits[at:], steps, p.top.Bound, distances, slots)
		found += simd.CountBelow(distances[:near], reach)
		p.top.Added(near)
	}
	return found
}
