package invert

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/trawl/trawl/index/internal/blob"
	"github.com/trawl/trawl/index/internal/terms"
)

const (
	// A value in up to maxRareRows rows is a plain list, which a range reads with its neighbours in one pass.
	maxRareRows = 64
	// With more spans than maxSpans, each would be too sparse to be OR-ed a word at a time.
	maxSpans     = 15
	minSpanPairs = 1024
)

// pair says that a row holds a key.
type pair struct {
	key uint64
	row uint32
}

// KeyBuilder collects the keys of one field. Its zero value is ready to use.
type KeyBuilder struct{ pairs []pair }

// Add records that row holds key. Calls may come in any order, and may repeat.
func (b *KeyBuilder) Add(row uint32, key uint64) { b.pairs = append(b.pairs, pair{key, row}) }

// Build returns the index of a field with that many rows, and empties the builder.
func (b *KeyBuilder) Build(rows int) ([]byte, error) {
	var ix Index
	if err := ix.fill(b.pairs, rows, maxSpans); err != nil {
		return nil, err
	}
	b.pairs = nil
	return ix.pack(), nil
}

// TermBuilder collects the terms of one field. Its zero value is ready to use.
type TermBuilder struct {
	terms terms.Sequence
	rows  []uint32
}

// Add records that row holds term. Calls may come in any order, and may repeat.
func (b *TermBuilder) Add(row uint32, term string) {
	b.terms.Add(term)
	b.rows = append(b.rows, row)
}

// Build returns the index of a field with that many rows, and empties the builder.
func (b *TermBuilder) Build(rows int) ([]byte, error) {
	sorted, ranks, err := b.terms.Rank()
	if err != nil {
		return nil, err
	}
	// A counting sort by term, which leaves fill nothing to move if the rows came in order.
	starts := make([]int, len(sorted.Ends)+1)
	for _, rank := range ranks {
		starts[rank+1]++
	}
	for rank := range sorted.Ends {
		starts[rank+1] += starts[rank]
	}
	pairs := make([]pair, len(ranks))
	for i, rank := range ranks {
		pairs[starts[rank]] = pair{uint64(rank), b.rows[i]}
		starts[rank]++
	}
	b.rows = nil
	ix := Index{terms: sorted}
	if err := ix.fill(pairs, rows, 1); err != nil {
		return nil, err
	}
	ix.keys = nil // they were only the terms' ranks
	return ix.pack(), nil
}

// fill sorts pairs and stores them, cut into at most that many spans.
func (ix *Index) fill(pairs []pair, rows, spans int) error {
	if rows > math.MaxUint32 || len(pairs) > math.MaxUint32 {
		return fmt.Errorf("an inverted index is past its limit of %d rows or values per part", math.MaxUint32)
	}
	if i := slices.IndexFunc(pairs, func(p pair) bool { return int(p.row) >= rows }); i >= 0 {
		return fmt.Errorf("row %d was added to an inverted index of %d rows", pairs[i].row, rows)
	}
	slices.SortFunc(pairs, func(a, b pair) int {
		if a.key != b.key {
			return cmp.Compare(a.key, b.key)
		}
		return cmp.Compare(a.row, b.row)
	})
	pairs = slices.Compact(pairs)
	ix.rows = uint32(rows)
	ix.rareStarts, ix.spanStarts = []uint32{0}, []uint32{0}

	spanPairs := max(minSpanPairs, len(pairs)/spans+1)
	var leaves []*roaring.Bitmap
	var span []uint32
	for len(pairs) > 0 {
		key, start := pairs[0].key, len(span)
		for ; len(pairs) > 0 && pairs[0].key == key; pairs = pairs[1:] {
			span = append(span, pairs[0].row)
		}
		if err := ix.addValue(key, span[start:]); err != nil {
			return err
		}
		if len(span) >= spanPairs && len(pairs) > 0 {
			leaves = append(leaves, ix.endSpan(span))
			span = span[:0]
		}
	}
	return ix.addTree(append(leaves, ix.endSpan(span)))
}

func (ix *Index) addValue(key uint64, rows []uint32) error {
	if len(rows) <= maxRareRows {
		ix.rare = append(ix.rare, rows...)
	} else {
		if err := ix.addBitmap(roaring.BitmapOf(rows...)); err != nil {
			return err
		}
		ix.frequent = append(ix.frequent, uint32(len(ix.keys)))
	}
	ix.keys = append(ix.keys, key)
	ix.rareStarts = append(ix.rareStarts, uint32(len(ix.rare)))
	return nil
}

// endSpan ends the current span after the latest value, and returns its rows as a bitmap.
func (ix *Index) endSpan(rows []uint32) *roaring.Bitmap {
	ix.spanStarts = append(ix.spanStarts, uint32(len(ix.keys)))
	dense := make([]uint64, words(ix.rows))
	for _, row := range rows {
		dense[row/64] |= 1 << (row % 64)
	}
	return roaring.FromDense(dense, true)
}

// addTree stores a binary tree of unions over the spans: node i has children 2i and 2i+1, and node 1 is the root.
func (ix *Index) addTree(leaves []*roaring.Bitmap) error {
	nodes := append(make([]*roaring.Bitmap, len(leaves), 2*len(leaves)), leaves...)
	for i := len(leaves) - 1; i > 0; i-- {
		nodes[i] = roaring.Or(nodes[2*i], nodes[2*i+1])
	}
	for _, node := range nodes[1:] {
		if err := ix.addBitmap(node); err != nil {
			return err
		}
	}
	return nil
}

func (ix *Index) addBitmap(b *roaring.Bitmap) error {
	b.RunOptimize()
	data, err := b.ToBytes()
	if err != nil {
		return fmt.Errorf("encoding a bitmap: %w", err)
	}
	return ix.bitmaps.Append(data)
}

func (ix *Index) pack() []byte {
	return blob.Pack(magic, ix.rows, [][]byte{
		sectionKeys:       blob.Bytes(ix.keys),
		sectionTermEnds:   blob.Bytes(ix.terms.Ends),
		sectionTerms:      ix.terms.Data,
		sectionRareStarts: blob.Bytes(ix.rareStarts),
		sectionRare:       blob.Bytes(ix.rare),
		sectionFrequent:   blob.Bytes(ix.frequent),
		sectionSpanStarts: blob.Bytes(ix.spanStarts),
		sectionBitmapEnds: blob.Bytes(ix.bitmaps.Ends),
		sectionBitmaps:    ix.bitmaps.Data,
	})
}
