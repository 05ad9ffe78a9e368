package derive

import (
	"math"
	"slices"
)

// ranked lists every item by its score.
func ranked(scores []float64) []scored {
	list := make([]scored, len(scores))
	for item, score := range scores {
		list[item] = scored{int32(item), score}
	}
	slices.SortFunc(list, bestFirst)
	return list
}

// usersOfEach counts the users of each item.
func usersOfEach(byUser matrix, items int) []float64 {
	users := make([]float64, items)
	for _, row := range byUser {
		for _, e := range row {
			users[e.item]++
		}
	}
	return users
}

// faded adds up each item's users, who lose half of their worth with each half-life of age. 0 fades nothing.
func (t *training) faded(halfLife float64) []float64 {
	sums := make([]float64, len(t.byItem))
	inParallel(len(sums), func() func(int) {
		return func(item int) {
			for i, e := range t.byItem[item] {
				worth := t.worth[e.user] * t.strength(e)
				if halfLife > 0 {
					worth *= math.Exp2(-float64(t.ages[item][i]) / halfLife)
				}
				sums[item] += worth
			}
		}
	})
	return sums
}

// boosts returns what each item's linear score is multiplied by: powers of its trend and of its popularity.
// The model has learned how likely an item was over the whole log, and the trend is how much likelier it is now.
func boosts(all, recent []float64, s Settings) []float64 {
	const prior = 0.5 // of a user, so that one sale of a rare item is no great trend
	var allSum, recentSum float64
	for item := range all {
		allSum += all[item]
		recentSum += recent[item]
	}
	factors := make([]float64, len(all))
	for item := range factors {
		trend := (recent[item] + prior) / (all[item]*recentSum/allSum + prior)
		factors[item] = math.Pow(trend, s.TrendPower) * math.Pow(1+all[item], s.PopularityPower)
	}
	return factors
}
