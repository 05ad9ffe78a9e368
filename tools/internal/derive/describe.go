package derive

import (
	"cmp"
	"slices"
)

// describe reports what the user should know of the log.
func describe(met *interactions, report *Report) {
	report.Users, report.Items = len(met.users), len(met.items)
	users := make([]int, len(met.users))
	heavy := 0
	for user, row := range met.byUser {
		users[user] = user
		if len(row) > mostItemsPerUser {
			heavy++
		}
	}
	slices.SortStableFunc(users, func(a, b int) int { return cmp.Compare(len(met.byUser[a]), len(met.byUser[b])) })
	report.ExampleUser = met.users[users[len(users)/2]]
	if heavy > 0 {
		report.note("%d of the users have over %d items; only their latest %[2]d count towards similar and linear",
			heavy, mostItemsPerUser)
	}
}
