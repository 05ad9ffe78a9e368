package arena

import (
	"slices"
	"unsafe"
)

// blockBytes is short enough that no Clone waits long for new pages.
const blockBytes = 64 << 10

// Blocks copies slices that are kept for long, many to an allocation. A copy holds its whole block in memory. The zero
// value is ready, for one goroutine at a time, and a nil one allocates each copy alone.
type Blocks[T any] struct{ last []T }

// Clone is slices.Clone.
func (b *Blocks[T]) Clone(from []T) []T {
	if b == nil || len(from) == 0 {
		return slices.Clone(from)
	}
	if len(from) > cap(b.last)-len(b.last) {
		copies := min(2*cap(b.last), blockBytes/int(unsafe.Sizeof(from[0]))) / len(from)
		b.last = make([]T, 0, max(1, copies)*len(from))
	}
	start := len(b.last)
	b.last = append(b.last, from...)
	return slices.Clip(b.last[start:])
}
