// Package column stores the values of one field in the sections of a part, as narrowly as loses nothing.
//
// Writers spool their values and choose an encoding when they have seen all. Readers check every offset
// and code when they open, so that reading cannot fail. docs/format.md draws the bytes.
package column

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/index/internal/spool"
	"github.com/trawl/trawl/internal/base/simd"
)

const (
	intsHead = 32 // count, base, step, width and form
	intsTail = 8  // so that any code is read by one load of eight bytes
	// A code of up to widestShifted bits fits those eight bytes wherever it starts.
	widestShifted = 57
	mostValues    = math.MaxUint32
)

// Pick asks for the value of a row to be put at an index of the output.
type Pick struct{ Row, At uint32 }

// Ints is whole numbers, each base + step × a code of width bits.
type Ints struct {
	codes       []byte
	base, step  int64
	width, mask uint64
	count       int
	section     string

	// Code i starts at bit offset + i × stride. In a file, offset is 0 and stride is width.
	offset, stride uint64
}

// OpenInts reads a section.
func OpenInts(f *partfile.File, name string) (Ints, error) {
	n, _, err := openInts(f, name)
	return n, err
}

func openInts(f *partfile.File, name string) (n Ints, form uint32, err error) {
	data := f.Section(name)
	if len(data) < intsHead+intsTail {
		return n, 0, partfile.Damaged("section %q is missing or short", name)
	}
	head := partfile.View[uint64](data[:intsHead])
	count, width := head[0], head[3]&math.MaxUint32
	if count > mostValues || width > widestShifted && width != 64 ||
		uint64(len(data)) != intsHead+(count*width+7)/8+intsTail {
		return n, 0, partfile.Damaged("section %q disagrees with its header", name)
	}
	n = Ints{
		codes: data[intsHead:], count: int(count), section: name, stride: width,
		base: int64(head[1]), step: int64(head[2]), width: width, mask: 1<<width - 1,
	}
	return n, uint32(head[3] >> 32), nil
}

// Len counts the numbers.
func (n *Ints) Len() int { return n.count }

// At returns number i.
func (n *Ints) At(i uint32) int64 {
	bit := n.offset + uint64(i)*n.stride
	return n.base + n.step*int64(codeAt(n.codes, bit)&n.mask)
}

// SpanOf returns the memory of number i, to prefetch.
func (n *Ints) SpanOf(i uint32) simd.Span {
	return simd.SpanOf(n.codes[(n.offset+uint64(i)*n.stride)>>3:][:8])
}

// readCodes fills out with the codes from one index on.
func (n *Ints) readCodes(from int, out []uint64) {
	codes, stride, mask := n.codes, n.stride, n.mask
	bit := n.offset + uint64(from)*stride
	for i := range out {
		out[i] = codeAt(codes, bit) & mask
		bit += stride
	}
}

// read returns some numbers in a buffer.
func (n *Ints) read(from, count uint32, buffer *[blockValues]int64) []int64 {
	out := buffer[:count]
	codes, stride, mask, base, step := n.codes, n.stride, n.mask, n.base, n.step
	bit := n.offset + uint64(from)*stride
	for i := range out {
		out[i] = base + step*int64(codeAt(codes, bit)&mask)
		bit += stride
	}
	return out
}

// codeAt returns at least widestShifted bits from one on.
func codeAt(codes []byte, bit uint64) uint64 {
	return binary.LittleEndian.Uint64(codes[bit>>3:bit>>3+8]) >> (bit & 7)
}

// Span returns numbers i and i+1 of a list of starts.
func (n *Ints) Span(i uint32) (from, to int64) { return n.At(i), n.At(i + 1) }

func (n *Ints) gather(picks []Pick, out []int64) {
	n.gatherCodes(picks, out)
	if base, step := n.base, n.step; base != 0 || step != 1 {
		for _, p := range picks {
			out[p.At] = base + step*out[p.At]
		}
	}
}

// gatherCodes leaves out base and step, so that all that its loop needs stays in registers.
//
//go:noinline
func (n *Ints) gatherCodes(picks []Pick, out []int64) {
	codes, offset, stride, mask := n.codes[:len(n.codes):len(n.codes)], n.offset, n.stride, n.mask
	for _, p := range picks {
		out[p.At] = int64(codeAt(codes, offset+uint64(p.Row)*stride) & mask)
	}
}

// pick sets out to the numbers of some rows, which fit 32 bits.
//
//go:noinline
func (n *Ints) pick(rows, out []uint32) {
	codes, offset, stride, mask, base, step := n.codes, n.offset, n.stride, n.mask, n.base, n.step
	out = out[:len(rows)]
	if base == 0 && step == 1 && offset == 0 {
		for i, row := range rows {
			out[i] = uint32(codeAt(codes, uint64(row)*stride) & mask)
		}
		return
	}
	for i, row := range rows {
		out[i] = uint32(n.At(row))
	}
}

