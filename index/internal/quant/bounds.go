package quant

import (
	"math"

	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/simd"
)

// boundMargin is how many standard deviations rounding may raise a lower bound.
const boundMargin = 6

// Bounds holds the projections of some rows. Their distances are lower bounds, which spare a scan most of the codes.
type Bounds struct {
	projection *Projection
	tiles      *Tiles
	rows       []uint32
	coarsest   float32 // of the steps
}

// Bounds projects some rows, which it borrows. It is smaller than their Tiles.
func (p *Projection) Bounds(rows []uint32) *Bounds {
	one := NewCodes(p.Space, 1)
	b := &Bounds{projection: p, tiles: one.newTiles(len(rows)), rows: rows}
	var q Query
	var point Point
	for i, row := range rows {
		p.from.prefetchAfter(rows, i)
		p.from.PrepareRow(row, &q)
		if p.Product { // whose records keep no length
			q.square = p.from.square(row, &q)
		}
		p.place(&q, &simd.TrailerOf(p.from.record(int(row))).Wide, &point)
		one.Set(0, &point)
		b.tiles.set(i, one.record(0))
		b.coarsest = max(b.coarsest, one.Step(0))
	}
	return b
}

// square returns the squared length of the narrow dimensions of a row, for which q is prepared. It needs Product.
func (c *Codes) square(row uint32, q *Query) float32 {
	var out [1]float32
	simd.CodeDistances(&simd.CodeQuery{Codes: q.Codes, Offset: q.Offset, Scale: q.step}, c.records, []uint32{row}, out[:])
	return out[0]
}

// Pruner is the reusable memory of one Offer at a time.
type Pruner struct {
	point             Point
	query             Query
	bounds, distances []float32
	rows              []uint32
}

// Offer offers to top, which is empty, every row that may be among the nearest that it keeps. It returns how many it
// had to measure. q is the prepared form of point.
func (b *Bounds) Offer(p *Pruner, point *Point, q *Query, top *rank.Top) (measured int) {
	b.projection.place(q, &point.Wide, &p.point)
	b.tiles.Prepare(&p.point, &p.query)
	p.bounds = b.tiles.Measure(&p.query, p.bounds)
	p.rows, p.distances = rank.Resize(p.rows, len(b.rows)), rank.Resize(p.distances, len(b.rows))

	// The rows with the least bounds tell how near the others would have to be.
	first := top.Cutoff(p.bounds, top.Keeps()*2+8)
	measured = simd.KeepBelow(p.bounds, b.rows, first, p.distances, p.rows)
	b.measure(p, q, measured, top)
	reach := float64(min(top.Bound, top.Reach(top.Keeps())))
	mean, deviation := b.tiles.MostError(&p.query, b.coarsest, reach)
	near, count := simd.KeepBelow(p.bounds, b.rows, float32(reach+mean+boundMargin*deviation), p.distances, p.rows), 0
	for i, bound := range p.distances[:near] {
		p.rows[count] = p.rows[i]
		count += bit.Of(bound >= first)
	}
	top.Bound = math.Nextafter32(top.Bound, float32(math.Inf(1))) // these may tie with a later row that top has
	b.measure(p, q, count, top)
	return measured + count
}

func (b *Bounds) measure(p *Pruner, q *Query, count int, top *rank.Top) {
	b.projection.from.Distances(q, p.rows[:count], p.distances)
	top.Offer(p.distances, p.rows[:count])
}
