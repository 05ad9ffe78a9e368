package simd

import "unsafe"

// keyLanes is how many keys a register holds, or 0 if the kernels below cannot run.
func keyLanes() int {
	switch active {
	case portable, neon:
		return 0
	case avx2:
		return 4
	default:
		return 8
	}
}

// A row is a register of keys. Distances and masks count bytes.

// sortEights sorts each lane of every eight rows.
func sortEights(keys []uint64) {
	if active == avx2 {
		sortEightsAVX2(keys)
	} else {
		sortEightsAVX512(keys)
	}
}

// mergeEights is sortEights for lanes that are bitonic.
func mergeEights(keys []uint64) {
	if active == avx2 {
		mergeEightsAVX2(keys)
	} else {
		mergeEightsAVX512(keys)
	}
}

// exchangeRows orders each row whose offset lacks the bit top with the row at that offset ^ mask.
func exchangeRows(keys []uint64, top, mask int) {
	if active == avx2 {
		exchangeRowsAVX2(keys, top, mask)
	} else {
		exchangeRowsAVX512(keys, top, mask)
	}
}

// exchangeRowsTwice is exchangeRows, and then the same with top/2 for both.
func exchangeRowsTwice(keys []uint64, top, mask int) {
	if active == avx2 {
		exchangeRowsTwiceAVX2(keys, top, mask)
	} else {
		exchangeRowsTwiceAVX512(keys, top, mask)
	}
}

// readLanePair fills the halves of out with two lanes that lie side by side in rows of so many bytes.
//
//go:noescape
func readLanePair(keys *uint64, row int, out []uint64)

// exchangeLanes orders the lanes of each row before end with their partners in the row at its offset ^ mask.
func exchangeLanes(keys []uint64, end, mask int, pairs *lanePairing) {
	if active == avx2 {
		exchangeLanesAVX2(keys, end, mask, pairs)
	} else {
		exchangeLanesAVX512(keys, end, mask, pairs)
	}
}

func scoreKeys(scores []float64, numbers unsafe.Pointer, floor float64, indexBits, dropped int, last uint32, keys []uint64) int {
	if active == avx2 {
		return scoreKeysAVX2(scores, numbers, floor, indexBits, dropped, last, keys)
	}
	return scoreKeysAVX512(scores, numbers, floor, indexBits, dropped, last, keys)
}

func countAtLeast(scores []float64, floor float64) int {
	if active == avx2 {
		return countAtLeastAVX2(scores, floor)
	}
	return countAtLeastAVX512(scores, floor)
}

// quadPlaces is bitPlaces for four lanes of two halves each.
//
//nolint:unused // keys_amd64.s reads it
var quadPlaces = func() (all [16][8]uint8) {
	for mask := range all {
		for i, place := range bitPlaces[mask][:4] {
			all[mask][2*i], all[mask][2*i+1] = 2*place, 2*place+1
		}
	}
	return all
}()

//go:noescape
func scoreKeysAVX2(scores []float64, numbers unsafe.Pointer, floor float64, indexBits, dropped int, last uint32, keys []uint64) int

//go:noescape
func scoreKeysAVX512(scores []float64, numbers unsafe.Pointer, floor float64, indexBits, dropped int, last uint32, keys []uint64) int

// keyIndexes also reads the key after the last.
//
//go:noescape
func keyIndexes(keys []uint64, mask uint32, out []int32) bool

//go:noescape
func countAtLeastAVX2(scores []float64, floor float64) int

//go:noescape
func countAtLeastAVX512(scores []float64, floor float64) int

//go:noescape
func sortEightsAVX2(keys []uint64)

//go:noescape
func sortEightsAVX512(keys []uint64)

//go:noescape
func mergeEightsAVX2(keys []uint64)

//go:noescape
func mergeEightsAVX512(keys []uint64)

//go:noescape
func exchangeRowsAVX2(keys []uint64, top, mask int)

//go:noescape
func exchangeRowsAVX512(keys []uint64, top, mask int)

//go:noescape
func exchangeRowsTwiceAVX2(keys []uint64, top, mask int)

//go:noescape
func exchangeLanesAVX2(keys []uint64, end, mask int, pairs *lanePairing)

//go:noescape
func exchangeRowsTwiceAVX512(keys []uint64, top, mask int)

//go:noescape
func exchangeLanesAVX512(keys []uint64, end, mask int, pairs *lanePairing)

//go:noescape
func atLeast(scores []float64, floor float64, rows []int32) int

//go:noescape
func countFinite(scores []float64) int

//go:noescape
func dropMissing(words []uint64, rest uint32, numbers unsafe.Pointer, scores []float64)

// weigh takes any count from eight up.
//
//go:noescape
func weigh(numbers unsafe.Pointer, scores []float32, weight, start float64, outNumbers unsafe.Pointer, out *float64)

//go:noescape
func claim(numbers unsafe.Pointer, factor uint32, shift int, slots unsafe.Pointer, lost []Clash) int

//go:noescape
func calculate(o Operation, out []float64, x *float64, xStep uintptr, y *float64, yStep uintptr)

//go:noescape
func prefetchWords(words unsafe.Pointer, last uint32, numbers unsafe.Pointer, count int, first uint32, shift int)

//go:noescape
func prefetchRows(rows *byte, size int, picks []uint64)

//go:noescape
func prefetchSpans(spans []Span, offset int)
