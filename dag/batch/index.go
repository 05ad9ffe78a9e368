package batch

import (
	"math/bits"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/ids"
)

// Index numbers distinct handles from 0 in order of arrival. It is sized to one
// node's work and so stays in cache, which an array over all handles would not.
type Index struct {
	slots []uint32     // open addressing: an index in ids, or 0
	ids   []ids.Handle // from 1
	used  uint32
	shift uint8
}

// NewIndex makes an index for at most so many distinct handles.
func NewIndex(a *arena.Arena, most int) Index {
	width := slotBits(most)
	return Index{
		slots: arena.Make[uint32](a, 1<<width),
		ids:   arena.Dirty[ids.Handle](a, most+2),
		shift: uint8(32 - width),
	}
}

// slotBits sizes a hash table. A sparse one makes collisions rare, which pays only while it fits in cache.
func slotBits(most int) int {
	const sparseUpTo = 1 << 15
	return bits.Len(uint(most)) + 1 + bit.Of(most < sparseUpTo)
}

// IndexOf makes an index of the given handles.
func IndexOf(a *arena.Arena, handles []ids.Handle) Index {
	index := NewIndex(a, len(handles))
	index.AddAll(handles, arena.Dirty[int32](a, len(handles)))
	return index
}

// Len counts the distinct handles.
func (x *Index) Len() int { return int(x.used) }

// IDs returns the distinct handles, by number.
func (x *Index) IDs() []ids.Handle { return x.ids[1 : x.used+1] }

const goldenRatio = 0x9E3779B1

// AddAll adds the handles that are new, and writes each one's number to numbers.
func (x *Index) AddAll(handles []ids.Handle, numbers []int32) {
	slots, known, next, shift := x.slots, x.ids, x.used+1, x.shift&31
	numbers = numbers[:len(handles)]
	for i, h := range handles {
		// With the handle already in the next free element of ids, a new one and an old one
		// take the same path.
		known[next] = h
		at := uint32(h) * goldenRatio >> shift
		for {
			entry := slots[at]
			fresh := uint32(bit.Of(entry == 0))
			entry |= next & -fresh
			if known[entry] == h {
				slots[at], numbers[i] = entry, int32(entry-1)
				next += fresh
				break
			}
			at = (at + 1) & uint32(len(slots)-1)
		}
	}
	x.used = next - 1
}

// Find returns the number of a handle, or -1. The zero Index holds none.
func (x *Index) Find(h ids.Handle) int {
	if x.used == 0 {
		return -1
	}
	for at := uint32(h) * goldenRatio >> (x.shift & 31); ; at = (at + 1) & uint32(len(x.slots)-1) {
		if entry := x.slots[at]; entry == 0 || x.ids[entry] == h {
			return int(entry) - 1
		}
	}
}
