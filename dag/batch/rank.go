package batch

import (
	"math/bits"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/simd"
)

// Rank returns the indexes of the best k scores in the one order: highest first,
// then by id. A NaN score is left out.
//
// It sorts only the likely winners: in SIMD registers where it can, and otherwise by dealing them into buckets by
// their bits, of which it sorts those that reach into the first k. Neither way branches much on what it compares.
func Rank(temp *arena.Arena, space *ids.Space, handles []ids.Handle, scores []float64, k int) []int32 {
	floor, count := findFloor(scores, min(k, len(scores)))
	k = min(k, count)
	var rows []int32
	if k > 0 && fitsNetwork(count) {
		var exact bool
		if rows, exact = sortByNetwork(temp, space, handles, scores, floor, count, k); exact {
			return rows[:k]
		}
	} else {
		rows = atLeast(temp, scores, floor)
	}
	items := arena.Dirty[ranked](temp, len(rows))
	for i, row := range rows {
		items[i] = ranked{simd.Descending(scores[row]), row, handles[row]}
	}
	rows = rows[:k]
	items = items[:sortByKey(temp, items, k)]
	breakTies(temp, space, items, k)
	for i := range rows {
		rows[i] = items[i].row
	}
	return rows
}

// atLeast returns the indexes of the scores that reach a floor, which no NaN does.
func atLeast(temp *arena.Arena, scores []float64, floor float64) []int32 {
	rows := arena.Dirty[int32](temp, len(scores))
	return rows[:simd.AtLeast(scores, floor, rows)]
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

const (
	insertionUpTo = 24
	bucketBits    = 12
)

// sortByKey puts the k items with the lowest keys first, with every item that ties
// with the last of them. It returns how many items it has put in order.
func sortByKey(temp *arena.Arena, items []ranked, k int) int {
	if k == 0 {
		return 0
	}
	if len(items) <= insertionUpTo {
		insertionSort(items)
		return len(items)
	}
	low, high := items[0].key, items[0].key
	for _, item := range items {
		low, high = min(low, item.key), max(high, item.key)
	}
	if low == high {
		return len(items)
	}
	shift := uint(max(0, bits.Len64(high-low)-min(bucketBits, 1+bits.Len(uint(len(items)))))) & 63
	starts := arena.Make[int32](temp, int((high-low)>>shift)+1)
	for _, item := range items {
		starts[(item.key-low)>>shift]++
	}
	// Buckets that are too full for an insertion sort are dealt again.
	full, buckets, dealt := arena.Dirty[[2]int32](temp, len(items)/insertionUpTo)[:0], 0, int32(0)
	for ; int(dealt) < k; buckets++ {
		size := starts[buckets]
		if size > insertionUpTo {
			full = append(full, [2]int32{dealt, dealt + size})
		}
		starts[buckets], dealt = dealt, dealt+size
	}
	chosen, n := arena.Dirty[ranked](temp, int(dealt)+1), 0
	for _, item := range items {
		chosen[n] = item
		n += bit.Of((item.key-low)>>shift < uint64(buckets))
	}
	for _, item := range chosen[:n] {
		at := &starts[(item.key-low)>>shift]
		items[*at] = item
		*at++
	}
	sorted := 0
	for _, bucket := range full {
		from, to := int(bucket[0]), int(bucket[1])
		insertionSort(items[sorted:from])
		if sorted = from + sortByKey(temp, items[from:to], min(k, to)-from); sorted >= k {
			return sorted
		}
	}
	insertionSort(items[sorted:n])
	return n
}

func insertionSort(items []ranked) {
	for i := 1; i < len(items); i++ {
		item, j := items[i], i
		for ; j > 0 && items[j-1].key > item.key; j-- {
			items[j] = items[j-1]
		}
		items[j] = item
	}
}

// breakTies orders by id each run of equal scores that begins in the first k.
func breakTies(temp *arena.Arena, space *ids.Space, items []ranked, k int) {
	tied, n := arena.Dirty[int32](temp, len(items)), 0
	for i := 1; i < len(items); i++ {
		tied[n] = int32(i)
		n += bit.Of(items[i].key == items[i-1].key)
	}
	// Rank fusion ties nearly all its scores, and each id read is a cache miss. Often the
	// handles will do. If not, one tight loop lets the misses overlap.
	var highest ids.Handle
	for _, i := range tied[:n] {
		items[i-1].key, items[i].key = uint64(items[i-1].id), uint64(items[i].id)
		highest = max(highest, items[i-1].id, items[i].id)
	}
	if highest >= space.Ordered() {
		for _, i := range tied[:n] {
			items[i-1].key, items[i].key = space.Order(items[i-1].id, 0), space.Order(items[i].id, 0)
		}
	}
	for at := 0; at < n && int(tied[at]) <= k; {
		from, to := int(tied[at])-1, int(tied[at])+1
		for at++; at < n && int(tied[at]) == to; at++ {
			to++
		}
		sortByID(temp, space, items[from:to], min(k, to)-from, 0)
	}
}

// sortByID puts first the k items with the lowest ids. Their keys are ordered handles, or
// their Order at some depth, and they are the same in all before it.
func sortByID(temp *arena.Arena, space *ids.Space, items []ranked, k, depth int) {
	items = items[:sortByKey(temp, items, k)]
	for from, to := 0, 1; from < k; from, to = to, to+1 {
		for to < len(items) && items[to].key == items[from].key {
			to++
		}
		if to-from == 1 || depth == ids.MaxOrderDepth {
			continue
		}
		for i := from; i < to; i++ {
			items[i].key = space.Order(items[i].id, depth+1)
		}
		sortByID(temp, space, items[from:to], min(k, to)-from, depth+1)
	}
}
