package derive

import (
	"math"
	"slices"
)

// popularItems ranks every item by what its users are worth.
func popularItems(byItem matrix, worth func(event) float64) []scored {
	list := make([]scored, len(byItem))
	for item, row := range byItem {
		list[item].item = int32(item)
		for _, e := range row {
			list[item].score += worth(e)
		}
	}
	slices.SortFunc(list, bestFirst)
	return list
}

func onceEach(event) float64 { return 1 }

// halvingShare is the share of a log over which an event loses half of its worth.
const halvingShare = 0.05

// byRecency values an event by how many came after it. Unlike an age in days,
// that suits a log of an hour as well as one of years, and a stray date does no harm.
func byRecency(m matrix) func(event) float64 {
	var times []int64
	for _, row := range m {
		for _, e := range row {
			times = append(times, e.time)
		}
	}
	slices.Sort(times)
	return func(e event) float64 {
		notLater, _ := slices.BinarySearch(times, e.time+1)
		later := 1 - float64(notLater)/float64(len(times))
		return math.Exp2(-later / halvingShare)
	}
}
