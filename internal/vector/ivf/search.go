package ivf

import (
	"math"

	"github.com/trawl/trawl/internal/simd"
	"github.com/trawl/trawl/internal/vector/flat"
	"github.com/trawl/trawl/internal/vector/quant"
	"github.com/trawl/trawl/internal/vector/rank"
)

const (
	// scanStep is how many blocks are scanned against one bound.
	scanStep = 16
	// A search ends when doubling its lists changed less than this share of its candidates. What is still missing
	// falls at least as fast as the lists grow, so it is then no more than that.
	settledShare = 0.04
)

// Probes is how many lists a search scans: Least, and then up to Most while that finds nearer rows.
type Probes struct{ Least, Most int }

// Prober is the reusable memory of one search at a time.
type Prober struct {
	lists     rank.Top
	top       rank.Top
	padded    []float32
	query     simd.BlockQuery
	visits    []simd.Visit
	keys      []rank.Key
	distances []float32
	sorter    rank.Sorter
}

// Search scans the lists nearest to a point, of which q is the prepared form. It returns the depth rows that
// seem nearest, sorted by the distances of their one-byte codes, valid until p is next used.
func (l *Lists) Search(p *Prober, point *quant.Point, q *quant.Query, probes Probes, depth int, stop rank.Stop) []rank.Key {
	nearest := l.nearestLists(p, q, probes.Most)
	l.prepare(p, point, q)
	p.top.Reset(depth)
	for from, to := 0, probes.Least; from < len(nearest); from, to = to, 2*to {
		l.planVisits(p, q, nearest[from:min(to, len(nearest))])
		if found := l.scan(p, stop); from > 0 && p.top.Full() && float64(found) < settledShare*float64(depth) {
			break
		}
	}
	rows := p.top.Rows()
	for i, slot := range rows {
		rows[i] = l.rows[slot]
	}
	p.distances, p.keys = rank.Resize(p.distances, len(rows)), rank.Resize(p.keys, len(rows))
	l.codes.Distances(q, rows, p.distances)
	for i, row := range rows {
		p.keys[i] = rank.NewKey(p.distances[i], row)
	}
	p.sorter.Sort(p.keys)
	return p.keys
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
			p.visits = append(p.visits, simd.Visit{Block: block, Base: base, Occupied: math.MaxUint32 >> max(0, simd.BlockRows-left)})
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

// scan offers the visits' slots to p.top, and returns how many were near enough for it.
func (l *Lists) scan(p *Prober, stop rank.Stop) (found int) {
	p.top.Tighten()
	for at := 0; at < len(p.visits); at += scanStep {
		if at%(8*scanStep) == 0 && stop.Now() {
			break
		}
		distances, slots := p.top.Room(scanStep * simd.BlockRows)
		steps := min(scanStep, len(p.visits)-at)
		near := simd.ScanBlocks(&p.query, l.blocks, p.visits[at:], steps, p.top.Bound, distances, slots)
		p.top.Added(near)
		found += near
	}
	return found
}
