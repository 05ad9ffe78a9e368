// Package invert is the inverted index of one field: which rows hold a term, a key, or a key in a range.
//
// A field has either terms (strings) or keys (ordered 64-bit encodings of numbers, times and bools), and
// a row holds any number of them. A builder gives one flat blob, which Open reads in place. Queries OR
// their rows into the caller's bitset, where row r is bit r%64 of word r/64, and touch no bit past the
// index's rows. Damaged bytes give an error or wrong rows, never a panic; checksums are the caller's job.
package invert

import (
	"fmt"
	"slices"

	"github.com/trawl/trawl/index/internal/blob"
)

const magic = "INV1"

const (
	sectionKeys = iota
	sectionTermEnds
	sectionTerms
	sectionRareStarts
	sectionRare
	sectionFrequent
	sectionSpanStarts
	sectionBitmapEnds
	sectionBitmaps
	sectionCount
)

var errRows = fmt.Errorf("%w: a set of rows is out of bounds", blob.ErrDamaged)

// Index reads a blob. It is safe for concurrent use, and its queries do not allocate.
type Index struct {
	rows uint32

	// The distinct values, sorted. Everything below knows a value by its position here.
	keys  []uint64
	terms blob.Strings

	rareStarts []uint32 // value v's rows are rare[rareStarts[v]:rareStarts[v+1]], unless it is frequent
	rare       []uint32
	frequent   []uint32     // the values that have a bitmap, ascending
	spanStarts []uint32     // cuts the values into spans of similar weight, for wide ranges
	bitmaps    blob.Strings // one per frequent value, then the tree of unions over the spans
}

// Open reads the header of a blob, which must be 8-byte aligned and stay unchanged while the index is used.
func Open(data []byte) (*Index, error) {
	rows, s, err := blob.Unpack(data, magic, sectionCount)
	if err != nil {
		return nil, err
	}
	ix := &Index{
		rows:       rows,
		keys:       blob.View[uint64](s[sectionKeys]),
		terms:      blob.Strings{Ends: blob.View[uint32](s[sectionTermEnds]), Data: s[sectionTerms]},
		rareStarts: blob.View[uint32](s[sectionRareStarts]),
		rare:       blob.View[uint32](s[sectionRare]),
		frequent:   blob.View[uint32](s[sectionFrequent]),
		spanStarts: blob.View[uint32](s[sectionSpanStarts]),
		bitmaps:    blob.Strings{Ends: blob.View[uint32](s[sectionBitmapEnds]), Data: s[sectionBitmaps]},
	}
	if !ix.consistent() {
		return nil, fmt.Errorf("%w: its sections disagree in size", blob.ErrDamaged)
	}
	return ix, nil
}

func (ix *Index) consistent() bool {
	values, spans := len(ix.keys)+len(ix.terms.Ends), len(ix.spanStarts)-1
	return len(ix.rareStarts) == values+1 &&
		spans > 0 && slices.IsSorted(ix.spanStarts) && int(ix.spanStarts[spans]) == values &&
		len(ix.bitmaps.Ends) == len(ix.frequent)+2*spans-1
}

// Rows returns the number of rows that the index was built for.
func (ix *Index) Rows() int { return int(ix.rows) }

// OrTerm sets in dst the rows that hold term.
func (ix *Index) OrTerm(dst []uint64, term string) error {
	from, to := ix.termValues(term)
	return ix.or(dst, from, to)
}

// OrRange sets in dst the rows that hold a key from lo to hi, both included. For one key, pass it twice.
func (ix *Index) OrRange(dst []uint64, lo, hi uint64) error {
	from, to := ix.keyValues(lo, hi)
	return ix.or(dst, from, to)
}

