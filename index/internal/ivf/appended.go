package ivf

import (
	"math"
	"slices"

	"github.com/trawl/trawl/index/internal/flat"
	"github.com/trawl/trawl/index/internal/quant"
	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/base/simd"
)

// Blocks holds the product codes of points that were appended to one list. While it is searched, only one Successor
// may be appended to. The zero Blocks is empty.
type Blocks struct {
	full, last []byte // a successor has its own last, as searches read whole blocks
	rows       int
}

// Successor returns a copy that may be appended to while b is searched.
func (b *Blocks) Successor() Blocks { return Blocks{b.full, slices.Clone(b.last), b.rows} }

// Append adds a point. Any plain copy of b may see its codes.
func (b *Blocks) Append(l *Lists, c Coded) {
	block, lane := b.claim(l)
	l.put(c, block, lane)
}

func (b *Blocks) claim(l *Lists) (block []byte, lane int) {
	if lane = b.rows % simd.BlockRows; lane == 0 {
		b.full, b.last = append(b.full, b.last...), make([]byte, l.blockSize())
	}
	b.rows++
	return b.last, lane
}

// Only returns some of the points, which are in order. It may be appended to in place of b.
func (b *Blocks) Only(l *Lists, points []int) (some Blocks) {
	if len(points) == b.rows {
		return Blocks{slices.Clip(b.full), b.last, b.rows}
	}
	for _, i := range points {
		from := b.last
		if at := i / simd.BlockRows * l.blockSize(); at < len(b.full) {
			from = b.full[at:]
		}
		block, lane := some.claim(l)
		simd.CopyRow(block, lane, from, i%simd.BlockRows, l.book.subspaces, len(l.space.Wide))
	}
	return some
}

// Bytes returns how much a scan reads.
func (b *Blocks) Bytes() int { return len(b.full) + len(b.last) }

// Spans returns where the blocks lie.
func (b *Blocks) Spans() (full, last simd.Span) { return simd.SpanOf(b.full), simd.SpanOf(b.last) }

// Prefetch starts to load the last block and the first.
func (b *Blocks) Prefetch() {
	simd.Prefetch(b.full[:min(len(b.full), len(b.last))])
	simd.Prefetch(b.last)
}

// Reach returns how far a point may seem, by its product codes, and yet be as near as the rows that the last search
// thought worth measuring.
func (p *Prober) Reach() float32 {
	const endless = math.MaxFloat32
	measured, _ := p.step.Held()
	if len(measured) < p.step.Keeps() {
		return endless
	}
	_, farthest := simd.Range(measured)
	return math.Nextafter32(farthest, endless)
}

// Near appends to dst the numbers of those points of b that seem within reach. They belong to a list that the last
// search opened, whose query was q.
func (l *Lists) Near(p *Prober, q *quant.Query, list rank.Key, b *Blocks, reach float32, dst []uint32) []uint32 {
	base, inFull := l.baseOf(q, list), (b.rows-1)/simd.BlockRows*simd.BlockRows
	if inFull > 0 {
		dst = p.appendNear(dst, b.full, inFull, base, reach)
	}
	before := len(dst)
	dst = p.appendNear(dst, b.last, b.rows-inFull, base, reach)
	for i := before; i < len(dst); i++ {
		dst[i] += uint32(inFull)
	}
	return dst
}

func (p *Prober) appendNear(dst []uint32, blocks []byte, rows int, base, reach float32) []uint32 {
	r, room := &p.route, flat.RoundUp(rows, simd.BlockRows)
	r.visits = r.visits[:0]
	r.addEveryBlock(0, rows, base)
	dst, p.distances = slices.Grow(dst, room), rank.Resize(p.distances, room)
	near := simd.ScanBlocks(&p.query, blocks, r.visits, len(r.visits), reach, p.distances, dst[len(dst):][:room])
	return dst[:len(dst)+near]
}

// Opened returns the lists that the last search came to, valid until p is next used.
func (p *Prober) Opened() []rank.Key { return p.route.nearest[:p.route.opened] }

// Around returns the lists that may hold points as near to q as some rows are: half as many again as it takes to come
// to all of those rows. They are valid until p is next used.
func (l *Lists) Around(p *Prober, q *quant.Query, rows []rank.Key) []rank.Key {
	r := &p.route
	r.measureLists(l, q)
	farthest := float32(math.Inf(-1))
	for _, key := range rows {
		farthest = max(farthest, r.distances[l.listOf[key.Row()]])
	}
	count := 1 + simd.CountBelow(r.distances, farthest)
	r.rankLists(l, 4+count+count/2)
	return r.nearest
}
