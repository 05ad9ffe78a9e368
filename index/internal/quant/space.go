// Package quant turns vectors into one-byte codes, and estimates distances from them.
//
// A Space first maps vectors to points: centred, scaled to about unit length, and with any oversized dimensions set
// aside, since those would leave the others no precision. Cosine becomes the Euclidean distance between unit vectors.
package quant

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/trawl/trawl/index/internal/flat"
	"github.com/trawl/trawl/internal/base/simd"
)

const (
	trainingRows = 511
	// oversized is how many times the mean square of the smaller dimensions marks a dimension as wide.
	oversized = 16
	// farthest bounds coordinates, so that sums of their squares fit a float32.
	farthest = 1e15
)

// Geometry says how vectors are compared.
type Geometry struct {
	Dim     int
	Unit    bool // scale each vector to length 1 first
	Invert  bool // divide each vector by its squared length first
	Product bool // the distance is minus the dot product, not the squared Euclidean distance
}

// Space maps vectors to points.
type Space struct {
	Geometry
	Wide   []uint32 // dimensions kept as float32
	centre []float64
	gain   float64
}

// Point is a vector in a Space. Narrow has zeros in the wide dimensions.
type Point struct {
	Narrow []float32
	Wide   [simd.Wide]float32
}

// Train fits a space to a sample of vectors, of which there is at least one. It uses medians, so that a few
// extreme rows do not spoil it for the rest.
func Train(g Geometry, vectors []float32) *Space {
	s := &Space{Geometry: g, centre: make([]float64, g.Dim), gain: 1}
	sample := s.sample(vectors)
	column := make([]float64, len(sample))
	squares, lengths := make([]float64, g.Dim), make([]float64, len(sample))
	for d := range g.Dim {
		for i, v := range sample {
			column[i] = v[d]
		}
		if !g.Product { // a shift would change the order of dot products between rows
			s.centre[d] = median(column)
		}
		for i, v := range sample {
			x := v[d] - s.centre[d]
			squares[d] += x * x
			lengths[i] += x * x
		}
	}
	lengths = slices.DeleteFunc(lengths, func(x float64) bool { return x == 0 })
	if len(lengths) > 0 {
		s.gain = 1 / math.Sqrt(median(lengths))
	}
	s.Wide = wideDimensions(squares)
	return s
}

func (s *Space) sample(vectors []float32) [][]float64 {
	n := len(vectors) / s.Dim
	rng := rand.New(rand.NewPCG(1, uint64(n)))
	sample := make([][]float64, trainingRows)
	for i := range sample {
		v := vectors[rng.IntN(n)*s.Dim:][:s.Dim]
		scale := s.Weight(v)
		sample[i] = make([]float64, s.Dim)
		for d, x := range v {
			sample[i][d] = float64(x) * scale
		}
	}
	return sample
}

func median(s []float64) float64 {
	slices.Sort(s)
	return s[len(s)/2]
}

func wideDimensions(squares []float64) []uint32 {
	dims := make([]uint32, len(squares))
	for d := range dims {
		dims[d] = uint32(d)
	}
	if len(dims) <= simd.Wide {
		return dims
	}
	slices.SortStableFunc(dims, func(a, b uint32) int { return cmp.Compare(squares[b], squares[a]) })
	for count := simd.Wide; count > 0; count-- {
		rest := 0.0
		for _, d := range dims[count:] {
			rest += squares[d]
		}
		if squares[dims[count-1]] > oversized*rest/float64(len(dims)-count) {
			return dims[:count]
		}
	}
	return nil
}

// Weight returns what v is multiplied by before it is compared.
func (g Geometry) Weight(v []float32) float64 {
	switch {
	case g.Unit:
		return inverseLength(v)
	case g.Invert:
		inverse := inverseLength(v)
		return inverse * inverse
	default:
		return 1
	}
}

func inverseLength(v []float32) float64 {
	if square := simd.Dot(v, v); square > 0 {
		return 1 / math.Sqrt(square)
	}
	return 1
}

// Equal reports whether two spaces map every vector to the same point.
func (s *Space) Equal(other *Space) bool {
	return s.Geometry == other.Geometry && s.gain == other.gain && slices.Equal(s.Wide, other.Wide) &&
		slices.Equal(s.centre, other.centre)
}

// Place sets p to the point of a stored vector.
func (s *Space) Place(v []float32, p *Point) {
	s.place(v, s.Weight(v), s.gain, p)
}

// Gauge converts a row's similarity to a query into its distance in the space.
type Gauge struct{ offset, slope float64 }

// Distance returns the distance that goes with a similarity.
func (g Gauge) Distance(similarity float64) float64 { return g.offset - g.slope*similarity }

// PlaceQuery sets p to the point of a query.
func (s *Space) PlaceQuery(v []float32, p *Point) Gauge {
	if s.Product { // the query's length changes no order, so it may be on any scale
		scale := inverseLength(v)
		s.place(v, scale, 1, p)
		return Gauge{slope: scale * s.gain}
	}
	s.Place(v, p)
	square := s.gain * s.gain
	if s.Unit {
		return Gauge{offset: 2 * square, slope: 2 * square}
	}
	return Gauge{slope: square}
}

func (s *Space) place(v []float32, scale, gain float64, p *Point) {
	p.Narrow = slices.Grow(p.Narrow[:0], s.Dim)[:s.Dim]
	narrow := p.Narrow
	simd.Shift(v, scale, s.centre, gain, farthest, narrow)
	p.Wide = [simd.Wide]float32{}
	for i, d := range s.Wide {
		p.Wide[i], narrow[d] = narrow[d], 0
	}
}

// Write adds the space to w.
func (s *Space) Write(w *flat.Writer) {
	flat.Put(w, []uint32{uint32(len(s.Wide))})
	flat.Put(w, s.Wide)
	flat.Put(w, []float64{s.gain})
	flat.Put(w, s.centre)
}

// ReadSpace reads what Write wrote.
func ReadSpace(r *flat.Reader, g Geometry) (*Space, error) {
	count := flat.Take[uint32](r, 1)
	if r.Failed() || count[0] > simd.Wide {
		return nil, flat.ErrDamaged
	}
	s := &Space{Geometry: g, Wide: flat.Take[uint32](r, int(count[0]))}
	gain := flat.Take[float64](r, 1)
	s.centre = flat.Take[float64](r, g.Dim)
	if r.Failed() || !flat.AllBelow(s.Wide, g.Dim) {
		return nil, flat.ErrDamaged
	}
	s.gain = gain[0]
	return s, nil
}
