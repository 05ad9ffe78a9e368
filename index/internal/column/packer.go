package column

import "github.com/trawl/trawl/index/internal/partfile"

// blockValues is how many values are decoded or packed at once, which stay in the nearest cache.
const blockValues = 1024

// packer writes a section of Ints.
type packer struct {
	file        *partfile.Writer
	base        int64
	step, width uint64

	words   []uint64
	pending uint64 // the bits that do not fill a word yet
	used    uint64
}

func newPacker(w *partfile.Writer, name string, count int, l layout, width int, form uint32) *packer {
	p := &packer{file: w, base: l.least, step: max(l.step, 1), width: uint64(width)}
	w.Section(name, partfile.Bytes([]uint64{uint64(count), uint64(p.base), p.step, p.width | uint64(form)<<32}))
	return p
}

func (p *packer) add(numbers []int64) {
	words, pending, used, base, step, width := p.words, p.pending, p.used, p.base, p.step, p.width
	for _, n := range numbers {
		code := uint64(n - base)
		if step > 1 {
			code /= step
		}
		pending |= code << (used & 63)
		if used += width; used >= 64 {
			used -= 64
			words = append(words, pending)
			pending = code >> (width - used)
		}
	}
	p.words, p.pending, p.used = words, pending, used
	p.flush()
}

// copy adds some numbers of a file's section that has the same layout, without decoding them.
func (p *packer) copy(old *Ints, from, count uint32) {
	words, pending, used := p.words, p.pending, p.used
	for bit, end := uint64(from)*p.width, uint64(from+count)*p.width; bit < end; bit += widestShifted {
		n := min(end-bit, widestShifted)
		some := codeAt(old.codes, bit) & (1<<n - 1)
		pending |= some << (used & 63)
		if used += n; used >= 64 {
			used -= 64
			words = append(words, pending)
			pending = some >> (n - used)
		}
	}
	p.words, p.pending, p.used = words, pending, used
	p.flush()
}

func (p *packer) flush() {
	if len(p.words) >= blockValues {
		p.file.Append(partfile.Bytes(p.words))
		p.words = p.words[:0]
	}
}

func (p *packer) end() {
	p.file.Append(partfile.Bytes(append(p.words, p.pending, 0))[:8*uint64(len(p.words))+(p.used+7)/8+intsTail])
}
