package ivf

import (
	"math"
	"slices"

	"github.com/trawl/trawl/index/internal/flat"
	"github.com/trawl/trawl/index/internal/quant"
	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/base/parallel"
	"github.com/trawl/trawl/internal/base/simd"
)

const (
	minListRows = 32
	// An added row strains the model by its squared distance from its centroid over the median, up to maxStrain. One
	// within wellFitting times the median only shifts the lists' sizes, and counts as leastStrain.
	maxStrain, leastStrain, wellFitting = 8, 0.125, 1.5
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
	b.fill(l, b.encode)
	return l
}

// Rebuild indexes vectors with the model of old, whose space codes must share. Row i was oldRow[i] in old, or is new
// if that is negative. It returns nil if the rows have changed so much since training that the model is stale.
func Rebuild(old *Lists, codes *quant.Codes, vectors []float32, oldRow []int32, pool parallel.Pool) *Lists {
	b := &builder{old.model, vectors, pool, make([]worker, pool.Workers())}
	oldSlot := old.slots()
	lists := make([]uint32, len(oldRow))
	var added []uint32
	for row, was := range oldRow {
		if was >= 0 {
			lists[row] = uint32(old.listOf[was])
		} else {
			added = append(added, uint32(row))
		}
	}
	addedLists, squaredErrors := b.assign(added)
	strain := float64(old.strain)
	for i, row := range added {
		lists[row] = addedLists[i]
		if misfit := squaredErrors[i] / max(b.quantizationError, 1e-18); misfit > wellFitting {
			strain += float64(min(maxStrain, misfit))
		} else {
			strain += leastStrain
		}
	}
	if half := float64(b.trained) / 2; strain > half || float64(len(oldRow)) < half || float64(len(oldRow)) > 3*half {
		return nil
	}
	l := b.arrange(codes, lists)
	l.strain = float32(strain)
	b.fill(l, func(w *worker, row uint32, list int, block []byte, lane int) {
		if was := oldRow[row]; was >= 0 {
			old.copySlot(int(oldSlot[was]), block, lane)
		} else {
			b.encode(w, row, list, block, lane)
		}
	})
	return l
}

// slots returns each row's slot.
func (l *Lists) slots() []uint32 {
	slots := make([]uint32, l.codes.Len())
	for list := range l.sizes {
		rows, slot := l.members(list)
		for i, row := range rows {
			slots[row] = uint32(slot + i)
		}
	}
	return slots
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

// fill has write fill each row's lane in its block.
func (b *builder) fill(l *Lists, write func(w *worker, row uint32, list int, block []byte, lane int)) {
	b.pool.For(len(b.workers), b.count(), func(worker, list int) {
		rows, slot := l.members(list)
		for i, row := range rows {
			write(&b.workers[worker], row, list, l.block((slot+i)/simd.BlockRows), i%simd.BlockRows)
		}
		b.pool.Pause() // a list is hundreds of rows
	})
	l.measureSpreads()
}

// offset sets w.unit to the direction from a list's centroid to a row, and returns the distance.
func (b *builder) offset(w *worker, row uint32, list int) float32 {
	w.unit = rank.Resize(w.unit, b.book.dim())
	clear(w.unit)
	centroid := b.centroid(list).Narrow
	for d, x := range b.point(w, row).Narrow {
		w.unit[d] = x - centroid[d]
	}
	length := math.Sqrt(simd.Dot(w.unit, w.unit))
	inverse := float32(1 / max(length, 1e-18))
	for d := range w.unit {
		w.unit[d] *= inverse
	}
	return float32(length)
}

// encode writes a row's codes. With c the centroid, r the offset and r' its approximation by scaled words,
//
//	|q - c - r|² ≈ |q - c|² + (|r|² + 2c·r') - 2q·r'
//
// The middle term is stored as the bias and the last needs one set of tables for all lists. The scale makes r' reach
// as far along r as r does, without which near rows would seem farther than they are.
func (b *builder) encode(w *worker, row uint32, list int, block []byte, lane int) {
	length, book := b.offset(w, row, list), &b.book
	centroid := b.centroid(list).Narrow
	var along, withCentroid float32
	for s := range book.subspaces {
		word := book.nearest(s, w.unit)
		simd.SetCode(block, s, lane, byte(word))
		for d := s * book.span; d < min(len(centroid), (s+1)*book.span); d++ {
			along += book.words[d*simd.Words+word] * w.unit[d]
			withCentroid += book.words[d*simd.Words+word] * centroid[d]
		}
	}
	scale := length / max(along, 0.25)
	simd.Column(block, book.subspaces, simd.ScaleColumn)[lane] = scale
	if !b.space.Product {
		simd.Column(block, book.subspaces, simd.BiasColumn)[lane] = length*length + 2*scale*withCentroid
	}
	for i := range b.space.Wide {
		simd.Column(block, book.subspaces, simd.FirstWideColumn+i)[lane] = w.point.Wide[i]
	}
}

func (l *Lists) copySlot(slot int, to []byte, lane int) {
	from, subspaces := l.block(slot/simd.BlockRows), l.book.subspaces
	for s := range subspaces {
		simd.SetCode(to, s, lane, simd.Code(from, s, slot%simd.BlockRows))
	}
	for column := range simd.FirstWideColumn + len(l.space.Wide) {
		simd.Column(to, subspaces, column)[lane] = simd.Column(from, subspaces, column)[slot%simd.BlockRows]
	}
}
