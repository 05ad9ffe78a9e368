package batch

import (
	"slices"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
)

// union records which rows of several inputs each distinct id came from. The
// inputs' rows are numbered through, one input after another.
type union struct {
	inputs  []*Batch
	first   []int32  // for each id, its earliest input row
	origins []origin // for each input row
	node    int
}

type origin struct {
	input, row int32
	next       int32 // the id's next input row; 0, which cannot be a later one, ends
}

// Unite returns the distinct ids of the inputs in order of first appearance, with
// the columns and channels of every input that holds them, and scores of zero.
// It also gives each input row's index among them. node is the plan node that
// asks, which may do so only once.
func Unite(a, temp *arena.Arena, node int, inputs []*Batch) (*Batch, []int32) {
	total := 0
	for _, in := range inputs {
		total += in.Len()
	}
	u := unions.New(a)
	u.inputs, u.node = inputs, node
	u.origins = arena.Dirty[origin](a, total)
	all := arena.Dirty[ids.Handle](temp, total)[:0]
	for input, in := range inputs {
		origins := u.origins[len(all):][:in.Len()]
		for row := range origins {
			origins[row] = origin{input: int32(input), row: int32(row)}
		}
		all = append(all, in.IDs...)
	}
	repeats, _ := Repeats(temp, all, func(int) error { return nil })
	numbers := arena.Make[int32](temp, total) // at first 1 for a repeat
	for _, r := range slices.Backward(repeats) {
		first := &u.origins[r.First]
		u.origins[r.Row].next, first.next = first.next, r.Row
		numbers[r.Row] = 1
	}
	distinct := total - len(repeats)
	u.first = numberFirsts(numbers, arena.Dirty[int32](a, distinct+1))
	for _, r := range repeats {
		numbers[r.Row] = numbers[r.First]
	}
	b := New(a, Gather(a, all, u.first), arena.Make[float64](a, distinct))
	b.union = u
	return b, numbers
}

// numberFirsts numbers the rows that are marked 0, and lists them in firsts, which needs room for one more.
func numberFirsts(marks, firsts []int32) []int32 {
	var next int32
	for row, repeats := range marks {
		marks[row], firsts[next] = next, int32(row)
		next += 1 - repeats
	}
	return firsts[:next]
}
