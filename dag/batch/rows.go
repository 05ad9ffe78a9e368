package batch

import (
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/bit"
)

// Repeat returns n copies of v. T must hold no pointers.
func Repeat[T any](a *arena.Arena, v T, n int) []T {
	out := arena.Dirty[T](a, n)
	for i := range out {
		out[i] = v
	}
	return out
}

// Sequence returns the indexes 0 to n-1.
func Sequence(a *arena.Arena, n int) []int32 {
	rows := arena.Dirty[int32](a, n)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

// Gather returns the elements at the given indexes. T must hold no pointers.
func Gather[T any](a *arena.Arena, from []T, rows []int32) []T {
	out := arena.Dirty[T](a, len(rows))
	for i, row := range rows {
		out[i] = from[row]
	}
	return out
}

// Where returns the first indexes, at most limit, at which keep is true.
func Where(a *arena.Arena, keep []bool, limit int) []int32 {
	rows, n := arena.Dirty[int32](a, len(keep)), 0
	for i, kept := range keep {
		rows[n] = int32(i)
		n += bit.Of(kept)
	}
	return rows[:min(n, limit)]
}
