// Package flat lays out arrays of numbers in one block of bytes and reads them back in place. Each array is a
// little-endian uint64 length in bytes, padding to a cache line, the elements, and padding to a cache line.
package flat

import (
	"encoding/binary"
	"errors"
	"iter"
	"slices"
	"unsafe"
)

const (
	line = 64
	// copyStep keeps each copy short. One cannot be preempted, and all goroutines wait for it if a collection begins.
	copyStep = 256 << 10
)

// ErrDamaged says that an index is not what Build wrote.
var ErrDamaged = errors.New("the vector index is damaged")

// Number is an element of an array.
type Number interface {
	~uint8 | ~int8 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Cast views the whole elements of s as another type. s must be aligned for it.
func Cast[To, From Number](s []From) []To {
	n := len(s) * int(unsafe.Sizeof(From(0))) / int(unsafe.Sizeof(To(0)))
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*To)(unsafe.Pointer(&s[0])), n)
}

// Make returns n zeros that start on a cache line.
func Make[T Number](n int) []T {
	size := n * int(unsafe.Sizeof(T(0)))
	b := make([]byte, size+line)
	skip := int(-uintptr(unsafe.Pointer(&b[0])) % line)
	return Cast[T](b[skip : skip+size])
}

// RoundUp returns the least multiple of unit that is not below n.
func RoundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// Writer collects arrays. It copies nothing until Bytes.
type Writer struct{ arrays []array }

type array struct {
	size   int
	pieces iter.Seq[[]byte]
}

// Put adds an array.
func Put[T Number](w *Writer, s []T) {
	data := Cast[byte](s)
	PutPieces(w, len(data), slices.Chunk(data, copyStep))
}

// PutPieces adds an array of size bytes that do not lie together.
func PutPieces(w *Writer, size int, pieces iter.Seq[[]byte]) {
	w.arrays = append(w.arrays, array{size, pieces})
}

// Pieces yields the block, a little at a time.
func (w *Writer) Pieces(yield func([]byte) bool) {
	for _, a := range w.arrays {
		var head, padding [line]byte
		binary.LittleEndian.PutUint64(head[:], uint64(a.size))
		if !yield(head[:]) {
			return
		}
		for piece := range a.pieces {
			if !yield(piece) {
				return
			}
		}
		if !yield(padding[:RoundUp(a.size, line)-a.size]) {
			return
		}
	}
}

// Bytes returns the block. It calls pause every so often.
func (w *Writer) Bytes(pause func()) []byte {
	size := 0
	for _, a := range w.arrays {
		size += line + RoundUp(a.size, line)
	}
	return Join(size, w.Pieces, pause)
}

// Join copies pieces of size bytes in all to one place that starts on a cache line. It calls pause every so often.
func Join(size int, pieces iter.Seq[[]byte], pause func()) []byte {
	out := Make[byte](size)[:0]
	for piece := range Paced(pieces, pause) {
		out = append(out, piece...)
	}
	return out
}

// Paced yields the same bytes in short pieces, and calls pause every so often.
func Paced(pieces iter.Seq[[]byte], pause func()) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		unpaused := 0
		for piece := range pieces {
			for some := range slices.Chunk(piece, copyStep) {
				if !yield(some) {
					return
				}
				if unpaused += len(some); unpaused >= copyStep {
					unpaused = 0
					pause()
				}
			}
		}
	}
}

// Merge yields rows of width bytes. Row i is row oldRow[i] of old or, if that is negative, the next added one. Rows
// that lay together in old come as one piece.
func Merge(old []byte, width int, oldRow []int32, added func(n int) []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for row, n, more := 0, 0, true; row < len(oldRow) && more; {
			first, run := int(oldRow[row]), 1
			if first < 0 {
				more = yield(added(n))
				n++
			} else {
				for row+run < len(oldRow) && int(oldRow[row+run]) == first+run {
					run++
				}
				more = yield(old[first*width:][:run*width])
			}
			row += run
		}
	}
}

// Reader takes arrays from a block, in the order in which they were put.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader reads block, which must be aligned to 8 bytes.
func NewReader(block []byte) (*Reader, error) {
	if uintptr(unsafe.Pointer(unsafe.SliceData(block)))%8 != 0 {
		return nil, errors.New("the vector index is not aligned in memory")
	}
	return &Reader{rest: block}, nil
}

// Take returns the next array if it has n elements. Otherwise it returns nil, and the reader has failed.
func Take[T Number](r *Reader, n int) []T {
	room := len(r.rest)/line*line - line
	width := int(unsafe.Sizeof(T(0)))
	if r.failed || room < 0 || n < 0 || n > room/width || binary.LittleEndian.Uint64(r.rest) != uint64(n*width) {
		r.failed = true
		return nil
	}
	array := r.rest[line : line+n*width]
	r.rest = r.rest[line+RoundUp(n*width, line):]
	return Cast[T](array)
}

// Failed reports whether any Take has failed.
func (r *Reader) Failed() bool { return r.failed }

// AllBelow reports whether every element of s is below limit.
func AllBelow(s []uint32, limit int) bool {
	var most uint32
	for _, v := range s {
		most = max(most, v)
	}
	return len(s) == 0 || int(most) < limit
}
