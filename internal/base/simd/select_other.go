//go:build !amd64

package simd

import "unsafe"

func keyLanes() int { return 0 }

func prefetchRows(rows *byte, size int, picks []uint64) {
	for _, pick := range picks {
		prefetch((*byte)(unsafe.Add(unsafe.Pointer(rows), int(uint32(pick))*size)), size)
	}
}

func prefetchSpans(spans []Span, offset int) {
	for _, span := range spans {
		at := min(span.first+uintptr(offset), span.last)
		prefetch(*(**byte)(unsafe.Pointer(&at)), 1)
	}
}

// With no lanes, nothing is left to these. They are functions so that their arguments do not escape to the heap.

func sortEights([]uint64)                                                         {}
func mergeEights([]uint64)                                                        {}
func exchangeRows([]uint64, int, int)                                             {}
func exchangeLanes([]uint64, int, int, *lanePairing)                              {}
func atLeast([]float64, float64, []int32) int                                     { return 0 }
func claim(unsafe.Pointer, uint32, int, unsafe.Pointer, []int32) int              { return 0 }
func intersect(_, _, _ []uint32) (count, fewRead, manyRead int)                   { return 0, 0, 0 }
func countFinite([]float64) int                                                   { return 0 }
func dropMissing([]uint64, uint32, unsafe.Pointer, []float64)                     {}
func weigh(unsafe.Pointer, []float32, float64, float64, unsafe.Pointer, *float64) {}
