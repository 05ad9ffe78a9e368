package client

import (
	"math/rand/v2"
	"slices"
)

// Replica is one of several nodes that give the same answers.
type Replica struct {
	*Conn
	Rank int // the caller's own preference; 0 is the best

	// Shard is the one that it holds, of Shards, which is 0 if that is not known.
	Shard, Shards int
}

// Choose returns the index of the replica to call, other than not, or -1 if there is none.
// It prefers a healthy one, then the lowest rank, then the fewest calls under way.
// It breaks ties at random.
func Choose(replicas []Replica, not *Conn) int {
	return chooseAmong(replicas, func(r *Replica) bool { return r.Conn != not })
}

func chooseAmong(replicas []Replica, eligible func(*Replica) bool) int {
	if len(replicas) == 1 && eligible(&replicas[0]) {
		return 0
	}
	type cost = [3]int // whether unhealthy, rank, load
	best, least := -1, cost{2}
	start := int(rand.Uint32() >> 1)
	for turn := 0; turn < len(replicas) && least != (cost{}); turn++ {
		i := (start + turn) % len(replicas)
		r := &replicas[i]
		c := cost{0, r.Rank, r.Load()}
		if !eligible(r) || slices.Compare(c[:], least[:]) >= 0 {
			continue // before Healthy, which takes a lock
		}
		if !r.Healthy() {
			c[0] = 1
		}
		if slices.Compare(c[:], least[:]) < 0 {
			best, least = i, c
		}
	}
	return best
}

// Favour reports whether to call a replica that would save some work, in place of the best one. That holds until it
// is far busier, so that one key cannot swamp it.
func Favour(favourite, best Replica) bool {
	const leeway = 16
	return favourite.Rank <= best.Rank && favourite.Load() < 2*best.Load()+leeway && favourite.Healthy()
}
