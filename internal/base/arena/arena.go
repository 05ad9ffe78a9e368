// Package arena hands out slices from memory that is reused from request to
// request, so that serving makes no garbage.
package arena

import (
	"sync"
	"unsafe"
)

// Arena is a bump allocator for one goroutine at a time. A nil Arena allocates
// from the heap.
type Arena struct {
	words slab[uint64]
	typed []resetter // by Kind
	inUse []resetter // of those, so that Reset touches no other
	grown int
	pool  *Pool
}

type resetter interface{ reset(wipe bool) }

// Pool keeps the arenas of one use. An arena grows to the most that was ever asked of it, so in a pool that small
// and large uses shared, all would be large. The zero Pool is ready.
type Pool struct{ idle sync.Pool }

// Get returns an empty arena, if it can the one that this core used last, and has in its cache.
func (p *Pool) Get() *Arena {
	if a, ok := p.idle.Get().(*Arena); ok {
		return a
	}
	return &Arena{pool: p}
}

var common Pool

// Get returns an empty arena from a pool for any use.
func Get() *Arena { return common.Get() }

// Release gives an arena back to its pool. Nothing taken from it may be used again.
func (a *Arena) Release() {
	a.Reset()
	a.pool.idle.Put(a)
}

// Reset takes back everything handed out.
func (a *Arena) Reset() {
	if a.words.used > 0 || len(a.inUse) > 0 {
		a.reset()
	}
}

func (a *Arena) reset() {
	a.grown = 0
	a.words.reset(false)
	for _, s := range a.inUse {
		s.reset(true)
	}
	a.inUse = a.inUse[:0]
}

// Grown is how many bytes the arena has taken from the heap since it was reset.
func (a *Arena) Grown() int {
	if a == nil {
		return 0
	}
	return a.grown
}

// Slices of alignedWords or more start on a cache line, as blocks of that size do. A SIMD load across two costs double.
const alignedWords, lineWords = 64, 8

// Dirty returns n elements with arbitrary contents. T must hold no pointers, as
// the collector does not see them here: use a Kind for those.
func Dirty[T any](a *Arena, n int) []T {
	if a == nil || n == 0 {
		return make([]T, n)
	}
	var zero T
	count := (n*int(unsafe.Sizeof(zero)) + 7) / 8
	if count >= alignedWords {
		a.words.used = min(len(a.words.block), (a.words.used+lineWords-1)&^(lineWords-1))
	}
	words := a.words.take(count, &a.grown)
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(words))), n)
}

// Make is Dirty with the elements zeroed.
func Make[T any](a *Arena, n int) []T {
	out := Dirty[T](a, n)
	clear(out)
	return out
}

// Clone copies a slice without pointers into the arena.
func Clone[T any](a *Arena, from []T) []T {
	out := Dirty[T](a, len(from))
	copy(out, from)
	return out
}

// Kind allocates elements that hold pointers.
type Kind[T any] struct{ index int }

var kinds int

// NewKind registers T. Call it only to initialise a package variable.
func NewKind[T any]() Kind[T] {
	kinds++
	return Kind[T]{kinds - 1}
}

// Strings allocates string headers.
var Strings = NewKind[string]()

// Make returns n zero elements.
func (k Kind[T]) Make(a *Arena, n int) []T {
	if a == nil || n == 0 {
		return make([]T, n)
	}
	if a.typed == nil {
		a.typed = make([]resetter, kinds)
	}
	if a.typed[k.index] == nil {
		a.typed[k.index] = new(slab[T])
	}
	s := a.typed[k.index].(*slab[T])
	if s.used == 0 {
		a.inUse = append(a.inUse, s)
	}
	return s.take(n, &a.grown)
}

// New returns one zero element.
func (k Kind[T]) New(a *Arena) *T { return &k.Make(a, 1)[0] }

// retainedBytes bounds what one outsized request leaves behind in a slab.
const retainedBytes = 8 << 20

// slab is one block that doubles until a whole request fits, or it is too large to keep.
// Outgrown blocks live on through the slices that point into them.
type slab[T any] struct {
	block []T
	used  int
}

func (s *slab[T]) take(n int, grown *int) []T {
	if n > len(s.block)-s.used {
		size := int(unsafe.Sizeof(s.block[0]))
		s.block, s.used = make([]T, max(n, min(2*len(s.block), 2*retainedBytes/size), 64)), 0
		*grown += size * len(s.block)
	}
	s.used += n
	return s.block[s.used-n : s.used : s.used]
}

func (s *slab[T]) reset(wipe bool) {
	var zero T
	if len(s.block)*int(unsafe.Sizeof(zero)) > retainedBytes {
		s.block = nil
	} else if wipe {
		clear(s.block[:s.used])
	}
	s.used = 0
}
