package simd

import "unsafe"

const (
	// Line is the size of a cache line. Records are whole lines.
	Line = 64
	// Wide is how many dimensions a record can keep as float32.
	Wide = 4
	// TrailerSize is the size of a Trailer in bytes.
	TrailerSize = int(unsafe.Sizeof(Trailer{}))
)

// Trailer ends a record. Before it come the codes, one byte for a dimension, none above 127: that keeps a pair of
// products within 16 bits, so that CPUs with and without VNNI compute the same sum.
type Trailer struct {
	Sum   int32 // not read by the kernels
	Scale float32
	Bias  float32
	Wide  [Wide]float32
}

// TrailerOf returns the trailer of a record.
func TrailerOf(record []byte) *Trailer {
	return (*Trailer)(unsafe.Pointer(&record[len(record)-TrailerSize]))
}

// WideTerm measures the dimensions kept as float32: with d = x - point, each adds d × (d×square + linear).
type WideTerm struct {
	parts [3][Wide]float32 // point, square, linear
	count int
}

// SquaredDistanceTo returns the term that measures the squared distance to point, of at most Wide dimensions.
func SquaredDistanceTo(point []float32) WideTerm {
	w := WideTerm{count: len(point)}
	for i, x := range point {
		w.parts[0][i], w.parts[1][i] = x, 1
	}
	return w
}

// MinusDotWith returns the term that measures minus the dot product with point, of at most Wide dimensions.
func MinusDotWith(point []float32) WideTerm {
	w := WideTerm{count: len(point)}
	for i, x := range point {
		w.parts[2][i] = -x
	}
	return w
}

// Of returns the term for x.
func (w *WideTerm) Of(x *[Wide]float32) (sum float32) {
	for i := range w.count {
		sum += w.at(i, x[i])
	}
	return sum
}

func (w *WideTerm) at(i int, x float32) float32 {
	d := x - w.parts[0][i]
	return d * (d*w.parts[1][i] + w.parts[2][i])
}

// CodeQuery is a vector prepared for CodeDistances. Its distance to a record r is
//
//	Bias + r.Bias + Scale × r.Scale × (Codes·r.codes - Offset) + the wide term
type CodeQuery struct {
	Codes  []int8 // as long as a record, with zeros against the trailer
	Offset int32
	Scale  float32
	Bias   float32
	Wide   WideTerm
}

// CodeDistances sets out[i] to the distance from q to record rows[i], prefetching as it goes. The assembly does not
// check that the rows lie within records: the caller must have.
func CodeDistances(q *CodeQuery, records []byte, rows []uint32, out []float32) {
	if len(rows) > 0 {
		codeDistances(q, records, rows, out[:len(rows)])
	}
}

func codeDistancesGo(q *CodeQuery, records []byte, rows []uint32, out []float32) {
	stride := len(q.Codes)
	codes := q.Codes[:stride-TrailerSize]
	for i, row := range rows {
		record := records[int(row)*stride:][:stride]
		out[i] = q.distance(TrailerOf(record), dotCodesGo(codes, record))
	}
}

func (q *CodeQuery) distance(t *Trailer, dot int32) float32 {
	return q.Bias + t.Bias + q.Scale*t.Scale*float32(dot-q.Offset) + q.Wide.Of(&t.Wide)
}

// dotCodesGo takes a multiple of four codes.
func dotCodesGo(a []int8, b []byte) int32 {
	var even, odd int32
	for len(a) >= 4 && len(b) >= 4 {
		even += int32(a[0])*int32(b[0]) + int32(a[2])*int32(b[2])
		odd += int32(a[1])*int32(b[1]) + int32(a[3])*int32(b[3])
		a, b = a[4:], b[4:]
	}
	return even + odd
}

// Prefetch asks the CPU to start loading s.
func Prefetch[T any](s []T) {
	if len(s) > 0 {
		prefetch((*byte)(unsafe.Pointer(&s[0])), len(s)*int(unsafe.Sizeof(s[0])))
	}
}