// AppendRows appends the rows that hold some keys or terms, in no order and perhaps more than once.
// It reports whether dst's capacity had room for them.
func (ix *Index) AppendRows(dst []uint32, keys []uint64, terms []string) (_ []uint32, fit bool, err error) {
	for i := range len(keys) + len(terms) {
		var from, to int
		if i < len(keys) {
			from, to = ix.keyValues(keys[i], keys[i])
		} else {
			from, to = ix.termValues(terms[i-len(keys)])
		}
		if dst, fit, err = ix.appendValues(dst, from, to); !fit || err != nil {
			return nil, false, err
		}
	}
	return dst, true, nil
}

// appendValues takes one value or none.
func (ix *Index) appendValues(dst []uint32, from, to int) (_ []uint32, fit bool, err error) {
	before := len(dst)
	rare, whole := blob.Slice(ix.rare, ix.rareStarts[from], ix.rareStarts[to])
	if first, end := ix.frequentAmong(from, to); first < end {
		dst, fit, whole = appendBitmap(dst, ix.bitmaps.At(first))
	} else if fit = len(rare) <= cap(dst)-len(dst); fit {
		dst = append(dst, rare...)
	}
	if !whole || slices.ContainsFunc(dst[before:], func(row uint32) bool { return row >= ix.rows }) {
		return nil, false, errRows
	}
	return dst, fit, nil
}

func (ix *Index) termValues(term string) (from, to int) {
	if v, ok := ix.terms.Find(term); ok {
		return v, v + 1
	}
	return 0, 0
}

func (ix *Index) keyValues(lo, hi uint64) (from, to int) {
	from, _ = slices.BinarySearch(ix.keys, lo)
	count, found := slices.BinarySearch(ix.keys[from:], hi)
	if found {
		count++
	}
	return from, from + count
}

// frequentAmong returns the positions in ix.frequent of the values from up to to.
func (ix *Index) frequentAmong(from, to int) (first, end int) {
	first, _ = slices.BinarySearch(ix.frequent, uint32(from))
	count, _ := slices.BinarySearch(ix.frequent[first:], uint32(to))
	return first, first + count
}

// or sets the rows of the values from up to to: whole spans from the tree, and the two edges value by value.
func (ix *Index) or(dst []uint64, from, to int) error {
	if len(dst) < words(ix.rows) {
		return fmt.Errorf("a bitset of %d words cannot hold the %d rows of an inverted index", len(dst), ix.rows)
	}
	first, _ := slices.BinarySearch(ix.spanStarts, uint32(from))
	end, found := slices.BinarySearch(ix.spanStarts, uint32(to))
	if !found {
		end--
	}
	var ok bool
	if first < end {
		ok = ix.orValues(dst, from, int(ix.spanStarts[first])) &&
			ix.orSpans(dst, first, end) &&
			ix.orValues(dst, int(ix.spanStarts[end]), to)
	} else {
		ok = ix.orValues(dst, from, to)
	}
	if !ok {
		return errRows
	}
	return nil
}

func (ix *Index) orValues(dst []uint64, from, to int) bool {
	rare, ok := blob.Slice(ix.rare, ix.rareStarts[from], ix.rareStarts[to])
	rows := ix.rows
	for _, row := range rare {
		if row >= rows {
			return false
		}
		dst[row/64] |= 1 << (row % 64)
	}
	for i, end := ix.frequentAmong(from, to); ok && i < end; i++ {
		ok = orBitmap(dst, rows, ix.bitmaps.At(i))
	}
	return ok
}

func (ix *Index) orSpans(dst []uint64, first, end int) bool {
	orNode := func(node int) bool { return orBitmap(dst, ix.rows, ix.bitmaps.At(len(ix.frequent)+node-1)) }
	spans := len(ix.spanStarts) - 1
	if end-first == spans {
		return orNode(1)
	}
	for left, right := first+spans, end+spans; left < right; left, right = (left+1)/2, right/2 {
		if left%2 == 1 && !orNode(left) || right%2 == 1 && !orNode(right-1) {
			return false
		}
	}
	return true
}

// words returns the length of a bitset over that many rows.
func words(rows uint32) int { return (int(rows) + 63) / 64 }
