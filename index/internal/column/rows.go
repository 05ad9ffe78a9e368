package column

import (
	"context"
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/pace"
	"github.com/trawl/trawl/internal/base/pages"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/base/value"
)

const (
	// mostRowBits bounds what a scan of one field reads besides it.
	mostRowBits  = 256
	packedBlock  = 1 << 12 // rows
	gatheredRows = 16
	// More rows would leave the cache before they were read.
	mostPrefetched = 1 << 12

	countedBlock = 256 // rows
	mostTallied  = 64  // codes
)

// PackRows moves the numbers, codes and nulls of some columns of one length into memory, row by row, so that a row's
// fields cost one cache miss rather than one each. Wide rows are cut into several arrays, in the order of the
// columns. It returns the sections that only a count still reads.
func PackRows(ctx context.Context, memory *pages.Group, columns []*Column) (moved []string, err error) {
	var groups [][]*Ints
	bits := uint64(mostRowBits)
	for _, c := range columns {
		c.storedCodes = c.strings.codes
		for _, n := range c.byRow() {
			if bits += n.width; bits > mostRowBits {
				groups, bits = append(groups, nil), n.width
			}
			groups[len(groups)-1] = append(groups[len(groups)-1], n)
		}
	}
	for _, group := range groups {
		if len(group) == 1 {
			continue
		}
		if err := interleave(ctx, memory, group); err != nil {
			return nil, err
		}
		for _, n := range group {
			moved = append(moved, n.section)
		}
	}
	for _, c := range columns {
		for _, n := range c.byRow() {
			if n.stride != n.width {
				c.packed = n
			}
		}
		if c.packed == &c.floats.stored {
			c.floats.Singles, c.floats.Doubles = nil, nil
		}
	}
	return moved, nil
}

// GatherAll is Gather for some fields of a part. Those in packed rows go a few rows at a time, which then stay in the
// nearest cache for all of them, while the next rows are on their way.
func GatherAll(a *arena.Arena, columns []*Column, fields []int, picks []Pick, out []value.Column) {
	prefetchPacked(columns, fields, picks[:min(len(picks), 2*gatheredRows)])
	for i, field := range fields {
		if columns[field].packed == nil {
			columns[field].Gather(a, picks, &out[i])
		}
	}
	for from := 0; from < len(picks); from += gatheredRows {
		for i, field := range fields {
			if columns[field].packed != nil {
				columns[field].Gather(a, picks[from:min(len(picks), from+gatheredRows)], &out[i])
			}
		}
		prefetchPacked(columns, fields, picks[min(len(picks), from+2*gatheredRows):min(len(picks), from+3*gatheredRows)])
	}
}

// prefetchPacked starts to load the packed rows that hold some fields, in a loop much shorter than any that reads them.
func prefetchPacked(columns []*Column, fields []int, picks []Pick) {
	if len(picks) == 0 {
		return
	}
	var last *byte
	for _, field := range fields {
		if n := columns[field].packed; n != nil && &n.codes[0] != last {
			last = &n.codes[0]
			simd.PrefetchRows(n.codes, int(n.stride/8), unsafe.Slice((*uint64)(unsafe.Pointer(&picks[0])), len(picks)))
		}
	}
}

// CountCodes adds 1 for each of some rows, nulls aside, under its code in the column's Dictionary.
func (c *Column) CountCodes(rows []uint32, byCode []int32) {
	// A count reads many rows of one field, which lie closer together in the file than among packed rows.
	codes := c.strings.codes
	if c.storedCodes.codes != nil {
		codes = c.storedCodes
	}
	if c.hasNulls {
		for _, row := range rows {
			byCode[codes.At(row)] += int32(bit.Of(!c.IsNull(row)))
		}
		return
	}
	// The loads come first, so that their cache misses overlap.
	var block [countedBlock]uint32
	var tallies [4][mostTallied]int32 // taken in turn, so that a common code does not wait for its own last count
	for len(rows) > 0 {
		n := min(len(rows), len(block))
		codes.prefetchRun(rows[n:min(len(rows), 2*n)])
		codes.pick(rows[:n], block[:n])
		rows = rows[n:]
		i := 0
		for ; len(byCode) <= mostTallied && i+4 <= n; i += 4 {
			four := (*[4]uint32)(block[i:])
			tallies[0][four[0]%mostTallied]++
			tallies[1][four[1]%mostTallied]++
			tallies[2][four[2]%mostTallied]++
			tallies[3][four[3]%mostTallied]++
		}
		for _, code := range block[i:n] {
			byCode[code]++
		}
	}
	for code := range min(len(byCode), mostTallied) {
		byCode[code] += tallies[0][code] + tallies[1][code] + tallies[2][code] + tallies[3][code]
	}
}

// byRow returns the arrays that have some bits for each row.
func (c *Column) byRow() []*Ints {
	all := []*Ints{&c.nulls}
	if !c.typ.IsList() {
		all = append(all, &c.ints, &c.floats.stored, &c.strings.codes)
	}
	return slices.DeleteFunc(all, func(n *Ints) bool { return n.width == 0 })
}

// interleave lays arrays side by side. A row is whole bytes and starts with its widest codes, which must not be shifted.
func interleave(ctx context.Context, memory *pages.Group, group []*Ints) error {
	slices.SortStableFunc(group, func(a, b *Ints) int { return int(b.width) - int(a.width) })
	var bits uint64
	for _, n := range group {
		bits += n.width
	}
	size, count := int(bits+7)/8, group[0].count
	rows, err := pages.Make[byte](memory, size*count+intsTail)
	if err != nil {
		return err
	}
	codes := make([]uint64, min(count, packedBlock))
	for from := 0; from < count; from += packedBlock {
		block, offset := codes[:min(count-from, packedBlock)], uint64(0)
		for _, n := range group {
			n.readCodes(from, block)
			setBits(rows[from*size+int(offset/8):], size, offset%8, block)
			offset += n.width
		}
		if err := pace.Step(ctx); err != nil {
			return err
		}
	}
	var offset uint64
	for _, n := range group {
		n.codes, n.stride, n.offset = rows, 8*uint64(size), offset
		offset += n.width
	}
	return nil
}

// setBits adds each code, shifted, to its row of so many bytes.
func setBits(rows []byte, size int, shift uint64, codes []uint64) {
	for i, code := range codes {
		word := rows[i*size:][:8]
		binary.LittleEndian.PutUint64(word, binary.LittleEndian.Uint64(word)|code<<(shift&7))
	}
}
