package dataset

import (
	"maps"
	"slices"
	"time"
)

// writers finds what the served log has lost, from the numbers that each run of a node gives its lines.
type writers map[string]*run

type run struct {
	numbers []int64
	last    int64 // that it gave, as its closing line says; 0 without one
	newest  time.Time
}

func (w writers) add(line *logged) {
	if line.Writer == "" {
		return
	}
	r := w[line.Writer]
	if r == nil {
		r = new(run)
		w[line.Writer] = r
	}
	if line.Closed {
		r.last = line.Sequence
		return
	}
	r.numbers = append(r.numbers, line.Sequence)
	if line.Time.After(r.newest) {
		r.newest = line.Time
	}
}

// report leaves out what precedes a run's first line, since older files are removed or not asked for.
func (w writers) report(to *Report) {
	for _, name := range slices.Sorted(maps.Keys(w)) {
		r := w[name]
		slices.Sort(r.numbers)
		numbers := slices.Compact(r.numbers)
		if len(numbers) == 0 {
			continue
		}
		to.Missing += max(r.last, numbers[len(numbers)-1]) - numbers[0] + 1 - int64(len(numbers))
		if r.last == 0 {
			to.Unclosed = append(to.Unclosed, Unclosed{name, r.newest})
		}
	}
}
