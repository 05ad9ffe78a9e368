package table

import "math"

// HitsOfShare returns how many of the best k rows to ask of a part or shard that holds a share of all. Keys are hashed,
// so it rarely has more. If all that it gave are among the best, it must be asked for k.
func HitsOfShare(k int, share float64) int {
	const deviations = 3
	mean := share * float64(k)
	return min(k, int(mean+deviations*math.Sqrt(mean*(1-share)))+2)
}

// Whole is the search of a whole table, of which one shard or part is asked for its HitsOfShare. Few of those hits will be
// among the best of all, so an index may spend less on the others. The zero Whole says that every hit matters.
type Whole struct {
	Hits  int     // that it keeps
	Share float64 // of its rows that are searched here
}
