package derive

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// mostItemsPerUser bounds what one user adds to similar. The work is the square
// of a user's items, and a crawler's say little about each other.
const mostItemsPerUser = 5000

// measure rates two items by how many users have both, and how many have each.
type measure func(both, a, b float64) float64

var measures = map[string]measure{
	"cosine":  func(both, a, b float64) float64 { return both / math.Sqrt(a*b) },
	"jaccard": func(both, a, b float64) float64 { return both / (a + b - both) },
}

// scored is an entry of a list of items.
type scored struct {
	item  int32
	score float64
}

func bestFirst(a, b scored) int {
	return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.item, b.item))
}

// cooccurrence holds who had what, as bare numbers, which the counting loop streams through.
type cooccurrence struct {
	itemsOf, usersOf [][]int32
}

func newCooccurrence(byUser matrix, items int) *cooccurrence {
	c := &cooccurrence{itemsOf: make([][]int32, len(byUser)), usersOf: make([][]int32, items)}
	for user, row := range byUser {
		c.itemsOf[user] = make([]int32, min(len(row), mostItemsPerUser))
		for i := range c.itemsOf[user] {
			item := row[i].item
			c.itemsOf[user][i], c.usersOf[item] = item, append(c.usersOf[item], int32(user))
		}
	}
	return c
}

// similarItems finds each item's best neighbours. It counts one item's row of
// the co-occurrence matrix at a time, so the matrix is never held.
func similarItems(ctx context.Context, byUser matrix, items int, rate measure, neighbours int) [][]scored {
	c := newCooccurrence(byUser, items)
	similar := make([][]scored, items)
	inParallel(items, func() func(int) {
		shared, best := make([]int32, items), topList{size: min(neighbours, items)}
		var met []int32
		return func(item int) {
			if ctx.Err() != nil {
				return
			}
			met = c.count(item, shared, met[:0])
			for _, other := range met {
				if int(other) != item {
					best.offer(scored{
						other,
						rate(float64(shared[other]), float64(len(c.usersOf[item])), float64(len(c.usersOf[other]))),
					})
				}
				shared[other] = 0
			}
			similar[item] = best.take()
		}
	})
	return similar
}

// count adds to shared the users that each item shares with this one, and to met those items.
func (c *cooccurrence) count(item int, shared, met []int32) []int32 {
	for _, user := range c.usersOf[item] {
		for _, other := range c.itemsOf[user] {
			if shared[other] == 0 {
				met = append(met, other)
			}
			shared[other]++
		}
	}
	return met
}

// topList keeps the best of the positive scores that it is offered.
type topList struct {
	size  int
	floor float64
	kept  []scored
}

func (t *topList) offer(s scored) {
	if s.score < t.floor {
		return
	}
	t.kept = append(t.kept, s)
	if len(t.kept) == 2*t.size {
		slices.SortFunc(t.kept, bestFirst)
		t.kept, t.floor = t.kept[:t.size], t.kept[t.size-1].score
	}
}

// take returns the list, best first, and starts a new one.
func (t *topList) take() []scored {
	slices.SortFunc(t.kept, bestFirst)
	best := slices.Clone(t.kept[:min(t.size, len(t.kept))])
	t.kept, t.floor = t.kept[:0], 0
	return best
}
