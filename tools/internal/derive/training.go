package derive

import (
	"cmp"
	"math"
	"slices"
)

// training is what the models learn from: the pairs of a user and an item that weigh more than 0, less crawlers'.
type training struct {
	byUser, byItem matrix
	pairs          int
	crawlers       []int32
	worth          []float64 // of each pair of a user: 1, or less for a user with very many
	unit           float64   // the median weight, so that pence and pounds give the same models
	weighted       bool      // the log has weights of its own, and not just repeats
	clock          clock
	ages           [][]float32 // of each pair of byItem
}

// A user with this many times the items of a heavy user is taken for a crawler.
const crawlerFactor = 10

func newTraining(byUser matrix, items int, weighted bool) *training {
	t := &training{byUser: byUser.liked(), worth: make([]float64, len(byUser)), unit: 1, weighted: weighted}
	heavy := heavyUsersItems(t.byUser)
	var weights []float64
	for user, row := range t.byUser {
		if len(row) > crawlerFactor*heavy {
			t.byUser[user], t.crawlers = nil, append(t.crawlers, int32(user))
			continue
		}
		t.worth[user] = min(1, float64(heavy)/float64(len(row)))
		for _, e := range row {
			weights = append(weights, e.weight)
		}
	}
	t.pairs = len(weights)
	if t.pairs > 0 {
		slices.Sort(weights)
		t.unit = weights[t.pairs/2]
	}
	t.byItem = group(t.byUser, items, itemOf)
	t.clock, t.ages = newClock(t), make([][]float32, items)
	inParallel(items, func() func(int) {
		return func(item int) {
			t.ages[item] = make([]float32, len(t.byItem[item]))
			for i, e := range t.byItem[item] {
				t.ages[item][i] = float32(t.clock.age(e.time))
			}
		}
	})
	return t
}

// heavyUsersItems is the number of items that only the top hundredth of users, or the top three, exceed.
func heavyUsersItems(byUser matrix) int {
	const least = 100
	var lengths []int
	for _, row := range byUser {
		if len(row) > 0 {
			lengths = append(lengths, len(row))
		}
	}
	if len(lengths) == 0 {
		return least
	}
	slices.Sort(lengths)
	return max(least, lengths[max(len(lengths)/2, len(lengths)-1-max(3, len(lengths)/100))])
}

// gain is 1 for a pair of the median weight. It grows slowly, as one wholesale order is not a thousand opinions.
func (t *training) gain(e event) float64 { return math.Log2(1 + min(e.weight/t.unit, math.MaxFloat32)) }

// strength is what a pair counts for in the linear model and in what is trending.
func (t *training) strength(e event) float64 {
	if !t.weighted {
		return 1
	}
	return math.Sqrt(t.gain(e))
}

// clock tells age as the share of the pairs that came later. Unlike an age in days, that suits a log
// of an hour as well as one of years, and a stray date does no harm.
type clock []moment // latest first

type moment struct {
	time int64
	age  float64
}

func newClock(t *training) clock {
	c := make(clock, 0, t.pairs)
	for user, row := range t.byUser {
		for i, e := range row {
			if i == 0 || row[i-1].time != e.time {
				c = append(c, moment{time: e.time})
			}
			c[len(c)-1].age += t.worth[user]
		}
	}
	slices.SortFunc(c, func(a, b moment) int {
		if a.time != b.time {
			return cmp.Compare(b.time, a.time)
		}
		return cmp.Compare(a.age, b.age)
	})
	later := 0.0
	for i, m := range c {
		c[i].age = later
		later += m.age
	}
	c = slices.CompactFunc(c, func(a, b moment) bool { return a.time == b.time })
	for i := range c {
		c[i].age /= later
	}
	return slices.Clone(c)
}

// age is that of a time at which there is a pair.
func (c clock) age(time int64) float64 {
	at, _ := slices.BinarySearchFunc(c, time, func(m moment, time int64) int { return cmp.Compare(time, m.time) })
	return c[at].age
}

// timeAt returns the latest time that has at least some age, or else the earliest.
func (c clock) timeAt(age float64) int64 {
	at, _ := slices.BinarySearchFunc(c, age, func(m moment, age float64) int { return cmp.Compare(m.age, age) })
	return c[min(at, len(c)-1)].time
}
