package ivf

import (
	"math"
	"slices"

	"github.com/trawl/trawl/index/internal/quant"
	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/simd"
)

const (
	// A point fits a list if its squared distance from the centroid is at most so many times the median.
	fitting = 3
	// It strains the model by strainSlope for each median by which that distance exceeds the median, up to maxStrain.
	strainSlope, maxStrain = 2, 8
)

// Coded is all that lists need of a point, so that a search and a fold can place it without its vector. It has the
// list's number, plus MaxLists if the point fits, the bits of its strain and of its columns, and then its product codes.
type Coded []uint32

const (
	codedList = iota
	codedStrain
	codedColumns

	codesPerNumber = 8
)

// List returns the point's nearest list.
func (c Coded) List() uint32 { return c[codedList] % MaxLists }

// Fits reports whether the point is like the rows that the lists were made for.
func (c Coded) Fits() bool { return c[codedList] >= MaxLists }

func (c Coded) strain() float32 { return math.Float32frombits(c[codedStrain]) }

func (m *model) columnsAndCodes(c Coded) (columns, codes []uint32) {
	end := codedColumns + simd.FirstWideColumn + len(m.space.Wide)
	return c[codedColumns:end], c[end:]
}

// coder is the reusable memory of code.
type coder struct {
	assigner
	unit  []float32
	coded Coded
}

// Code codes a new point for its nearest list. The result is valid until p is next used.
func (l *Lists) Code(p *Prober, point *quant.Point) Coded {
	p.coder.coded = l.code(&p.coder, point, p.coder.coded)
	return p.coder.coded
}

// CodesAlike reports whether both code every point the same, as they do if one was rebuilt from the other.
func (l *Lists) CodesAlike(other *Lists) bool {
	return l.quantizationError == other.quantizationError && l.space.Equal(other.space) &&
		slices.Equal(l.book.words, other.book.words) && slices.Equal(l.centroids, other.centroids)
}

// code uses the memory of c, if that has room.
func (m *model) code(w *coder, point *quant.Point, c Coded) Coded {
	list, squaredError := w.assign(m.euclidean, point)
	c = m.encode(w, point, int(list), c)
	c[codedList] = list + MaxLists*uint32(bit.Of(squaredError <= fitting*m.quantizationError))
	c[codedStrain] = math.Float32bits(m.strainOf(point, int(list)))
	return c
}

func (m *model) strainOf(point *quant.Point, list int) float32 {
	centroid := m.centroid(list)
	squaredError := simd.SquaredDistance(point.Narrow, centroid.Narrow)
	for i, x := range point.Wide {
		apart := float64(x) - float64(centroid.Wide[i])
		squaredError += apart * apart
	}
	misfit := squaredError / max(float64(m.quantizationError), 1e-18)
	return float32(max(0, min(maxStrain, strainSlope*(misfit-1))))
}

// offset sets w.unit to the direction from a list's centroid to a point, and returns the distance.
func (m *model) offset(w *coder, point *quant.Point, list int) float32 {
	w.unit = rank.Resize(w.unit, m.book.dim())
	clear(w.unit)
	centroid := m.centroid(list).Narrow
	for d, x := range point.Narrow {
		w.unit[d] = x - centroid[d]
	}
	length := math.Sqrt(simd.Dot(w.unit, w.unit))
	inverse := float32(1 / max(length, 1e-18))
	for d := range w.unit {
		w.unit[d] *= inverse
	}
	return float32(length)
}

// encode returns a point's columns and codes, in the memory of c if that has room. With c the centroid, r the offset
// and r' its approximation by scaled words,
//
//	|q - c - r|² ≈ |q - c|² + (|r|² + 2c·r') - 2q·r'
//
// The middle term is stored as the bias and the last needs one set of tables for all lists. The scale makes r' reach
// as far along r as r does, without which near rows would seem farther than they are.
func (m *model) encode(w *coder, point *quant.Point, list int, c Coded) Coded {
	length, book := m.offset(w, point, list), &m.book
	c = rank.Resize(c, codedColumns+simd.FirstWideColumn+len(m.space.Wide)+(book.subspaces+codesPerNumber-1)/codesPerNumber)
	clear(c)
	columns, codes := m.columnsAndCodes(c)
	centroid := m.centroid(list).Narrow
	var along, withCentroid float32
	for s := range book.subspaces {
		word := book.nearest(s, w.unit)
		codes[s/codesPerNumber] |= uint32(word) << (s % codesPerNumber * 4)
		for d := s * book.span; d < min(len(centroid), (s+1)*book.span); d++ {
			along += book.words[d*simd.Words+word] * w.unit[d]
			withCentroid += book.words[d*simd.Words+word] * centroid[d]
		}
	}
	scale := length / max(along, 0.25)
	columns[simd.ScaleColumn] = math.Float32bits(scale)
	if !m.space.Product {
		columns[simd.BiasColumn] = math.Float32bits(length*length + 2*scale*withCentroid)
	}
	for i := range m.space.Wide {
		columns[simd.FirstWideColumn+i] = math.Float32bits(point.Wide[i])
	}
	return c
}

// put writes a point in an empty lane of a block.
func (m *model) put(c Coded, block []byte, lane int) {
	columns, codes := m.columnsAndCodes(c)
	for s := range uint(m.book.subspaces) {
		simd.SetCode(block, int(s), lane, byte(codes[s/codesPerNumber]>>(s%codesPerNumber*4)%simd.Words))
	}
	for i, bits := range columns {
		simd.Column(block, m.book.subspaces, i)[lane] = math.Float32frombits(bits)
	}
}
