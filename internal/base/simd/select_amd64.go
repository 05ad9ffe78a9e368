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

// exchangeLanes orders the lanes of each row before end with their partners in the row at its offset ^ mask.
func exchangeLanes(keys []uint64, end, mask int, pairs *lanePairing) {
	if active == avx2 {
		exchangeLanesAVX2(keys, end, mask, pairs)
	} else {
		exchangeLanesAVX512(keys, end, mask, pairs)
	}
}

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
func exchangeLanesAVX2(keys []uint64, end, mask int, pairs *lanePairing)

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
func claim(numbers unsafe.Pointer, factor uint32, shift int, slots unsafe.Pointer, lost []int32) int

//go:noescape
func prefetchRows(rows *byte, size int, picks []uint64)

//go:noescape
func prefetchSpans(spans []Span, offset int)
