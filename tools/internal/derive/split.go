package derive

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"
)

const (
	validationShare = 0.2
	fewestJudged    = 20 // users with a history; with fewer, the settings stay at their defaults
	mostJudged      = 10_000
)

// The ways to split a log.
const (
	splitByTime = "latest"
	splitRandom = "random"
)

// split is a part of the log to learn from, and what some users had in the rest.
type split struct {
	kind   string
	train  *training
	seen   matrix // each user's items in the first part, liked or not
	users  []int32
	wanted [][]int32 // for each of users, the new items
}

// newSplit hides the latest events, as serving does. Where that leaves too little to judge by, as in a
// file that is sorted by user or by item, it hides pairs at random. It returns nil if the log is too small.
func newSplit(met *interactions, whole *training, timed bool) *split {
	cut := whole.clock.timeAt(validationShare)
	s, known := hide(met, whole, splitByTime, func(e event) bool { return e.time > cut })
	if s != nil && (timed || known >= 0.5) {
		return s
	}
	s, _ = hide(met, whole, splitRandom, func(e event) bool { return chance(e.user, e.item) < validationShare })
	return s
}

// chance is a number from 0 to 1 that depends only on its arguments.
func chance(a, b int32) float64 {
	var key [8]byte
	binary.LittleEndian.PutUint64(key[:], uint64(a)<<32|uint64(uint32(b)))
	return float64(xxhash.Sum64(key[:])>>11) / (1 << 53)
}

// hide splits the log. known is the share of the new pairs whose user and item are both in the first part.
func hide(met *interactions, whole *training, kind string, hidden func(event) bool) (s *split, known float64) {
	s = &split{kind: kind, seen: foldByUser(slices.DeleteFunc(slices.Clone(met.events), hidden), len(met.users))}
	s.train = newTraining(s.seen, len(met.items), whole.weighted)
	wanted, had := make([][]int32, len(met.users)), make([]int32, len(met.items))
	pairs, warm := 0.0, 0
	for user, row := range whole.byUser {
		mark, isWarm := int32(user+1), len(s.train.byUser[user]) > 0
		for _, e := range s.seen[user] {
			had[e.item] = mark
		}
		for _, e := range row {
			if had[e.item] == mark {
				continue
			}
			wanted[user] = append(wanted[user], e.item)
			pairs++
			if isWarm && len(s.train.byItem[e.item]) > 0 {
				known++
			}
		}
		if len(wanted[user]) > 0 {
			s.users = append(s.users, int32(user))
			if isWarm {
				warm++
			}
		}
	}
	if warm < fewestJudged {
		return nil, 0
	}
	s.users = affordable(sample(s.users, mostJudged), s.train)
	for _, user := range s.users {
		s.wanted = append(s.wanted, wanted[user])
	}
	return s, known / pairs
}

// affordable cuts the users where their histories reach a third of the log, as each is gone through many times.
func affordable(users []int32, t *training) []int32 {
	const least, overhead = 600, 20 // users, and the triggers that a page costs as much as
	left := t.pairs / 3
	for i, user := range users {
		left -= overhead + min(len(t.byUser[user]), linearTriggers)
		if left < 0 && i >= least {
			return users[:i]
		}
	}
	return users
}

// sample draws up to so many of the users, the same each time.
func sample(users []int32, most int) []int32 {
	slices.SortFunc(users, func(a, b int32) int { return cmp.Compare(chance(a, -1), chance(b, -1)) })
	return users[:min(len(users), most)]
}
