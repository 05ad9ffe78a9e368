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

// Least moves the k least keys to the front, the greatest of them last, and returns them. If there are fewer it
// returns all, in any order.
func Least(keys []Key, k int) []Key {
	if len(keys) < k {
		return keys
	}
	lo, hi := 0, len(keys)
	for rounds := 64; hi-lo > 8 && rounds > 0; rounds-- {
		at := lo + partition(keys[lo:hi])
		switch {
		case at < k-1:
			lo = at + 1
		case at > k-1:
			hi = at
		default:
			return keys[:k]
		}
	}
	slices.Sort(keys[lo:hi])
	return keys[:k]
}

// partition splits keys around a median of three and returns its place. The loop has no branch to mispredict.
func partition(keys []Key) int {
	last, mid := len(keys)-1, len(keys)/2
	a, b, c := keys[0], keys[mid], keys[last]
	least, most := min(a, b, c), max(a, b, c)
	pivot := a ^ b ^ c ^ least ^ most
	keys[0], keys[mid] = least, most
	at := 0
	for i, key := range keys[:last] {
		keys[i] = keys[at]
		keys[at] = key
		at += Bit(key < pivot)
	}
	keys[last] = keys[at]
	keys[at] = pivot
	return at
}

// Bit turns a condition into 0 or 1 without a branch.
func Bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Top keeps the k nearest of the candidates that it is offered. It gathers twice that many and then drops the worse
// half, which costs less than a heap.
type Top struct {
	Bound float32 // a candidate must be nearer than this to matter
	keys  []Key
	k     int
}

// Reset empties t and makes it keep k candidates.
func (t *Top) Reset(k int) {
	t.keys, t.k, t.Bound = t.keys[:0], k, float32(math.Inf(1))
}

// Add offers a candidate.
func (t *Top) Add(distance float32, row uint32) {
	t.keys = append(t.keys, NewKey(distance, row))
	if len(t.keys) >= 2*t.k {
		t.keys = Least(t.keys, t.k)
		t.Bound = t.keys[t.k-1].Distance()
	}
}

// Offer offers a batch of candidates.
func (t *Top) Offer(distances []float32, rows []uint32) {
	for i, d := range distances[:len(rows)] {
		if d < t.Bound {
			t.Add(d, rows[i])
		}
	}
}

// Keys returns the nearest candidates in no order. They are valid until the next Reset.
func (t *Top) Keys() []Key { return Least(t.keys, t.k) }

// Resize returns a slice of n elements with any contents, reusing s if it has room.
func Resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
