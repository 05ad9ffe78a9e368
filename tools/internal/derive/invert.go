package derive

import (
	"context"
	"math"

	"github.com/trawl/trawl/internal/base/simd"
)

// square is a dense matrix, one row after another.
type square struct {
	n     int
	cells []float32
}

func (s square) row(i int) []float32 { return s.cells[i*s.n : (i+1)*s.n] }

// panel is how many rows stay in the cache while the others stream past them.
const panel = 32

// invert sets inverse to that of a + ridge·I. It reads the lower triangle of a, which must be positive
// semidefinite, and overwrites a. Every step is a dot product of two rows, since that kernel is
// several times as fast as gonum's Cholesky, and gives the same bits on every machine.
func invert(ctx context.Context, a, inverse square, ridge float64) {
	for from := 0; from < a.n && ctx.Err() == nil; from += panel {
		factorPanel(a, from, min(from+panel, a.n), ridge)
	}
	for to := a.n; to > 0 && ctx.Err() == nil; to -= panel {
		invertPanel(a, inverse, max(0, to-panel), to)
	}
}

// factorPanel finds some columns of the Cholesky factor L, given those before, and mirrors them above the diagonal.
func factorPanel(a square, from, to int, ridge float64) {
	solve := func(i, until int) {
		row := a.row(i)
		for j := from; j < until; j++ {
			other := a.row(j)
			row[j] = float32((float64(row[j]) - simd.Dot(row[:j], other[:j])) / float64(other[j]))
			other[i] = row[j]
		}
	}
	for i := from; i < to; i++ {
		solve(i, i)
		row := a.row(i)
		// Only rounding can make the difference negative.
		row[i] = float32(math.Sqrt(ridge + max(0, float64(row[i])-simd.Dot(row[:i], row[:i]))))
	}
	inPanels(to, a.n, func(i int) { solve(i, to) })
}

// invertPanel finds some rows and columns of the inverse P, given those after, from LᵀP = L⁻¹.
func invertPanel(factor, inverse square, from, to int) {
	solve := func(i, j int, right float64) {
		l, row := factor.row(i), inverse.row(j)
		row[i] = float32((right - simd.Dot(l[i+1:], row[i+1:])) / float64(l[i]))
		inverse.row(i)[j] = row[i]
	}
	inPanels(to, factor.n, func(j int) {
		for i := to - 1; i >= from; i-- {
			solve(i, j, 0)
		}
	})
	for i := to - 1; i >= from; i-- {
		for j := to - 1; j > i; j-- {
			solve(i, j, 0)
		}
		solve(i, i, 1/float64(factor.row(i)[i]))
	}
}

// inPanels gives each core whole panels of rows, so that their mirrored cells seldom share a cache line.
func inPanels(from, to int, work func(row int)) {
	inParallel((to-from+panel-1)/panel, func() func(int) {
		return func(p int) {
			for row := from + p*panel; row < min(from+(p+1)*panel, to); row++ {
				work(row)
			}
		}
	})
}
