package bitcache

import (
	"math"
	"math/bits"
	"slices"

	"github.com/trawl/trawl/internal/base/ids"
)

// Change is a row that an update changed, with its key's handle if the table keeps one.
type Change struct {
	Slot   uint32
	Handle ids.Handle
}

// State is how far some tables have come: for each, its changes in order. Two logs of one table under one key
// are such that one starts with the other, so a set can be patched forwards and backwards.
type State [][]Change

func (s State) equal(other State) bool {
	return slices.EqualFunc(s, other, func(a, b []Change) bool { return len(a) == len(b) })
}

// between returns the changes that one log has and the other lacks.
func between(a, b []Change) []Change {
	if len(a) < len(b) {
		return b[len(a):]
	}
	return a[len(b):]
}

func (s State) distance(other State) (changes int) {
	for i := range s {
		changes += len(between(s[i], other[i]))
	}
	return changes
}

func (s State) progress() (changes int) {
	for _, log := range s {
		changes += len(log)
	}
	return changes
}

// Listing is another form of the members of a range.
type Listing interface {
	// Bytes returns the most memory that it will take.
	Bytes() int
}

// Bits is a set that is exact for one state. It never changes.
type Bits struct {
	ids.Set
	Counts []int     // of the members in each of the recipe's ranges
	Listed []Listing // what the recipe's List gave for each
	state  State
}

func (b *Bits) bytes() int {
	size := 8 * cap(b.Bits)
	for _, members := range b.Listed {
		size += members.Bytes()
	}
	return size
}

// Count returns how many bits are set.
func Count(words []uint64) (n int) {
	for _, word := range words {
		n += bits.OnesCount64(word)
	}
	return n
}

// Editor changes a set, which it copies first if it is borrowed and a bit really changes.
type Editor struct {
	ids.Set
	borrowed bool
}

// Put says whether i belongs.
func (e *Editor) Put(i uint32, belongs bool) {
	if e.Has(ids.Handle(i)) == belongs {
		return
	}
	if e.borrowed {
		e.Bits, e.borrowed = slices.Clone(e.Bits), false
	}
	for int(i/64) >= len(e.Bits) {
		e.Bits = append(e.Bits, Word(e.Rest))
	}
	e.Bits[i/64] ^= 1 << (i % 64)
}

// Word returns 64 equal bits.
func Word(set bool) uint64 {
	if set {
		return math.MaxUint64
	}
	return 0
}
