package quant

import (
	"encoding/binary"
	"iter"
	"math"

	"github.com/trawl/trawl/index/internal/flat"
	"github.com/trawl/trawl/internal/base/parallel"
	"github.com/trawl/trawl/internal/base/simd"
)

const (
	storedRange = 63 // a stored code is within ±storedRange of zeroCode
	zeroCode    = 64
	queryRange  = 127
)

// Codes is one record for each point: a byte for each dimension, on the point's own scale, and a simd.Trailer.
type Codes struct {
	*Space
	records []byte
	stride  int
}

func (s *Space) stride() int { return flat.RoundUp(s.Dim+simd.TrailerSize, simd.Line) }

// NewCodes makes room for n records.
func NewCodes(s *Space, n int) *Codes {
	return &Codes{Space: s, records: flat.Make[byte](n * s.stride()), stride: s.stride()}
}

// Encode codes n vectors.
func Encode(s *Space, n int, vector func(row int) []float32, pool parallel.Pool) *Codes {
	c := NewCodes(s, n)
	points := make([]Point, pool.Workers())
	pool.For(len(points), n, func(worker, row int) {
		s.Place(vector(row), &points[worker])
		c.Set(row, &points[worker])
	})
	return c
}

// Merged is records that have not been copied together. Row i is row OldRow[i] of Old or, if that is negative, the
// next of Added, which has the same space.
type Merged struct {
	Old, Added *Codes
	OldRow     []int32
}

func (m Merged) records() (size int, pieces iter.Seq[[]byte]) {
	return len(m.OldRow) * m.Old.stride, flat.Merge(m.Old.records, m.Old.stride, m.OldRow, m.Added.record)
}

// Write adds the records to w, as Codes would.
func (m Merged) Write(w *flat.Writer) {
	size, pieces := m.records()
	flat.PutPieces(w, size, pieces)
}

// Join copies the records together. It calls pause every so often.
func (m Merged) Join(pause func()) *Codes {
	size, pieces := m.records()
	return &Codes{Space: m.Old.Space, records: flat.Join(size, pieces, pause), stride: m.Old.stride}
}

// Len returns the number of records.
func (c *Codes) Len() int { return len(c.records) / c.stride }

// Stride returns the size of a record in bytes.
func (c *Codes) Stride() int { return c.stride }

func (c *Codes) record(row int) []byte { return c.records[row*c.stride:][:c.stride] }

// Set codes p as a row.
func (c *Codes) Set(row int, p *Point) {
	record := c.record(row)
	step, sum, square := round(p.Narrow, storedRange, zeroCode, record)
	t := simd.Trailer{Sum: sum, Scale: step, Wide: p.Wide}
	if !c.Product {
		t.Bias = square
	}
	*simd.TrailerOf(record) = t
}

// WithRoom returns no records, and room to append n.
func WithRoom(s *Space, n int) Codes {
	c := NewCodes(s, n)
	c.records = c.records[:0]
	return *c
}

// Append codes p as a new last row. Copies of c keep their length.
func (c *Codes) Append(p *Point) {
	c.records = append(c.records, make([]byte, c.stride)...)
	c.Set(c.Len()-1, p)
}

// AppendRow is Append for a row of other codes in the same space.
func (c *Codes) AppendRow(from *Codes, row int) { c.records = append(c.records, from.record(row)...) }

// Prefetch starts to load a record.
func (c *Codes) Prefetch(row uint32) { simd.Prefetch(c.record(int(row))) }

// Step returns what one unit of a row's codes stands for.
func (c *Codes) Step(row uint32) float32 { return simd.TrailerOf(c.record(int(row))).Scale }

// round writes v as zero plus whole numbers within ±limit. It returns their step, their sum, and the squared length
// of the vector that they stand for.
func round(v []float32, limit float32, zero int32, codes []byte) (step float32, sum int32, square float32) {
	least, most := simd.Range(v)
	step = max(max(-least, most)/limit, 1e-18)
	sum, squares := simd.Round(v, 1/step, zero, codes)
	return step, sum, step * step * float32(squares)
}

// Query is a point prepared for Distances.
type Query struct {
	simd.CodeQuery
	step, square float32 // of the narrow dimensions
}

