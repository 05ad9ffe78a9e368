package quant

import (
	"math"
	"math/rand/v2"

	"github.com/trawl/trawl/index/internal/flat"
	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/base/simd"
)

const (
	// A projection has a tile of components for every dimsPerTile dimensions, up to mostComponents. With fewer than
	// leastProjectedDim, it would cost a query about as much as it saves.
	leastProjectedDim = 256
	dimsPerTile       = 1024
	mostComponents    = 2 * simd.BlockRows

	projectionSamples = 500
	powerIterations   = 2
	// leastCaptured is the share of the rows' squared length that the components must hold to be of any use.
	leastCaptured = 0.5
)

// Projection maps a point to its principal components, and the length of what they leave. By the Cauchy-Schwarz
// inequality, two points are then no further apart than before, under either distance.
type Projection struct {
	*Space // of the projected points
	from   *Codes
	basis  *Tiles
	shrink float32 // makes up for the rounding of the basis, which must lengthen no vector
}

// Project finds the principal components of c, by subspace iteration on a sample. It returns nil if they are of no use.
func (c *Codes) Project() *Projection {
	if c.Dim < leastProjectedDim {
		return nil
	}
	rng := rand.New(rand.NewPCG(2, uint64(c.Len())))
	sample, transposed := newMatrix(projectionSamples, c.Dim), newMatrix(c.Dim, projectionSamples)
	var total float64
	for i, v := range sample {
		record := c.record(rng.IntN(c.Len()))
		step := simd.TrailerOf(record).Scale
		for d := range v {
			v[d] = float32(int(record[d])-zeroCode) * step
			transposed[d][i] = v[d]
		}
		total += simd.Dot(v, v)
	}
	rows, columns := tileMatrix(sample), tileMatrix(transposed)
	basis := sample[:min(mostComponents, (c.Dim+dimsPerTile-1)/dimsPerTile*simd.BlockRows)]
	orthonormalize(basis)
	var q Query
	var weights, next []float32
	var captured float64
	for range powerIterations {
		captured = 0
		for _, v := range basis {
			rows.Prepare(&Point{Narrow: v}, &q)
			weights = rows.Measure(&q, weights)
			captured += simd.Dot(weights, weights)
			columns.Prepare(&Point{Narrow: weights}, &q)
			next = columns.Measure(&q, next)
			copy(v, next)
		}
		orthonormalize(basis)
	}
	if useful := captured > leastCaptured*total; !useful {
		return nil
	}
	p := &Projection{
		Space: &Space{Geometry: Geometry{Dim: len(basis) + 1, Product: c.Product}, Wide: c.Wide},
		from:  c, basis: tileMatrix(basis),
	}
	p.shrink = float32(1 / math.Sqrt(p.basis.mostStretch()))
	return p
}

func newMatrix(rows, columns int) [][]float32 {
	m, all := make([][]float32, rows), flat.Make[float32](rows*columns)
	for i := range m {
		m[i] = all[i*columns:][:columns]
	}
	return m
}

// tileMatrix returns tiles that measure minus the product of m with a vector.
func tileMatrix(m [][]float32) *Tiles {
	c := NewCodes(&Space{Geometry: Geometry{Dim: len(m[0]), Product: true}}, len(m))
	rows := make([]uint32, len(m))
	for i, v := range m {
		c.Set(i, &Point{Narrow: v})
		rows[i] = uint32(i)
	}
	return c.Tile(rows)
}

// orthonormalize is the Gram-Schmidt process. A vector that adds no direction becomes zeros.
func orthonormalize(basis [][]float32) {
	for i, v := range basis {
		before := simd.Dot(v, v)
		for _, earlier := range basis[:i] {
			along := float32(simd.Dot(v, earlier))
			for d, x := range earlier[:len(v)] {
				v[d] -= along * x
			}
		}
		var scale float64
		if square := simd.Dot(v, v); square > 1e-8*before {
			scale = 1 / math.Sqrt(square)
		}
		for d, x := range v {
			v[d] = float32(float64(x) * scale)
		}
	}
}

// mostStretch bounds the factor by which a tiled matrix multiplies a squared length, by Gershgorin's theorem.
func (t *Tiles) mostStretch() (most float64) {
	var q Query
	var products []float32
	for row := range uint32(t.rows) {
		t.PrepareRow(row, &q)
		products = t.Measure(&q, products)
		var sum float64
		for _, x := range products {
			sum += math.Abs(float64(x))
		}
		most = max(most, sum)
	}
	return most
}

// place sets out to the projection of what the codes of q stand for.
func (p *Projection) place(q *Query, wide *[simd.Wide]float32, out *Point) {
	scaled := Query{CodeQuery: simd.CodeQuery{Codes: q.Codes, Offset: q.Offset, Scale: q.step * p.shrink}}
	components := p.basis.Measure(&scaled, rank.Resize(out.Narrow, p.Dim))
	rest := math.Sqrt(max(0, float64(q.square)-simd.Dot(components, components)))
	out.Narrow, out.Wide = append(components, float32(rest)), *wide
}
