package derive

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// matrix is a sparse matrix: a row of events for each user, or for each item.
type matrix [][]event

func userOf(e event) int32 { return e.user }
func itemOf(e event) int32 { return e.item }

// group deals the events of m into new rows, keeping their order.
func group(m matrix, rows int, side func(event) int32) matrix {
	counts, total := make([]int, rows), 0
	for _, row := range m {
		total += len(row)
		for _, e := range row {
			counts[side(e)]++
		}
	}
	grouped, cells := make(matrix, rows), make([]event, total)
	for i, count := range counts {
		grouped[i], cells = cells[:0:count], cells[count:]
	}
	for _, row := range m {
		for _, e := range row {
			grouped[side(e)] = append(grouped[side(e)], e)
		}
	}
	return grouped
}

// liked leaves out what weighs nothing or less, such as a purchase that was returned.
func (m matrix) liked() matrix {
	disliked := func(e event) bool { return e.weight <= 0 }
	liked := slices.Clone(m)
	for i, row := range m {
		if slices.ContainsFunc(row, disliked) {
			liked[i] = slices.DeleteFunc(slices.Clone(row), disliked)
		}
	}
	return liked
}

// filled counts the rows that are not empty.
func (m matrix) filled() (rows float64) {
	for _, row := range m {
		if len(row) > 0 {
			rows++
		}
	}
	return rows
}

// inParallel runs tasks 0 to n-1 on all cores. newWorker is called once for each
// core, so that what it returns can own scratch memory.
func inParallel(n int, newWorker func() func(task int)) {
	workers := runtime.GOMAXPROCS(0)
	step := max(1, n/(256*workers))
	var next atomic.Int64
	var running sync.WaitGroup
	for range min(workers, n) {
		running.Go(func() {
			work := newWorker()
			for {
				from := int(next.Add(int64(step))) - step
				if from >= n {
					return
				}
				for task := from; task < min(from+step, n); task++ {
					work(task)
				}
			}
		})
	}
	running.Wait()
}
