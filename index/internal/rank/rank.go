// Package rank holds what the indexes share: candidates ordered by estimated distance.
package rank

import (
	"math"
	"slices"
)

// MaxRows is the most rows that a Key can tell apart.
const MaxRows = 1 << 31

// Key is a distance and a row packed so that keys order as integers. The lowest bit is free for a flag.
type Key uint64

// NewKey packs a distance and a row.
func NewKey(distance float32, row uint32) Key {
	bits := math.Float32bits(distance)
	bits ^= uint32(int32(bits)>>31) | 1<<31
	return Key(bits)<<32 | Key(row)<<1
}

// Row returns the key's row.
func (k Key) Row() uint32 { return uint32(k) >> 1 }

// Distance returns the key's distance.
func (k Key) Distance() float32 {
	bits := uint32(k >> 32)
	return math.Float32frombits(bits ^ (uint32(int32(^bits)>>31) | 1<<31))
}

// Stop tells a long loop that its caller has lost interest. It may be nil.
type Stop func() bool

// Now reports whether to stop.
func (s Stop) Now() bool { return s != nil && s() }

// Watched returns how many of the nearest rows a search watches in order to judge the wanted ones. Near misses give
// it more to go by.
func Watched(wanted int) int { return wanted + min(wanted, 20) }

// Settled reports whether a search may end, given that so many of the watched rows came late in its work. What is
// missing falls about as fast as the work grows, so it is no more than what came late.
func Settled(late, watched int, tolerance float64) bool {
	return float64(late) <= tolerance*float64(watched)
}

// Work counts what searches did.
type Work struct {
	Lists    int // IVF lists opened
	Blocks   int // blocks of product codes scanned
	Codes    int // rows and centroids measured by their one-byte codes
	Rescored int // rows scored by their float32 vectors
}

// Resize returns a slice of n elements with any contents, reusing s if it has room.
func Resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
