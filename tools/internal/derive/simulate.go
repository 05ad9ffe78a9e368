package derive

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// The shape of the feed, as its template has it.
const (
	pageSize       = 20
	channelSize    = 200
	linearTriggers = 500
	recentTriggers = 100
)

// slotPositions are the places on a page, from 1, that go to the neighbours of the user's latest items.
var slotPositions = []int{5, 12}

// slotsAfter is the time after which an event is fresh enough to fill the slots: within
// the last twentieth of a log with times, and otherwise after the log.
func (t *training) slotsAfter(timed bool) int64 {
	if timed {
		return t.clock.timeAt(0.05)
	}
	return t.clock.timeAt(0)
}

// channel is one source of candidates.
type channel int

const (
	linear channel = iota
	related
	near
	latest
	trending
	channels // their number
)

// models is what the channels read.
type models struct {
	linear   [][]link
	boosts   []float64
	similar  [][]scored
	vectors  vectors // of the items
	trending []scored

	slotsAfter int64
}

// simulation works out the pages that the DAG feed would give some users, without building a release.
type simulation struct {
	models
	train *training
	seen  matrix
	users []int32
	lists [channels][][]scored // for each of users; nil for a channel that has not been run
}

// run finds one channel's candidates for every user.
func (m *simulation) run(c channel, s Settings) {
	m.lists[c] = make([][]scored, len(m.users))
	decay := make([]float64, linearTriggers)
	for i := range decay {
		decay[i] = math.Pow(float64(i+1), -s.Decay)
	}
	inParallel(len(m.users), func() func(int) {
		items := len(m.train.byItem)
		f := finder{models: &m.models, sums: newTally(items), seen: make([]bool, items), best: newTopList(channelSize)}
		var triggers []scored
		return func(i int) {
			user := m.users[i]
			liked := m.train.byUser[user]
			liked = liked[:min(len(liked), linearTriggers)]
			triggers = triggers[:0]
			for position, e := range liked {
				score := decay[position]
				if s.WeightPower != 0 {
					score *= math.Pow(m.train.gain(e), s.WeightPower)
				}
				triggers = append(triggers, scored{e.item, score})
			}
			for _, e := range m.seen[user] {
				f.seen[e.item] = true
			}
			m.lists[c][i] = f.find(c, liked, triggers)
			for _, e := range m.seen[user] {
				f.seen[e.item] = false
			}
		}
	})
}

// finder runs channels for one user at a time.
type finder struct {
	*models
	sums *tally
	seen []bool
	best *topList
}

func (f *finder) find(c channel, liked []event, triggers []scored) []scored {
	switch c {
	case linear:
		f.followLinks(triggers)
	case related:
		f.followSimilar(firstBest(triggers, recentTriggers))
	case near:
		f.searchVectors(firstBest(triggers, recentTriggers))
	case latest:
		var last []scored
		for _, e := range liked[:min(len(liked), recentTriggers)] {
			if e.time == liked[0].time {
				last = append(last, scored{e.item, 1})
			}
		}
		f.followSimilar(last)
		return f.best.take()
	default:
		return f.unseenTrending()
	}
	return f.best.takeUnsorted()
}

func firstBest(list []scored, n int) []scored {
	slices.SortFunc(list, bestFirst)
	return list[:min(len(list), n)]
}

func (f *finder) offer(s scored) {
	if !f.seen[s.item] {
		f.best.offer(s)
	}
}

func (f *finder) followLinks(triggers []scored) {
	if len(triggers)*mostWeights < len(f.boosts) {
		for _, trigger := range triggers {
			for _, l := range f.linear[trigger.item] {
				f.sums.add(l.item, trigger.score*float64(l.weight))
			}
		}
		f.sums.drain(func(s scored) { f.offer(scored{s.item, s.score * f.boosts[s.item]}) })
		return
	}
	// With more links than items, one pass over all items costs less than noting those that were met.
	sums := f.sums.sums
	for _, trigger := range triggers {
		for _, l := range f.linear[trigger.item] {
			sums[l.item] += trigger.score * float64(l.weight)
		}
	}
	for item, sum := range sums {
		if score := sum * f.boosts[item]; score >= f.best.floor && sum != 0 {
			f.offer(scored{int32(item), score})
		}
	}
	clear(sums)
}

func (f *finder) followSimilar(triggers []scored) {
	for _, trigger := range triggers {
		for _, s := range f.similar[trigger.item] {
			f.sums.add(s.item, trigger.score*s.score)
		}
	}
	f.sums.drain(f.offer)
}

func (f *finder) searchVectors(triggers []scored) {
	mean, total := make([]float64, dimensions), 0.0
	for _, trigger := range triggers {
		if len(f.similar[trigger.item]) > 0 {
			floats.AddScaled(mean, trigger.score, f.vectors.at(int(trigger.item)))
			total += trigger.score
		}
	}
	if total == 0 {
		return
	}
	const searched = 10_000 // a large dot product takes a long vector, which a rare item does not have
	for _, s := range f.trending[:min(len(f.trending), searched)] {
		if len(f.similar[s.item]) > 0 {
			f.offer(scored{s.item, floats.Dot(mean, f.vectors.at(int(s.item))) / total})
		}
	}
}

// unseenTrending scales the scores so that the first is 1.
func (f *finder) unseenTrending() []scored {
	list := make([]scored, 0, channelSize)
	for _, s := range f.trending {
		if len(list) == channelSize || s.score == 0 {
			break
		}
		if !f.seen[s.item] {
			list = append(list, s)
		}
	}
	for i := len(list) - 1; i >= 0; i-- {
		list[i].score /= list[0].score
	}
	return list
}

// multipliers turns weights into what the channels' own scores are multiplied by. A weight is
// what its channel's best candidate gets, on average over the users for whom it finds any.
func (m *simulation) multipliers(weights Weights) (factors [channels]float64) {
	for c, weight := range weights.byChannel() {
		factors[c] = weight
		if weight == 0 {
			continue
		}
		sum, count := 0.0, 0.0
		for _, list := range m.lists[c] {
			best := 0.0
			for _, s := range list {
				best = max(best, s.score)
			}
			if best > 0 {
				sum, count = sum+best, count+1
			}
		}
		if count > 0 {
			factors[c] *= count / sum
		}
	}
	return factors
}

// pages blends the channels that have been run, and gives each user's page. It may call each from several goroutines.
func (m *simulation) pages(s Settings, each func(i int, page []scored)) {
	factors := m.multipliers(s.Weights)
	inParallel(len(m.users), func() func(int) {
		sums, best := newTally(len(m.train.byItem)), newTopList(pageSize)
		return func(i int) {
			for c, factor := range factors {
				if factor > 0 {
					for _, candidate := range m.lists[c][i] {
						sums.add(candidate.item, factor*candidate.score)
					}
				}
			}
			sums.drain(best.offer)
			page := best.take()
			if liked := m.train.byUser[m.users[i]]; len(liked) > 0 && liked[0].time > m.slotsAfter {
				page = withSlots(page, m.lists[latest][i])
			}
			each(i, page)
		}
	})
}

func withSlots(page, fillers []scored) []scored {
	fillers = fillers[:min(len(fillers), len(slotPositions))]
	page = slices.DeleteFunc(page, func(s scored) bool {
		return slices.ContainsFunc(fillers, func(filler scored) bool { return filler.item == s.item })
	})
	for i, filler := range fillers {
		page = slices.Insert(page, min(len(page), slotPositions[i]-1), filler)
	}
	return page[:min(len(page), pageSize)]
}
