package batch

import (
	"math"
	"math/bits"
	"slices"

	"github.com/trawl/trawl/internal/arena"
	"github.com/trawl/trawl/internal/ids"
)

// Rank returns the places of the best k scores in the one order: highest first,
// then by id. A NaN score is left out.
//
// It deals the scores into buckets by their bits and sorts only the buckets that
// reach into the first k, so it takes linear time and hardly ever compares.
func Rank(temp *arena.Arena, space *ids.Space, handles []ids.Handle, scores []float64, k int) []int32 {
	items, n := arena.Dirty[ranked](temp, len(scores)), 0
	handles = handles[:len(scores)]
	for i, score := range scores {
		items[n] = ranked{descending(score), int32(i), handles[i]}
		n += one(!math.IsNaN(score))
	}
	k = min(k, n)
	r := ranker{temp, space}
	r.sortFirst(items[:n], k)
	rows := arena.Dirty[int32](temp, k)
	for i := range rows {
		rows[i] = items[i].row
	}
	return rows
}

// Sorted reports whether candidates are in the one order already.
func Sorted(space *ids.Space, handles []ids.Handle, scores []float64) bool {
	for i := 1; i < len(scores); i++ {
		if scores[i-1] < scores[i] || scores[i-1] == scores[i] && space.Compare(handles[i-1], handles[i]) > 0 {
			return false
		}
	}
	return true
}

type ranked struct {
	key uint64
	row int32
	id  ids.Handle
}

// descending maps a higher score to a lower key. Adding zero turns -0 into 0.
func descending(score float64) uint64 {
	b := math.Float64bits(score + 0)
	return b ^ uint64(^int64(b)>>63)>>1
}

type ranker struct {
	temp  *arena.Arena
	space *ids.Space
}

const (
	insertionUpTo = 16
	bucketBits    = 11
)

// sortFirst puts the best k items first, in order, and leaves the rest arbitrary.
func (r ranker) sortFirst(items []ranked, k int) {
	if k == 0 {
		return
	}
	if len(items) <= insertionUpTo {
		r.insertionSort(items)
		return
	}
	low, high := items[0].key, items[0].key
	for _, item := range items {
		low, high = min(low, item.key), max(high, item.key)
	}
	if low == high {
		r.sortTies(items, k)
		return
	}
	shift := uint(max(0, bits.Len64(high-low)-min(bucketBits, bits.Len(uint(len(items)))))) & 63
	starts := arena.Make[int32](r.temp, int((high-low)>>shift)+1)
	for _, item := range items {
		starts[(item.key-low)>>shift]++
	}
	buckets, dealt := 0, int32(0)
	for ; int(dealt) < k; buckets++ {
		starts[buckets], dealt = dealt, dealt+starts[buckets]
	}
	starts = starts[:buckets]
	n := 0
	for _, item := range items {
		items[n] = item
		n += one((item.key-low)>>shift < uint64(buckets))
	}
	for _, item := range arena.Clone(r.temp, items[:n]) {
		at := &starts[(item.key-low)>>shift]
		items[*at] = item
		*at++
	}
	// Runs of small buckets are nearly sorted, and take one insertion pass together.
	run, start := 0, 0
	for _, end := range starts {
		if int(end)-start > insertionUpTo {
			r.insertionSort(items[run:start])
			r.sortFirst(items[start:end], min(k, int(end))-start)
			run = int(end)
		}
		start = int(end)
	}
	r.insertionSort(items[run:start])
}

func (r ranker) insertionSort(items []ranked) {
	for i := 1; i < len(items); i++ {
		item, j := items[i], i
		for ; j > 0; j-- {
			before := items[j-1]
			if before.key < item.key || before.key == item.key && r.space.Compare(before.id, item.id) <= 0 {
				break
			}
			items[j] = before
		}
		items[j] = item
	}
}

// sortTies is sortFirst for equal scores. When few are wanted, it keeps twice as
// many at most, and compares the others with the k-th best alone.
func (r ranker) sortTies(items []ranked, k int) {
	byID := func(a, b ranked) int { return r.space.Compare(a.id, b.id) }
	kept := min(2*k, len(items))
	slices.SortFunc(items[:kept], byID)
	if kept == len(items) {
		return
	}
	kept = k
	for _, item := range items[2*k:] {
		if byID(item, items[k-1]) > 0 {
			continue
		}
		items[kept] = item
		if kept++; kept == 2*k {
			slices.SortFunc(items[:kept], byID)
			kept = k
		}
	}
	slices.SortFunc(items[:kept], byID)
}
