package derive

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// describe reports what the user should know of the log, and whether its user
// ids are whole numbers written as decimals.
func describe(met *interactions, o Options, report *Report) (decimalUsers bool) {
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
		report.note("%d of the users have over %d items; only their latest %[2]d count towards similar",
			heavy, mostItemsPerUser)
	}
	if allDecimal(met.items) {
		report.note("every item id ends in .0, like %s, and ids are kept exactly; to read it as %s, pass --item %s:int",
			met.items[0], strings.TrimSuffix(met.items[0], ".0"), o.Item)
	}
	decimalUsers = allDecimal(met.users)
	if decimalUsers {
		report.note("every user id ends in .0, like %s, and ids are kept exactly; to read it as %s, pass --user "+
			"%s:int (the DAGs that derive writes for this log take either form)",
			report.ExampleUser, strings.TrimSuffix(report.ExampleUser, ".0"), o.User)
	}
	return decimalUsers
}

// A data frame writes a column of whole numbers like this once it has a gap.
var decimalID = regexp.MustCompile(`^-?[0-9]+\.0$`)

func allDecimal(ids []string) bool {
	return !slices.ContainsFunc(ids, func(id string) bool { return !decimalID.MatchString(id) })
}
