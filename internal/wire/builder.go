package wire

import (
	"bytes"
	"sync"
	"unsafe"

	flatbuffers "github.com/google/flatbuffers/go"
)

// Offset names something that a Builder has written; 0 is nothing.
type Offset = flatbuffers.UOffsetT

// Builder writes one message in pooled memory.
type Builder struct {
	*flatbuffers.Builder

	finished []byte
	pending  []Offset

	// Scratch space for one column.
	text         []byte
	ends, counts []uint32
	ints         []int64
	floats       []float64
}

const largestPooled = 2 << 20

var builders = sync.Pool{New: func() any { return &Builder{Builder: flatbuffers.NewBuilder(4 << 10)} }}

// NewBuilder returns an empty builder. Sending it, Take or Release gives it back.
func NewBuilder() *Builder { return builders.Get().(*Builder) }

// Release gives the builder back, leaving a rare large one to the garbage collector.
func (b *Builder) Release() {
	if cap(b.Bytes) <= largestPooled {
		b.Reset()
		builders.Put(b)
	}
}

// Take returns a copy of the finished message, and releases the builder.
func (b *Builder) Take() []byte {
	defer b.Release()
	return bytes.Clone(b.FinishedBytes())
}

// PutVector writes numbers in one copy, or nothing if there are none.
func PutVector[T Number | ~bool](b *Builder, list []T) Offset {
	if len(list) == 0 {
		return 0
	}
	raw := asBytes(list)
	b.Prep(len(raw)/len(list), len(raw))
	at := b.CreateByteVector(raw)
	flatbuffers.WriteUint32(b.Bytes[b.Head():], uint32(len(list)))
	return at
}

func asBytes[T Number | ~bool](list []T) []byte {
	var element T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(list))), len(list)*int(unsafe.Sizeof(element)))
}

// PutMessage writes a finished message as a vector of bytes, aligned as it was, or nothing if it is empty.
func (b *Builder) PutMessage(message []byte) Offset {
	if len(message) == 0 {
		return 0
	}
	b.Prep(8, len(message))
	return b.CreateByteVector(message)
}

// PutString writes a string, or nothing if it is empty.
func (b *Builder) PutString(s string) Offset {
	if s == "" {
		return 0
	}
	return b.CreateString(s)
}

// PutStrings writes a vector of strings, or nothing if there are none.
func (b *Builder) PutStrings(list []string) Offset {
	return b.PutEach(len(list), func(i int) Offset { return b.CreateString(list[i]) })
}

// PutEach writes a vector of the n things that put writes, or nothing if n is 0.
func (b *Builder) PutEach(n int, put func(i int) Offset) Offset {
	if n == 0 {
		return 0
	}
	base := len(b.pending)
	for i := range n {
		at := put(i)
		b.pending = append(b.pending, at)
	}
	at := b.CreateVectorOfTables(b.pending[base:])
	b.pending = b.pending[:base]
	return at
}
