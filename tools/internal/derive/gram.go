package derive

import (
	"cmp"
	"slices"
)

// cell is an entry of a sparse row or column.
type cell struct {
	at    int32
	value float32
}

func pick(columns [][]cell, items []int32) [][]cell {
	picked := make([][]cell, len(items))
	for at, item := range items {
		picked[at] = columns[item]
	}
	return picked
}

// fillGram sets the lower triangle of XᵀX for some columns of X. byUser is scratch, with every row empty.
func fillGram(gram square, columns, byUser [][]cell) {
	var users []int32
	for at, column := range columns {
		for _, c := range column {
			if len(byUser[c.at]) == 0 {
				users = append(users, c.at)
			}
			byUser[c.at] = append(byUser[c.at], cell{int32(at), c.value})
		}
	}
	inParallel(len(columns), func() func(int) {
		sums := make([]float64, len(columns))
		return func(i int) {
			for _, c := range columns[i] {
				for _, other := range byUser[c.at] {
					if int(other.at) > i {
						break
					}
					sums[other.at] += float64(c.value) * float64(other.value)
				}
			}
			row := gram.row(i)
			for j, sum := range sums[:i+1] {
				row[j] = float32(sum)
			}
			clear(sums[:i+1])
		}
	})
	for _, user := range users {
		byUser[user] = byUser[user][:0]
	}
}

const mostCommonItems = 2048

// commonItems holds XᵀX for the items with the most users. Nearly every block has some of those, so
// going through all their users for each block would take time in proportion to the pairs times the items.
type commonItems struct {
	places map[int32]int // of each of them in gram
	gram   square
	byUser [][]cell // the rows of X, by those places
}

func newCommonItems(columns [][]cell, users, count int) *commonItems {
	items := make([]int32, len(columns))
	for item := range items {
		items[item] = int32(item)
	}
	slices.SortStableFunc(items, func(a, b int32) int { return cmp.Compare(len(columns[b]), len(columns[a])) })
	c := &commonItems{
		places: map[int32]int{}, gram: square{count, make([]float32, count*count)}, byUser: make([][]cell, users),
	}
	fillGram(c.gram, pick(columns, items[:count]), c.byUser)
	for place, item := range items[:count] {
		c.places[item] = place
		for _, user := range columns[item] {
			c.byUser[user.at] = append(c.byUser[user.at], cell{int32(place), user.value})
		}
	}
	return c
}

// fillGram is the function of that name for some items. It reads only the users of those that are not common.
func (c *commonItems) fillGram(gram square, columns [][]cell, items []int32, byUser [][]cell) {
	picked, positions := pick(columns, items), slices.Repeat([]int{-1}, c.gram.n)
	var places []int
	var users []int32
	for at, item := range items {
		if place, isCommon := c.places[item]; isCommon {
			places = append(places, place)
			positions[place], picked[at] = at, nil
		}
		for _, user := range picked[at] {
			users = append(users, user.at)
		}
	}
	slices.Sort(users)
	for _, user := range slices.Compact(users) {
		for _, had := range c.byUser[user] {
			if at := positions[had.at]; at >= 0 {
				picked[at] = append(picked[at], cell{user, had.value})
			}
		}
	}
	fillGram(gram, picked, byUser)
	for i, a := range places {
		for _, b := range places[:i+1] {
			gram.row(positions[a])[positions[b]] = c.gram.row(max(a, b))[min(a, b)]
		}
	}
}