// prefetchRun starts to load the numbers of some ascending rows, if most cache lines between them have one.
func (n *Ints) prefetchRun(rows []uint32) {
	if len(rows) == 0 {
		return
	}
	from, to := (n.offset+uint64(rows[0])*n.stride)>>3, (n.offset+uint64(rows[len(rows)-1])*n.stride)>>3
	if to-from < 64*uint64(len(rows)) {
		simd.Prefetch(n.codes[from : to+1])
	}
}

func (n *Ints) gatherBools(picks []Pick, out []bool) {
	codes, offset, stride := n.codes, n.offset, n.stride
	if n.width == 1 && n.base == 0 && n.step != 0 {
		for _, p := range picks {
			bit := offset + uint64(p.Row)*stride
			out[p.At] = codes[bit>>3]&(1<<(bit&7)) != 0
		}
		return
	}
	for _, p := range picks {
		out[p.At] = n.At(p.Row) != 0
	}
}

// OpenStarts reads a section that cuts total items into runs: from 0, never falling, up to total.
func OpenStarts(f *partfile.File, name string, total int) (Ints, error) {
	starts, err := OpenInts(f, name)
	if err != nil {
		return starts, err
	}
	ok := starts.count > 0 && starts.At(0) == 0 && starts.At(uint32(starts.count-1)) == int64(total)
	if !ok || starts.width > 0 && !f.All(starts.count-1, starts.rise) {
		return starts, partfile.Damaged("section %q does not rise from 0 to %d", name, total)
	}
	return starts, nil
}

// rise reports whether none of some numbers is above its next.
func (n *Ints) rise(from, to int) bool {
	for last, i := n.At(uint32(from)), from; i < to; i++ {
		next := n.At(uint32(i + 1))
		if next < last {
			return false
		}
		last = next
	}
	return true
}

// below reports whether all the numbers are from 0 to limit-1.
func (n *Ints) below(f *partfile.File, limit int) bool {
	count := n.count
	if n.width == 0 {
		count = min(count, 1)
	}
	var buffer [blockValues]int64
	return f.All(count, func(from, to int) bool {
		var most uint64
		for ; from < to; from += blockValues {
			for _, number := range n.read(uint32(from), uint32(min(to-from, blockValues)), &buffer) {
				most = max(most, uint64(number))
			}
		}
		return most < uint64(limit)
	})
}

// layout finds the base, step and width that hold some numbers.
type layout struct {
	seen               bool
	first, least, most int64
	step               uint64
}

func (l *layout) add(n int64) {
	if !l.seen {
		*l = layout{seen: true, first: n, least: n, most: n}
	}
	l.least, l.most = min(l.least, n), max(l.most, n)
	if l.step != 1 {
		for gap := uint64(max(n, l.first) - min(n, l.first)); gap != 0; {
			l.step, gap = gap, l.step%gap
		}
	}
}

func (l *layout) width() int {
	width := bits.Len64(uint64(l.most-l.least) / max(l.step, 1))
	if width > widestShifted {
		return 64
	}
	return width
}

// pack writes the spooled words as a section, each as the number that convert makes of it.
func pack(
	w *partfile.Writer, name string, words *spool.Spool, l layout, width int, form uint32, convert func(uint64) int64,
) {
	p := newPacker(w, name, int(words.Len()/8), l, width, form)
	var block [blockValues]int64
	for chunk := range words.Chunks {
		for some := range slices.Chunk(partfile.View[uint64](chunk), len(block)) {
			for i, word := range some {
				block[i] = convert(word)
			}
			p.add(block[:len(some)])
		}
	}
	p.end()
}

// IntWriter collects whole numbers.
type IntWriter struct {
	words  *spool.Spool
	layout layout
}

// NewIntWriter returns a writer that spools in g.
func NewIntWriter(g *spool.Group) *IntWriter { return &IntWriter{words: g.New()} }

// Add appends a number.
func (n *IntWriter) Add(number int64) {
	n.layout.add(number)
	appendWord(n.words, uint64(number))
}

func appendWord(s *spool.Spool, word uint64) {
	var data [8]byte
	binary.LittleEndian.PutUint64(data[:], word)
	s.Append(data[:])
}

// All yields the numbers added.
func (n *IntWriter) All(yield func(int64) bool) {
	for chunk := range n.words.Chunks {
		for _, number := range partfile.View[int64](chunk) {
			if !yield(number) {
				return
			}
		}
	}
}

// Write writes the section.
func (n *IntWriter) Write(w *partfile.Writer, name string) {
	pack(w, name, n.words, n.layout, n.layout.width(), 0, func(word uint64) int64 { return int64(word) })
}

// NewStartsWriter returns a writer for OpenStarts, to which the end of each run is added.
func NewStartsWriter(g *spool.Group) *IntWriter {
	starts := NewIntWriter(g)
	starts.Add(0)
	return starts
}
