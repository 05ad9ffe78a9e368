package cell

import "strings"

// textsBlock is the most that short strings share.
const textsBlock = 16 << 10

// Texts copies bytes into strings, many to an allocation. A string holds its whole block in
// memory, so one that is kept for long is cloned.
type Texts struct{ block *strings.Builder }

// Of is string(b).
func (t *Texts) Of(b []byte) string {
	if t.block == nil || t.block.Cap()-t.block.Len() < len(b) {
		t.grow(len(b))
	}
	start := t.block.Len()
	t.block.Write(b)
	return t.block.String()[start:]
}

// grow starts small, as many a decoder reads only one row.
func (t *Texts) grow(n int) {
	if t.block == nil {
		t.block = new(strings.Builder)
	}
	size := min(2*t.block.Cap(), textsBlock)
	t.block.Reset()
	t.block.Grow(max(n, size))
}
