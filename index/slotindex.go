package index

import (
	"math"
	"math/bits"

	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/pages"
	"github.com/trawl/trawl/internal/base/simd"
)

// A table gets a slotIndex unless its handles span both this many, and this many times its keys.
const longSpan, sparseSpan = 1 << 16, 32

const runHandles = 256

// The cache misses of fewKeys overlap without a prefetch.
const fewKeys = 8

// slotIndex leads from a handle to its rank among those of a table's keys, and from that to its slot. With two bits
// for each handle, the first step stays in cache. A table can often do without either step.
type slotIndex struct {
	first ids.Handle
	span  uint32

	// For each 32 handles, a bit for each that is a key and, above those, how many keys come before. nil if all are.
	ranks []uint64
	slots []uint32 // by rank; nil if each slot is its rank

	// For each runHandles handles, the slot of the first if the others are those of the next slots, and else noSlot. It
	// stays in the nearest cache, and spares both steps in a table to which a fold has added a few keys. nil if few are.
	runs []uint32
}

// rank also returns 0 for a key, and otherwise noSlot. A branch on that would hold up the next cache miss.
func (x *slotIndex) rank(i uint32) (rank, absent uint32) {
	if x.ranks == nil {
		return i, 0
	}
	word := x.ranks[i/32]
	upTo := uint32(word) << (31 - i%32)
	return uint32(word>>32) + uint32(bits.OnesCount32(upTo<<1)), upTo>>31 - 1
}

// find returns a handle's slot, or noSlot.
func (x *slotIndex) find(h ids.Handle) uint32 {
	var slot [1]uint32
	x.findAll([]ids.Handle{h}, slot[:])
	return slot[0]
}

func (x *slotIndex) findAll(keys []ids.Handle, slots []uint32) {
	slots = slots[:len(keys)]
	if x.runs == nil {
		if len(keys) > fewKeys {
			simd.PrefetchWords(x.ranks, keys, x.first, 5)
		}
		x.findByRank(keys, slots)
		return
	}
	for i, h := range keys {
		at := uint32(h - x.first)
		if run := int(at / runHandles); run < len(x.runs) && x.runs[run] != noSlot {
			slots[i] = x.runs[run] + at%runHandles
		} else {
			x.findByRank(keys[i:i+1], slots[i:i+1])
		}
	}
}

func (x *slotIndex) findByRank(keys []ids.Handle, slots []uint32) {
	slots = slots[:len(keys)]
	for i, h := range keys {
		slot := uint32(noSlot)
		if at := uint32(h - x.first); at < x.span {
			rank, absent := x.rank(at)
			slot = rank | absent
		}
		slots[i] = slot
	}
	for i := 0; x.slots != nil && i < len(slots); i++ {
		if slots[i] != noSlot {
			slots[i] = x.slots[slots[i]]
		}
	}
}

// findRuns is told how many keys there are.
func (x *slotIndex) findRuns(keys int) {
	runs, inRuns := make([]uint32, x.span/runHandles), 0
	for run := range runs {
		first := x.first + ids.Handle(run*runHandles)
		runs[run] = x.find(first)
		for i := uint32(1); i < runHandles && runs[run] != noSlot; i++ {
			if x.find(first+ids.Handle(i)) != runs[run]+i {
				runs[run] = noSlot
			}
		}
		inRuns += runHandles * bit.Of(runs[run] != noSlot)
	}
	if 4*inRuns > 3*keys {
		x.runs = runs
	}
}

// indexHandles makes the table's slotIndex, unless its handles are spread too thinly.
func (b *base) indexHandles() (err error) {
	first, keys := ids.Handle(math.MaxUint32), 0
	rising := len(b.parts) == 1
	for _, p := range b.parts {
		keys += p.Rows
		for _, h := range b.handlesOf(p) {
			rising = rising && h >= b.endHandle
			first, b.endHandle = min(first, h), max(b.endHandle, h+1)
		}
	}
	b.firstHandle = min(first, b.endHandle)
	x := &slotIndex{first: b.firstHandle, span: uint32(b.endHandle - b.firstHandle)}
	shards := max(1, b.schema.PartCount/max(1, len(b.parts))) // each may spend on it what one node would
	if int(x.span) > max(longSpan, sparseSpan*int(b.partSlots)*shards) {
		return nil
	}
	if int(x.span) != keys {
		if err := b.rankHandles(x); err != nil {
			return err
		}
	}
	b.slotOf, b.inStep = x, rising && x.ranks == nil
	if rising {
		if x.ranks != nil {
			x.findRuns(keys)
		}
		return nil
	}
	if x.slots, err = pages.Make[uint32](&b.memory, keys); err != nil {
		return err
	}
	for _, p := range b.parts {
		for row, h := range b.handlesOf(p) {
			rank, _ := x.rank(uint32(h - x.first))
			x.slots[rank] = p.first + uint32(row)
		}
	}
	x.findRuns(keys)
	return nil
}

func (b *base) rankHandles(x *slotIndex) (err error) {
	if x.ranks, err = pages.Make[uint64](&b.memory, int(x.span/32)+1); err != nil {
		return err
	}
	for _, p := range b.parts {
		for _, h := range b.handlesOf(p) {
			at := h - x.first
			x.ranks[at/32] |= 1 << (at % 32)
		}
	}
	var before uint64
	for i, word := range x.ranks {
		x.ranks[i] |= before << 32
		before += uint64(bits.OnesCount64(word))
	}
	return nil
}
