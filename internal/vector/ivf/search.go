package ivf

import (
	"math"

	"github.com/trawl/trawl/internal/simd"
	"github.com/trawl/trawl/internal/vector/flat"
	"github.com/trawl/trawl/internal/vector/quant"
	"github.com/trawl/trawl/internal/vector/rank"
)

// scanStep is how many blocks are scanned against one bound.
const scanStep = 16

// Prober is the reusable memory of one search at a time.
type Prober struct {
	top       rank.Top
	padded    []float32
	query     simd.BlockQuery
	visits    []simd.Visit
	keys      []rank.Key
	distances []float32
	sorter    rank.Sorter
}

// Search scans the nprobe lists nearest to a point, of which q is the prepared form. It returns the depth rows that
// seem nearest, sorted by the distances of their one-byte codes, valid until p is next used.
func (l *Lists) Search(p *Prober, point *quant.Point, q *quant.Query, nprobe, depth int, stop rank.Stop) []rank.Key {
	l.planVisits(p, q, nprobe)
	l.prepare(p, point, q)
	l.scan(p, depth, stop)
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

// planVisits lists the blocks of the nearest lists, nearest first so that the bound tightens early.
func (l *Lists) planVisits(p *Prober, q *quant.Query, nprobe int) {
	p.distances = rank.Resize(p.distances, l.count())
	l.probes.Distances(q, l.everyList, p.distances)
	p.top.Reset(nprobe)
	p.top.Offer(p.distances, l.everyList)
	p.visits = p.visits[:0]
	for _, key := range p.top.Keys() {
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

// scan leaves the nearest slots in p.top.
func (l *Lists) scan(p *Prober, depth int, stop rank.Stop) {
	p.top.Reset(depth)
	for at := 0; at < len(p.visits); at += scanStep {
		if at%(8*scanStep) == 0 && stop.Now() {
			return
		}
		distances, slots := p.top.Room(scanStep * simd.BlockRows)
		steps := min(scanStep, len(p.visits)-at)
		p.top.Added(simd.ScanBlocks(&p.query, l.blocks, p.visits[at:], steps, p.top.Bound, distances, slots))
	}
}
