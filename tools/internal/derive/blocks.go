package derive

import (
	"cmp"
	"math"
	"slices"
)

// A block takes 8 bytes times the square of its size.
const smallestBlock, largestBlock = 256, 8000

// block is some items whose rows of the linear model are wanted, then the others that those most need.
type block struct {
	items []int32
	own   int
}

// planBlocks makes each item that shares a user with another the own item of one block. Inverting n items takes
// n³/2 multiplications. Most of the work goes to the first block, the head, which owns the items that are most often
// had and shown. Half of any other block's items are its own.
func planBlocks(t *training, similar [][]scored, work float64) []block {
	const headShare = 0.75
	var linked []int32
	for item, neighbours := range similar {
		if len(neighbours) > 0 {
			linked = append(linked, int32(item))
		}
	}
	bounded := func(size float64) int { return int(max(smallestBlock, min(largestBlock, size))) }
	if len(linked) <= bounded(math.Cbrt(2*work)) {
		return []block{{linked, len(linked)}}
	}
	demand := t.faded(0.25)
	slices.SortStableFunc(linked, func(a, b int32) int { return cmp.Compare(demand[b], demand[a]) })
	head := linked[:bounded(math.Cbrt(2*headShare*work))]
	tail := linked[len(head):]
	size := min(len(head), tailBlockSize((1-headShare)*work, len(tail)))
	groups := slices.Collect(slices.Chunk(neighboursTogether(tail, similar, size/2), size/2))
	blocks := make([]block, len(groups))
	inParallel(len(groups), func() func(int) {
		s := surroundings{
			t: t, similar: similar,
			users: newTally(len(t.byUser)), votes: newTally(len(similar)), taken: make([]bool, len(similar)),
		}
		return func(i int) { blocks[i] = block{s.around(groups[i], size), len(groups[i])} }
	})
	return append([]block{{head, len(head)}}, blocks...)
}

// tailBlockSize spends the work, as an item costs the square of its block's size. Up to 10,000 items get
// the smallest block whatever the work, since that costs little. More of them share what those would take.
func tailBlockSize(work float64, items int) int {
	const few, least = 10_000, 64
	work = max(work, float64(smallestBlock*smallestBlock*min(items, few)))
	return max(least, int(math.Sqrt(work/float64(items))))
}

// neighboursTogether orders the seeds in runs of one size, each found breadth first from the earliest seed left.
func neighboursTogether(seeds []int32, similar [][]scored, size int) []int32 {
	const followed = 10 // a longer list leads away too fast
	order, placed := make([]int32, 0, len(seeds)), slices.Repeat([]bool{true}, len(similar))
	for _, seed := range seeds {
		placed[seed] = false
	}
	for _, seed := range seeds {
		if placed[seed] {
			continue
		}
		placed[seed], order = true, append(order, seed)
		for next := len(order) - 1; next < len(order); next++ {
			neighbours := similar[order[next]]
			for _, s := range neighbours[:min(len(neighbours), followed)] {
				if !placed[s.item] && len(order)%size != 0 {
					placed[s.item], order = true, append(order, s.item)
				}
			}
		}
	}
	return order
}

// surroundings chooses the items that fill a block up.
type surroundings struct {
	t            *training
	similar      [][]scored
	users, votes *tally
	taken        []bool
}

// around adds to some items those most similar to them, and then those that their users have most.
func (s *surroundings) around(own []int32, size int) []int32 {
	items := slices.Clone(own)
	for _, item := range own {
		s.taken[item] = true
		for _, neighbour := range s.similar[item] {
			s.votes.add(neighbour.item, neighbour.score*neighbour.score)
		}
		for _, e := range s.t.byItem[item] {
			s.users.add(e.user, 1/float64(len(s.t.byItem[item])))
		}
	}
	items = s.elect(items, (size-len(items))/2)
	s.users.drain(func(user scored) {
		row := s.t.byUser[user.item]
		for _, e := range row[:min(len(row), mostItemsPerUser)] {
			s.votes.add(e.item, user.score)
		}
	})
	items = s.elect(items, size-len(items))
	for _, item := range items {
		s.taken[item] = false
	}
	return items
}

// elect appends the items with the most votes that are not yet taken.
func (s *surroundings) elect(items []int32, count int) []int32 {
	best := newTopList(count)
	s.votes.drain(func(vote scored) {
		if !s.taken[vote.item] {
			best.offer(vote)
		}
	})
	for _, elected := range best.take() {
		s.taken[elected.item], items = true, append(items, elected.item)
	}
	return items
}
