package ids

import (
	"hash/maphash"
	"math/bits"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/trawl/trawl/internal/base/pages"
)

// A dictionary's slots are a hash table with open addressing. Each holds, from the top, the
// bits of an id's hash that its home slot does not give, its distance from home, and its
// handle plus one. No two short ids share a hash, so a slot alone identifies one. That
// spares a read of its entry, and such reads miss the cache.
const (
	hashBits     = 8*inlineBytes + 3 // a short key: its bytes and its length
	hashMask     = 1<<hashBits - 1
	distanceBits = 64 - hashBits
	farthest     = 1<<distanceBits - 1 // stands for any greater distance too

	fewestSlots = 64
	findBatch   = 256
	// In so many slots, a lookup would wait for the page table as well.
	hugeSlots = 1 << 20
	// quickProbes find all but a few of the ids that a dictionary has.
	quickProbes = 6
)

var (
	seed      = maphash.MakeSeed()
	shortSeed = maphash.String(seed, "short")
)

// hashKey permutes the numbers of hashBits bits.
func hashKey(key uint64) uint64 {
	x := (key ^ shortSeed) * 0x9e3779b97f4a7c15 & hashMask
	return (x ^ x>>29) * 0xd6e8feb86659fd93 & hashMask
}

func hashID(id string) uint64 { return hashKey(keyToHash(id)) }

func keyToHash(id string) uint64 {
	if len(id) <= inlineBytes {
		return shortKey(id)
	}
	return maphash.String(seed, id)>>8 | 1 // a length of 0 and some bytes: no short id's key
}

// probe returns the slot at a distance from a hash's home, and what it would hold beside a handle.
func probe(slots []atomic.Uint64, hash, distance uint64) (slot *atomic.Uint64, mark uint64) {
	width := uint(bits.TrailingZeros(uint(len(slots)))) & 63
	slot = &slots[(hash>>((hashBits-width)&63)+distance)&uint64(len(slots)-1)]
	return slot, (hash<<distanceBits | min(distance, farthest)) << width
}

// Find returns the handle of an id.
func (s *Snapshot) Find(id string) (Handle, bool) {
	if len(s.slots) == 0 {
		return 0, false
	}
	for hash, distance := hashID(id), uint64(0); ; distance++ {
		slot, mark := probe(s.slots, hash, distance)
		held := slot.Load()
		if held == 0 {
			return 0, false
		}
		h := (held ^ mark) - 1
		if h < uint64(len(s.entries)) && (len(id) <= inlineBytes && distance < farthest || s.ID(Handle(h)) == id) {
			return Handle(h), true
		}
	}
}

// findMany finds most short keys at the places that are left, and returns those of the others, in the same array. Its
// loops do not branch on what they read, so the processor waits for many slots at once.
func (s *Snapshot) findMany(keys []uint64, handles []Handle, left []uint8) []uint8 {
	if len(s.slots) == 0 || len(left) == 0 {
		return left
	}
	var hashes, held [findBatch]uint64
	for _, i := range left {
		hashes[i] = hashKey(keys[i])
	}
	slots, count := s.slots, uint64(len(s.entries))
	for distance := range uint64(quickProbes) {
		for _, i := range left {
			slot, mark := probe(slots, hashes[i], distance)
			held[i] = slot.Load() ^ mark
		}
		n := 0
		for _, i := range left {
			h := (held[i] - 1) | keys[i]&^hashMask
			_, found := bits.Sub64(h, count, 0)
			handles[i], left[n] = Handle(h), i
			n += int(1 - found)
		}
		left = left[:n]
	}
	return left
}

// findIDs is findMany for at most findBatch ids of any length. The places that it returns are in order.
func (s *Snapshot) findIDs(all []string, handles []Handle, left []uint8) []uint8 {
	var keys [findBatch]uint64
	var missing [findBatch]bool
	for i, id := range all {
		keys[i], left[i] = keyToHash(id), uint8(i)
	}
	for _, i := range s.findMany(keys[:], handles, left) {
		missing[i] = true
	}
	left = left[:0]
	for i, id := range all {
		if missing[i] || len(id) > inlineBytes && s.ID(handles[i]) != id {
			left = append(left, uint8(i))
		}
	}
	return left
}

// FindKnown returns the handles of nearly all the known ones among some ids, in an array with room for all.
// It is for prefetching: the cache misses of the ids overlap.
func (s *Snapshot) FindKnown(all []string, room []Handle) []Handle {
	found := room[:0]
	for some := range slices.Chunk(all, findBatch) {
		var handles [findBatch]Handle
		var places [findBatch]uint8
		missing := s.findIDs(some, handles[:], places[:len(some)])
		for i := range some {
			if len(missing) > 0 && int(missing[0]) == i {
				missing = missing[1:]
			} else {
				found = append(found, handles[i])
			}
		}
	}
	return found
}

// vacancy returns the slot for a handle, and what to store there.
func (s *Snapshot) vacancy(h Handle) (*atomic.Uint64, uint64) {
	for hash, distance := hashID(s.ID(h)), uint64(0); ; distance++ {
		if slot, mark := probe(s.slots, hash, distance); slot.Load() == 0 {
			return slot, mark | uint64(h+1)
		}
	}
}

func (s *Snapshot) place(h Handle) {
	slot, content := s.vacancy(h)
	slot.Store(content)
}

// rehash places the handles below end in new slots.
func (s *Snapshot) rehash(end Handle, slots int) {
	s.slots = make([]atomic.Uint64, slots)
	if slots >= hugeSlots {
		pages.AdviseHuge(s.slots)
	}
	s.placeAll(0, end)
}

// placeAll is for slots that no one else reads yet. It spares itself atomic stores, each of which would wait for its
// cache miss.
func (s *Snapshot) placeAll(from, end Handle) {
	for h := from; h < end; h++ {
		slot, content := s.vacancy(h)
		*(*uint64)(unsafe.Pointer(slot)) = content
	}
}
