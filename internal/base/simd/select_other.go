//go:build !amd64

package simd

import "unsafe"

func keyLanes() int { return 0 }

func prefetchRows(*byte, int, []uint64) {}

func prefetchSpans([]Span, int) {}

// With no lanes, nothing is left to these. They are functions so that their arguments do not escape to the heap.

func sortEights([]uint64)                                                         {}
func mergeEights([]uint64)                                                        {}
func exchangeRows([]uint64, int, int)                                             {}
func exchangeLanes([]uint64, int, int, *lanePairing)                              {}
func atLeast([]float64, float64, []int32) int                                     { return 0 }
func claim(unsafe.Pointer, uint32, int, unsafe.Pointer, []int32) int              { return 0 }
func countFinite([]float64) int                                                   { return 0 }
func dropMissing([]uint64, uint32, unsafe.Pointer, []float64)                     {}
func weigh(unsafe.Pointer, []float32, float64, float64, unsafe.Pointer, *float64) {}