// Prepare makes q measure from p.
func (c *Codes) Prepare(p *Point, q *Query) {
	codes := c.clear(q)
	step, sum, square := round(p.Narrow, queryRange, 0, codes)
	c.finish(q, &simd.Trailer{Sum: sum, Scale: step, Bias: square, Wide: p.Wide})
}

// PrepareRow makes q measure from a stored row.
func (c *Codes) PrepareRow(row uint32, q *Query) {
	const zeros, signs = 0x0101010101010101 * zeroCode, 0x8080808080808080
	record, codes := c.record(int(row)), c.clear(q)
	for d := 0; d < c.Dim; d += 8 { // subtract zeroCode from eight codes at once
		binary.LittleEndian.PutUint64(codes[d:], (binary.LittleEndian.Uint64(record[d:])|signs-zeros)^signs)
	}
	clear(codes[c.Dim:])
	c.finish(q, simd.TrailerOf(record))
}

func (c *Codes) clear(q *Query) []byte {
	if cap(q.Codes) < c.stride {
		q.Codes = flat.Make[int8](c.stride)
	}
	q.Codes = q.Codes[:c.stride]
	clear(q.Codes[c.Dim:])
	return flat.Cast[byte](q.Codes)
}

func (c *Codes) finish(q *Query, t *simd.Trailer) {
	q.Offset = zeroCode * t.Sum
	q.step = t.Scale
	q.square = t.Bias
	if wide := t.Wide[:len(c.Wide)]; c.Product {
		q.Scale = -t.Scale
		q.Bias = 0
		q.Wide = simd.MinusDotWith(wide)
	} else {
		q.Scale = -2 * t.Scale
		q.Bias = t.Bias
		q.Wide = simd.SquaredDistanceTo(wide)
	}
}

// WideTerm returns the part of the distance from q to a row that lies in the wide dimensions.
func (c *Codes) WideTerm(q *Query, row uint32) float32 {
	return q.Wide.Of(&simd.TrailerOf(c.record(int(row))).Wide)
}

// Distances estimates the distance from q to each of rows, which must be below Len.
func (c *Codes) Distances(q *Query, rows []uint32, out []float32) {
	simd.CodeDistances(&q.CodeQuery, c.records, rows, out)
}

// Error returns the mean and the standard deviation by which rounding puts Distances off, for a row at a distance.
// Rounding to a step errs in each dimension with a variance of step²/12.
func (c *Codes) Error(q *Query, row uint32, distance float64) (mean, deviation float64) {
	t := simd.TrailerOf(c.record(int(row)))
	return c.roundingError(q, float64(t.Scale), distance, float64(q.Wide.Of(&t.Wide)))
}

// MostError bounds Error for all rows whose Step is no larger than the given one.
func (c *Codes) MostError(q *Query, step float32, distance float64) (mean, deviation float64) {
	return c.roundingError(q, float64(step), distance, 0)
}

// roundingError takes the share of the distance that lies in the wide dimensions, which are not rounded.
func (c *Codes) roundingError(q *Query, step, distance, wide float64) (mean, deviation float64) {
	dim := float64(c.Dim)
	queryStep := float64(q.step)
	float32Error := 2e-7 * math.Abs(distance)
	if c.Product {
		square := dim * step * step * storedRange * storedRange / 4 // the row's, roughly
		return 0, math.Sqrt((float64(q.square)*step*step+square*queryStep*queryStep)/12) + float32Error
	}
	variance := (step*step + queryStep*queryStep) / 12
	narrow := max(0, distance-wide)
	return dim * variance, math.Sqrt(4*narrow*variance+2*dim*variance*variance) + float32Error
}

// Write adds the records to w.
func (c *Codes) Write(w *flat.Writer) { flat.Put(w, c.records) }

// ReadCodes reads n records that Write wrote.
func ReadCodes(r *flat.Reader, s *Space, n int) (*Codes, error) {
	c := &Codes{Space: s, records: flat.Take[byte](r, n*s.stride()), stride: s.stride()}
	if r.Failed() {
		return nil, flat.ErrDamaged
	}
	return c, nil
}
