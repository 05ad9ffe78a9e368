package ivf

import (
	"math"
	"slices"

	"github.com/trawl/trawl/index/internal/flat"
	"github.com/trawl/trawl/internal/base/parallel"
	"github.com/trawl/trawl/internal/base/simd"
)

const countedAtOnce = 4096

// Added is a new or changed row.
type Added struct {
	Row    uint32
	Vector []float32
	Coded  Coded // nil has it coded
}

// rebuilder makes lists from older ones.
type rebuilder struct {
	*Lists
	old     *Lists
	newRow  []int32
	added   []Added
	pool    parallel.Pool
	workers []worker
}

// Rebuild returns the lists of so many rows under the model of old, to be written and not searched. Row i of old, which
// has oldVectors, is now newRow[i], or is gone if that is negative. It codes the added rows that are not yet.
// It returns nil if the rows have changed so much since training that the model is stale.
func Rebuild(old *Lists, oldVectors []float32, rows int, newRow []int32, added []Added, pool parallel.Pool) *Lists {
	half := float64(old.trained) / 2
	if float64(rows) < half || float64(rows) > 3*half {
		return nil
	}
	r := &rebuilder{&Lists{model: old.model, sizes: slices.Clone(old.sizes)}, old, newRow, added, pool, make([]worker, pool.Workers())}
	// Rows that go take their strain with them, so that it stays level for as long as the new ones are like the old.
	strain := float64(old.strain) + r.join() - r.leave(oldVectors)
	strain += half * math.Log2(imbalance(r.sizes)/imbalance(old.sizes))
	if !(strain <= half) {
		return nil
	}
	r.strain = float32(max(0, strain))
	blocks := r.placeLists()
	r.rows, r.blocks = make([]uint32, blocks*simd.BlockRows), flat.Make[byte](blocks*r.blockSize())
	byList := make([][]uint32, r.count())
	for i, a := range added {
		byList[a.Coded.List()] = append(byList[a.Coded.List()], uint32(i))
	}
	pool.For(len(r.workers), r.count(), func(_, list int) {
		r.refill(list, byList[list])
		pool.Pause()
	})
	return r.Lists
}

// join counts the added rows in their lists, and returns their strain.
func (r *rebuilder) join() (strain float64) {
	r.pool.For(len(r.workers), len(r.added), func(worker, i int) {
		if a, w := &r.added[i], &r.workers[worker]; a.Coded == nil {
			r.space.Place(a.Vector, &w.point)
			a.Coded = r.code(&w.coder, &w.point, nil)
		}
	})
	for some := range slices.Chunk(r.added, countedAtOnce) {
		for _, a := range some {
			r.sizes[a.Coded.List()]++
			strain += float64(a.Coded.strain())
		}
		r.pool.Pause()
	}
	return strain
}

// leave takes the rows that are gone from the sizes of their lists, and returns their strain.
func (r *rebuilder) leave(oldVectors []float32) (strain float64) {
	var gone []int
	for was, row := range r.newRow {
		if row < 0 {
			gone = append(gone, was)
			r.sizes[r.old.listOf[was]]--
		}
	}
	vector := func(i int) []float32 { return oldVectors[gone[i]*r.space.Dim:][:r.space.Dim] }
	strains := make([]float32, len(gone)) // summed in order, so that the total does not depend on the pool
	r.pool.For(len(r.workers), len(gone), func(worker, i int) {
		w := &r.workers[worker]
		simd.Prefetch(vector(min(i+2, len(gone)-1)))
		r.space.Place(vector(i), &w.point)
		strains[i] = r.strainOf(&w.point, int(r.old.listOf[gone[i]]))
	})
	for _, s := range strains {
		strain += float64(s)
	}
	return strain
}

// imbalance is in proportion to the share of all rows that are in a row's list, on average.
func imbalance(sizes []uint32) float64 {
	var sum, squares float64
	for _, size := range sizes {
		sum += float64(size)
		squares += float64(size) * float64(size)
	}
	return squares / (sum * sum)
}

// refill copies a list's blocks whole, so that rows stay in their slots. The slots of those that are gone take the
// added rows, and then the rows from beyond the list's new end.
func (r *rebuilder) refill(list int, added []uint32) {
	oldRows, oldSlot := r.old.members(list)
	rows, slot := r.members(list)
	subspaces, wide, size := r.book.subspaces, len(r.space.Wide), r.blockSize()
	copy(r.blocks[int(r.first[list])*size:int(r.first[list+1])*size],
		r.old.blocks[int(r.old.first[list])*size:int(r.old.first[list+1])*size])
	for i, was := range oldRows[:min(len(rows), len(oldRows))] {
		rows[i] = uint32(r.newRow[was])
	}
	for _, i := range added {
		simd.Prefetch(r.added[i].Coded)
	}
	last := len(oldRows) - 1
	for i := range flat.RoundUp(len(rows), simd.BlockRows) {
		if i < min(len(rows), len(oldRows)) && int32(rows[i]) >= 0 {
			continue
		}
		block, lane := r.block((slot+i)/simd.BlockRows), i%simd.BlockRows
		simd.ClearRow(block, lane, subspaces, wide)
		switch {
		case i >= len(rows):
		case len(added) > 0:
			rows[i] = r.added[added[0]].Row
			r.put(r.added[added[0]].Coded, block, lane)
			added = added[1:]
		default:
			for r.newRow[oldRows[last]] < 0 {
				last--
			}
			rows[i] = uint32(r.newRow[oldRows[last]])
			simd.CopyRow(block, lane, r.old.block((oldSlot+last)/simd.BlockRows), last%simd.BlockRows, subspaces, wide)
			last--
		}
	}
}
