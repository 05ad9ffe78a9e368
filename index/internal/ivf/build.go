package ivf

import (
	"math"
	"slices"

	"github.com/trawl/trawl/index/internal/flat"
	"github.com/trawl/trawl/index/internal/quant"
	"github.com/trawl/trawl/internal/base/parallel"
	"github.com/trawl/trawl/internal/base/simd"
)

const (
	minListRows = 32
	// assignRows is how many rows are assigned between reports of progress.
	assignRows = 1 << 14
)

// Build indexes vectors, whose codes are given, in count lists, or if that is 0 in a number that suits them.
// It reports the share of the work done, in rows.
func Build(codes *quant.Codes, vectors []float32, count int, pool parallel.Pool) *Lists {
	n := codes.Len()
	if count == 0 {
		// The more dimensions share a product code, the more a centroid costs beside a row.
		factor := max(1, 6/float64(newCodebook(codes.Dim).span))
		count = min(MaxLists, int(factor*math.Sqrt(float64(n))))
	}
	b := &builder{&model{space: codes.Space}, vectors, pool, make([]worker, pool.Workers())}
	b.train(max(1, min(count, n/minListRows)), func(share float64) { pool.Report(int(share * float64(n/2))) })
	var lists []uint32
	for rows := range slices.Chunk(sequence(n), assignRows) {
		some, _ := b.assign(rows)
		lists = append(lists, some...)
		pool.Report(n/2 + len(lists)*2/5)
	}
	l := b.arrange(codes, lists)
	b.fill(l)
	return l
}

// arrange gives each row a slot in its list. The blocks are left empty.
func (b *builder) arrange(codes *quant.Codes, lists []uint32) *Lists {
	l := &Lists{model: b.model, codes: codes, sizes: make([]uint32, b.count())}
	for _, list := range lists {
		l.sizes[list]++
	}
	blocks := l.placeLists()
	l.rows, l.blocks = make([]uint32, blocks*simd.BlockRows), flat.Make[byte](blocks*l.blockSize())
	l.listOf = make([]uint16, len(lists))
	clear(l.sizes)
	for row, list := range lists {
		l.listOf[row] = uint16(list)
		l.rows[l.first[list]*simd.BlockRows+l.sizes[list]] = uint32(row)
		l.sizes[list]++
	}
	return l
}

// fill encodes each row in its lane of its block.
func (b *builder) fill(l *Lists) {
	b.pool.For(len(b.workers), b.count(), func(worker, list int) {
		w := &b.workers[worker]
		rows, slot := l.members(list)
		for i, row := range rows {
			w.coded = b.encode(&w.coder, b.point(w, row), list, w.coded)
			b.put(w.coded, l.block((slot+i)/simd.BlockRows), i%simd.BlockRows)
		}
		b.pool.Pause() // a list is hundreds of rows
	})
	l.measureSpreads()
}
