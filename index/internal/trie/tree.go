package trie

import "unsafe"

const (
	levelBits = 5
	fanout    = 1 << levelBits
)

// node points to nodes or, on the lowest level, to values.
type node [fanout]unsafe.Pointer

var empty node

// tree is an immutable map whose every node has a place for each child. The zero tree is empty.
type tree[T any] struct {
	root  *node
	shift uint // of the key's bits that choose among the root's children
}

// Get returns the value of a key, or nil.
func (m tree[T]) Get(key uint32) *T {
	if key>>m.shift >= fanout {
		return nil
	}
	n := m.root
	for shift := m.shift; n != nil; shift -= levelBits {
		child := n[key>>(shift&31)%fanout]
		if shift == 0 {
			return (*T)(child)
		}
		n = (*node)(child)
	}
	return nil
}

// getAll sets at to the value of each key less its low bits, or nil. It takes all the keys down one level before the
// next, so that their cache misses overlap.
func (m tree[T]) getAll(keys []uint32, lowBits uint, at []unsafe.Pointer) {
	at = at[:len(keys)]
	for i, key := range keys {
		at[i] = unsafe.Pointer(m.root)
		if key>>lowBits>>m.shift >= fanout {
			at[i] = nil
		}
	}
	for shift := int(m.shift); shift >= 0; shift -= levelBits {
		for i, key := range keys {
			n := (*node)(at[i])
			if n == nil {
				n = &empty
			}
			at[i] = n[key>>((uint(shift)+lowBits)&31)%fanout]
		}
	}
}

// All yields the keys in ascending order, with their values.
func (m tree[T]) All(yield func(uint32, *T) bool) {
	if m.root != nil {
		walk(m.root, 0, m.shift, yield)
	}
}

func walk[T any](n *node, first uint32, shift uint, yield func(uint32, *T) bool) bool {
	for i, child := range n {
		switch key := first | uint32(i)<<shift; {
		case child == nil:
		case shift == 0:
			if !yield(key, (*T)(child)) {
				return false
			}
		case !walk((*node)(child), key, shift-levelBits, yield):
			return false
		}
	}
	return true
}

// treeEditor makes a new tree from an old one.
type treeEditor[T any] struct {
	tree[T]
	shared *node // the old root, at the same height; a node that differs from the old one in its place is the editor's own
}

// Edit starts from m.
func (m tree[T]) Edit() treeEditor[T] { return treeEditor[T]{m, m.root} }

// Set gives a key its value.
func (e *treeEditor[T]) Set(key uint32, value *T) {
	for key>>e.shift >= fanout {
		e.root = raise(e.root)
		e.shared = raise(e.shared)
		e.shift += levelBits
	}
	e.root = own(e.root, e.shared)
	n, shared := e.root, e.shared
	for shift := e.shift; shift > 0; shift -= levelBits {
		i := key >> shift % fanout
		if shared != nil {
			shared = (*node)(shared[i])
		}
		child := own((*node)(n[i]), shared)
		n[i], n = unsafe.Pointer(child), child
	}
	n[key%fanout] = unsafe.Pointer(value)
}

func raise(n *node) *node {
	if n == nil {
		return nil
	}
	return &node{unsafe.Pointer(n)}
}

func own(n, shared *node) *node {
	switch n {
	case nil:
		return new(node)
	case shared:
		clone := *n
		return &clone
	}
	return n
}
