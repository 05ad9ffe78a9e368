//go:build !amd64

package simd

import "unsafe"

func keyLanes() int { return 0 }

func prefetchRows(rows *byte, size int, picks []uint64) {
	for _, pick := range picks {
		prefetch((*byte)(unsafe.Add(unsafe.Pointer(rows), int(uint32(pick))*size)), size)
	}
}

func prefetchWords(words unsafe.Pointer, last uint32, numbers unsafe.Pointer, count int, first uint32, shift int) {
	for _, number := range unsafe.Slice((*uint32)(numbers), count) {
		prefetch((*byte)(unsafe.Add(words, 8*int(min((number-first)>>shift, last)))), 1)
	}
}

func prefetchSpans(spans []Span, offset int) {
	for _, span := range spans {
		at := min(span.first+uintptr(offset), span.last)
		prefetch(*(**byte)(unsafe.Pointer(&at)), 1)
	}
}

// With no lanes, nothing is left to these. They are functions so that their arguments do not escape to the heap.

func sortEights([]uint64)                                                          {}
func mergeEights([]uint64)                                                         {}
func exchangeRows([]uint64, int, int)                                              {}
func exchangeRowsTwice([]uint64, int, int)                                         {}
func readLanePair(*uint64, int, []uint64)                                          {}
func exchangeLanes([]uint64, int, int, *lanePairing)                               {}
func atLeast([]float64, float64, []int32) int                                      { return 0 }
func claim(unsafe.Pointer, uint32, int, unsafe.Pointer, []Clash) int               { return 0 }
func intersect(_, _, _ []uint32) (count, fewRead, manyRead int)                    { return 0, 0, 0 }
func countAtLeast([]float64, float64) int                                          { return 0 }
func keyIndexes([]uint64, uint32, []int32) bool                                    { return false }
func scoreKeys([]float64, unsafe.Pointer, float64, int, int, uint32, []uint64) int { return 0 }
func calculate(Operation, []float64, *float64, uintptr, *float64, uintptr)         {}
func countFinite([]float64) int                                                    { return 0 }
func dropMissing([]uint64, uint32, unsafe.Pointer, []float64)                      {}
func weigh(unsafe.Pointer, []float32, float64, float64, unsafe.Pointer, *float64)  {}
