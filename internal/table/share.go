package table

import "math"

// HitsOfShare returns how many of the best k rows to ask of a part or shard that holds a share of all. Keys are hashed,
// so it rarely has more. If all that it gave are among the best, it must be asked for k.
func HitsOfShare(k int, share float64) int {
	const deviations = 3
	mean := share * float64(k)
	return min(k, int(mean+deviations*math.Sqrt(mean*(1-share)))+2)
}
