// Package blob lays flat arrays out in one byte slice and reads them back in place. It is the
// container of the inverted indexes; docs/format-inverted.md draws the bytes.
//
// Numbers are stored as the machine holds them, and every supported machine is little-endian.
package blob

import (
	"encoding/binary"
	"errors"
	"fmt"
	"unsafe"
)

// ErrDamaged is wrapped by every error that stored bytes cause.
var ErrDamaged = errors.New("damaged inverted index")

const (
	magicSize = 4
	headSize  = 8 // the magic and the row count
	alignment = 8
)

// Pack joins sections under a four-byte magic, whose last byte is the format's version.
func Pack(magic string, rows uint32, sections [][]byte) []byte {
	size := headSize
	for _, s := range sections {
		size += 8 + len(s) + padding(len(s))
	}
	out := append(make([]byte, 0, size), magic...)
	out = binary.LittleEndian.AppendUint32(out, rows)
	for _, s := range sections {
		out = binary.LittleEndian.AppendUint64(out, uint64(len(s)))
	}
	for _, s := range sections {
		out = append(out, s...)
		out = append(out, make([]byte, padding(len(s)))...)
	}
	return out
}

// Unpack undoes Pack for a blob of count sections. The sections point into data.
func Unpack(data []byte, magic string, count int) (rows uint32, sections [][]byte, err error) {
	start := headSize + 8*count
	if len(data) < start {
		return 0, nil, fmt.Errorf("%w: %d bytes are too few for a header", ErrDamaged, len(data))
	}
	if got := string(data[:magicSize]); got != magic {
		return 0, nil, fmt.Errorf("%w: it starts with %q, not %q", ErrDamaged, got, magic)
	}
	if uintptr(unsafe.Pointer(unsafe.SliceData(data)))%alignment != 0 {
		return 0, nil, fmt.Errorf("an inverted index must start at a multiple of %d bytes", alignment)
	}
	rest := data[start:]
	sections = make([][]byte, count)
	for i := range sections {
		size := binary.LittleEndian.Uint64(data[headSize+8*i:])
		if size > uint64(len(rest)-len(rest)%alignment) {
			return 0, nil, fmt.Errorf("%w: section %d runs past the end", ErrDamaged, i)
		}
		sections[i], rest = rest[:size:size], rest[int(size)+padding(int(size)):]
	}
	return binary.LittleEndian.Uint32(data[magicSize:]), sections, nil
}

func padding(size int) int { return -size & (alignment - 1) }

// Bytes returns the memory of values, for Pack.
func Bytes[T uint32 | uint64](values []T) []byte {
	size := int(unsafe.Sizeof(T(0)))
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*size)
}

// View returns the whole numbers in a section from Unpack, without copying.
func View[T uint32 | uint64](section []byte) []T {
	count := len(section) / int(unsafe.Sizeof(T(0)))
	if count == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(section))), count)
}

// Slice returns values[from:to] for stored offsets, and false if they do not fit.
func Slice[T any](values []T, from, to uint32) ([]T, bool) {
	if from > to || int(to) > len(values) {
		return nil, false
	}
	return values[from:to], true
}
