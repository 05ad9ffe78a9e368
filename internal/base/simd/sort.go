package simd

import (
	"math/bits"
	"slices"
)

// The keys that Sort takes have KeyBits bits below KeyFlag. Read as floats they are then positive and normal, so
// AVX2, which has no minimum of 64-bit integers, can order them.
const (
	KeyBits = 61
	KeyFlag = 1 << KeyBits

	lastKey = 2*KeyFlag - 1
)

// networkRows is how many registers a kernel of the sorting network holds at once.
const networkRows = 8

// Sorts reports whether Sort has kernels here. With none, it is slower than a radix sort.
func Sorts() bool { return keyLanes() > 0 }

// SortRoom returns the capacity that Sort needs for n keys. Its time depends on that alone.
func SortRoom(n int) int { return 1 << bits.Len(uint(max(n, networkRows*8)-1)) }

// Sort returns keys in order, in their memory or in that of sorted. It overwrites both, up to SortRoom.
func Sort(keys, sorted []uint64) []uint64 {
	lanes := keyLanes()
	if lanes == 0 {
		slices.Sort(keys)
		return keys
	}
	count := len(keys)
	keys = keys[:SortRoom(count)]
	for i := count; i < len(keys); i++ {
		keys[i] = lastKey
	}
	sortLanes(keys, lanes)
	rows := len(keys) / lanes
	for lane := 0; lane*rows < count; lane += 2 {
		readLanePair(&keys[lane], 8*lanes, sorted[lane*rows:][:2*rows])
	}
	return sorted[:count]
}

// sortLanes is a bitonic sort whose order runs down the first lane of all rows, and then down the next. Only its last
// merges compare one lane with another.
func sortLanes(keys []uint64, lanes int) {
	row, size := 8*lanes, 8*len(keys) // in bytes
	// merge goes from the step with a distance and a mask down to neighbours, two steps in a pass while it can.
	merge := func(distance, mask int) {
		for ; distance >= 2*networkRows*row; distance, mask = distance/4, distance/4 {
			exchangeRowsTwice(keys, distance, mask)
		}
		if distance >= networkRows*row {
			exchangeRows(keys, distance, mask)
		}
		mergeEights(keys)
	}
	sortEights(keys)
	for run := networkRows * row; run < size; run *= 2 {
		merge(run, 2*run-row)
	}
	for run := 1; run < lanes; run *= 2 {
		exchangeLanes(keys, size/2, size-row, &lanePairs[2*run-1])
		for distance := run / 2; distance > 0; distance /= 2 {
			exchangeLanes(keys, size, 0, &lanePairs[distance])
		}
		merge(size/2, size/2)
	}
}

// lanePairing pairs the lanes of a register.
type lanePairing struct {
	partners [16]uint32 // of each half of a lane
	signs    [8]uint64  // set in the higher lane of a pair, where it turns a minimum into a maximum
}

// lanePairs has, for each mask, the pairing of lane i with lane i ^ mask.
var lanePairs = func() (all [8]lanePairing) {
	for mask := range all {
		for lane := range 8 {
			partner := lane ^ mask
			all[mask].partners[2*lane] = uint32(2 * partner)
			all[mask].partners[2*lane+1] = uint32(2*partner + 1)
			if lane > partner {
				all[mask].signs[lane] = 1 << 63
			}
		}
	}
	return all
}()
