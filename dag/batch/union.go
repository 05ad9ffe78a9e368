package batch

import "github.com/trawl/trawl/internal/base/arena"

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
	numbers := arena.Dirty[int32](temp, total)
	index, at := NewIndex(temp, total), 0
	for _, in := range inputs {
		index.AddAll(in.IDs, numbers[at:])
		at += in.Len()
	}
	u.first = arena.Make[int32](a, index.Len())
	for input := len(inputs) - 1; input >= 0; input-- {
		for row := inputs[input].Len() - 1; row >= 0; row-- {
			at--
			number := numbers[at]
			u.origins[at] = origin{int32(input), int32(row), u.first[number]}
			u.first[number] = int32(at)
		}
	}
	b := New(a, arena.Clone(a, index.IDs()), arena.Make[float64](a, index.Len()))
	b.union = u
	return b, numbers
}
