package derive

import (
	"cmp"
	"math"
	"slices"
)

// scored is an entry of a list of items.
type scored struct {
	item  int32
	score float64
}

func bestFirst(a, b scored) int {
	return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.item, b.item))
}

func (s scored) beats(other scored) bool {
	return s.score > other.score || (s.score == other.score && s.item < other.item)
}

// topList keeps the best of what it is offered.
type topList struct {
	size  int
	floor float64
	kept  []scored
}

func newTopList(size int) *topList { return &topList{size: size, floor: math.Inf(-1)} }

func (t *topList) offer(s scored) {
	if s.score >= t.floor {
		t.keep(s)
	}
}

// keep is apart from offer, and stays a call, so that offer is inlined.
//
//go:noinline
func (t *topList) keep(s scored) {
	t.kept = append(t.kept, s)
	if len(t.kept) >= 2*t.size {
		t.trim()
	}
}

// trim drops all but the best, by quickselect.
func (t *topList) trim() {
	list, last := t.kept, t.size-1
	if len(list) <= t.size {
		return
	}
	for low, high := 0, len(list)-1; low < high; {
		pivot, i, j := list[last], low, high
		for i <= j {
			for list[i].beats(pivot) {
				i++
			}
			for pivot.beats(list[j]) {
				j--
			}
			if i <= j {
				list[i], list[j] = list[j], list[i]
				i, j = i+1, j-1
			}
		}
		if j < last {
			low = i
		}
		if last < i {
			high = j
		}
	}
	t.kept, t.floor = list[:t.size], list[last].score
}

// takeUnsorted returns the list, and starts a new one.
func (t *topList) takeUnsorted() []scored {
	t.trim()
	best := slices.Clone(t.kept)
	t.kept, t.floor = t.kept[:0], math.Inf(-1)
	return best
}

// take is takeUnsorted with the best first.
func (t *topList) take() []scored {
	best := t.takeUnsorted()
	slices.SortFunc(best, bestFirst)
	return best
}

// tally adds up scores by item.
type tally struct {
	sums []float64
	has  []bool
	met  []int32
}

func newTally(items int) *tally {
	return &tally{sums: make([]float64, items), has: make([]bool, items)}
}

func (t *tally) add(item int32, score float64) {
	if !t.has[item] {
		t.has[item], t.met = true, append(t.met, item)
	}
	t.sums[item] += score
}

// drain gives each item that was added with its sum, and empties the tally.
func (t *tally) drain(each func(scored)) {
	for _, item := range t.met {
		each(scored{item, t.sums[item]})
		t.sums[item], t.has[item] = 0, false
	}
	t.met = t.met[:0]
}
