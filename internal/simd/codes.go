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

// WideTerm measures the dimensions kept as float32: with d = x - Point, each adds d × (d×Square + Linear).
type WideTerm struct {
	Point, Square, Linear [Wide]float32
	Count                 int // dimensions in use; the rest have zeros
}

func (w *WideTerm) at(i int, x float32) float32 {
	d := x - w.Point[i]
	return d * (d*w.Square[i] + w.Linear[i])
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
		t := TrailerOf(record)
		d := q.Bias + t.Bias + q.Scale*t.Scale*float32(dotCodesGo(codes, record)-q.Offset)
		for w := range q.Wide.Count {
			d += q.Wide.at(w, t.Wide[w])
		}
		out[i] = d
	}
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
