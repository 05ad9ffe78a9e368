// Package trie is a persistent map from small numbers to pointers: an edit copies the paths that it changes,
// each once, and leaves every earlier map as it was. A key takes little more than its pointer, even far from others.
package trie

import (
	"cmp"
	"iter"
	"math/bits"
	"unsafe"

	"github.com/trawl/trawl/internal/base/simd"
)

const (
	leafKeys   = 64
	twigLeaves = 16
	twigBits   = 10 // that choose a leaf of a twig, and a key of that
)

// leaf has a bit for each of its keys that is there, and their values end to end.
type leaf struct {
	present uint64
	values  *unsafe.Pointer // with room up to a power of two
}

func (l leaf) slice() []unsafe.Pointer { return unsafe.Slice(l.values, bits.OnesCount64(l.present)) }

func (l leaf) has(key uint32) bool { return l.present>>(key%leafKeys)&1 != 0 }

func (l leaf) before(key uint32) int { return bits.OnesCount64(l.present & (1<<(key%leafKeys) - 1)) }

// place takes a key that is there.
func (l leaf) place(key uint32) unsafe.Pointer {
	return unsafe.Add(unsafe.Pointer(l.values), l.before(key)*int(unsafe.Sizeof(l.values)))
}

type twig [twigLeaves]leaf

func (t *twig) leaf(key uint32) *leaf { return &t[key/leafKeys%twigLeaves] }

var emptyTwig twig

// Map is an immutable map. The zero Map is empty.
type Map[T any] struct{ twigs tree[twig] }

// Empty reports whether nothing was ever set.
func (m Map[T]) Empty() bool { return m.twigs.root == nil }

// Get returns the value of a key, or nil.
func (m Map[T]) Get(key uint32) *T {
	if t := m.twigs.Get(key >> twigBits); t != nil && t.leaf(key).has(key) {
		return *(**T)(t.leaf(key).place(key))
	}
	return nil
}

// GetAll sets out to the value of each key, or nil. The cache misses of the keys overlap.
func (m Map[T]) GetAll(keys []uint32, out []*T) {
	at := unsafe.Slice((*unsafe.Pointer)(unsafe.Pointer(unsafe.SliceData(out))), len(out))[:len(keys)]
	m.twigs.getAll(keys, twigBits, at)
	for i, key := range keys {
		t := (*twig)(at[i])
		if t == nil {
			t = &emptyTwig
		}
		l := *t.leaf(key)
		first, offset := unsafe.Pointer(l.values), l.before(key)*int(unsafe.Sizeof(l.values))
		if !l.has(key) {
			first, offset = unsafe.Pointer(&empty), 0
		}
		at[i] = unsafe.Add(first, offset)
	}
	for i, place := range at {
		at[i] = *(*unsafe.Pointer)(place)
	}
}

// PrefetchPaths starts to load what an editor would copy to set some keys. It needs room for two spans each.
func (m Map[T]) PrefetchPaths(keys []uint32, room []simd.Span) {
	spans := room[:0]
	for _, key := range keys {
		if t := m.twigs.Get(key >> twigBits); t != nil {
			spans = append(spans, simd.SpanOf(t[:]), simd.SpanOf(t.leaf(key).slice()))
		}
	}
	simd.PrefetchSpans(spans, leafKeys/8)
}

// All yields the keys in ascending order, with their values.
func (m Map[T]) All(yield func(uint32, *T) bool) {
	for number, t := range m.twigs.All {
		for i, l := range t {
			left := l.present
			for _, value := range l.slice() {
				if !yield(number<<twigBits|uint32(i*leafKeys+bits.TrailingZeros64(left)), (*T)(value)) {
					return
				}
				left &= left - 1
			}
		}
	}
}

// Changed yields, in ascending order, the keys whose values are not those of a map that m was made from.
// It passes over what the two share.
func (m Map[T]) Changed(earlier Map[T]) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for number, t := range m.twigs.All {
			old := cmp.Or(earlier.twigs.Get(number), &emptyTwig)
			for i := 0; t != old && i < twigLeaves; i++ {
				for left := t[i].present; left != 0 && t[i] != old[i]; left &= left - 1 {
					key := number<<twigBits | uint32(i*leafKeys+bits.TrailingZeros64(left))
					same := old[i].has(key) && *(**T)(old[i].place(key)) == *(**T)(t[i].place(key))
					if !same && !yield(key) {
						return
					}
				}
			}
		}
	}
}

// Editor makes a new Map from an old one. Its Map must not be shared before the last Set.
type Editor[T any] struct {
	Map[T]
	editing treeEditor[twig]
	shared  tree[twig] // a twig or leaf that differs from the one in its place here is the editor's own
}

// Edit starts from m.
func (m Map[T]) Edit() Editor[T] { return Editor[T]{m, m.twigs.Edit(), m.twigs} }

// Set gives a key its value.
func (e *Editor[T]) Set(key uint32, value *T) {
	t, shared := e.twigs.Get(key>>twigBits), e.shared.Get(key>>twigBits)
	if shared == nil {
		shared = &emptyTwig
	}
	if t == nil || t == shared {
		t = new(*shared)
		e.editing.Set(key>>twigBits, t)
		e.twigs = e.editing.tree
	}
	l := t.leaf(key)
	old, had := l.slice(), l.has(key)
	l.present |= 1 << (key % leafKeys)
	if full := len(old)&(len(old)-1) == 0; l.values == shared.leaf(key).values || full && !had {
		values := make([]unsafe.Pointer, 1<<bits.Len(uint(bits.OnesCount64(l.present)-1)))
		copy(values, old)
		l.values = &values[0]
	}
	values, at := l.slice(), l.before(key)
	if !had {
		copy(values[at+1:], values[at:])
	}
	values[at] = unsafe.Pointer(value)
}
