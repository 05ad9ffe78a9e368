package blob

import (
	"fmt"
	"math"

	"github.com/trawl/trawl/internal/base/simd"
)

// Strings is a list of byte strings that takes two sections: where each one ends, and their bytes.
type Strings struct {
	Ends []uint32
	Data []byte
}

// Append adds s, unless the list would outgrow its 32-bit offsets.
func (l *Strings) Append(s []byte) error {
	if len(l.Data)+len(s) > math.MaxUint32 {
		return fmt.Errorf("an inverted index is past its limit of %d bytes of terms or bitmaps per part", math.MaxUint32)
	}
	l.Data = append(l.Data, s...)
	l.Ends = append(l.Ends, uint32(len(l.Data)))
	return nil
}

// At returns string i, or nothing if its offsets are damaged.
func (l *Strings) At(i int) []byte {
	var start uint32
	if i > 0 {
		start = l.Ends[i-1]
	}
	s, _ := Slice(l.Data, start, l.Ends[i])
	return s
}

// Find returns the position of s in a list that is sorted bytewise.
func (l *Strings) Find(s string) (int, bool) {
	const nearby = 256 // strings that are loaded at once, as the last steps would each miss the cache
	from, to := 0, len(l.Ends)
	for loaded := to <= nearby; from < to; {
		if !loaded && to-from <= nearby {
			loaded = true
			simd.Prefetch(l.Ends[from:to])
			text, _ := Slice(l.Data, l.Ends[max(from, 1)-1], l.Ends[min(to, len(l.Ends)-1)])
			simd.Prefetch(text[:min(len(text), 16*nearby)])
		}
		if middle := (from + to) / 2; string(l.At(middle)) < s {
			from = middle + 1
		} else {
			to = middle
		}
	}
	return from, from < len(l.Ends) && string(l.At(from)) == s
}
