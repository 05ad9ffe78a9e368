// Package ids defines how ids are ordered and hashed, and the handles that stand
// for them inside a process.
package ids

import (
	"cmp"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// MaxBytes is the length of the longest id.
const MaxBytes = 512

// Handle stands for an id. It is never stored or sent.
// It says nothing of order, except as Space.Ordered tells.
type Handle uint32

// Compare is the order of ids: the shorter first, then bytewise.
func Compare(a, b string) int {
	if c := cmp.Compare(len(a), len(b)); c != 0 {
		return c
	}
	return strings.Compare(a, b)
}

// Hash is XXH64 with seed 42, read as signed, as Spark SQL's xxhash64 is.
func Hash(id string) int64 {
	var digest xxhash.Digest
	digest.ResetWithSeed(42)
	_, _ = digest.WriteString(id) // cannot fail
	return int64(digest.Sum64())
}

// Part returns the id's hash modulo parts, never negative.
func Part(id string, parts int) int {
	if parts == 1 {
		return 0
	}
	part := int(Hash(id) % int64(parts))
	return part + parts&(part>>63)
}

// Set is a read-only set of handles.
type Set struct {
	Bits []uint64
	Rest bool // whether the handles past Bits, request-local ones too, belong
}

// Has reports whether h belongs to the set.
func (s *Set) Has(h Handle) bool {
	if word := uint(h >> 6); word < uint(len(s.Bits)) {
		return s.Bits[word]>>(h&63)&1 != 0
	}
	return s.Rest
}
