package derive

import (
	"context"
	"math"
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
		shared, best := make([]int32, items), newTopList(min(neighbours, items))
		var met []int32
		return func(item int) {
			if ctx.Err() != nil {
				return
			}
			met = c.count(item, shared, met[:0])
			for _, other := range met {
				if int(other) != item {
					score := rate(float64(shared[other]), float64(len(c.usersOf[item])), float64(len(c.usersOf[other])))
					best.offer(scored{other, score})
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
