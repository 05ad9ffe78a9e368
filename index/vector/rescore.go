package vector

import (
	"math"

	"github.com/trawl/trawl/index/internal/rank"
)

const (
	// errorSamples is the fewest candidates from which the error of the codes is judged.
	errorSamples = 8
	// errorMargin is how many standard deviations of that error a candidate may be off and still be rescored.
	errorMargin = 2.5
)

// rescore sets the hits from candidates, which are sorted by the distance of their codes. It scores the first k from
// their float32 vectors, sees how far off the codes were for this query, and goes on while the next candidate could
// still win by such an error. It reports whether it reached one that could not.
func (s *search) rescore(candidates []rank.Key) (settled bool) {
	s.hits, s.candidates = s.hits[:0], candidates
	var errs spread
	for done, end := 0, min(len(candidates), max(s.k, errorSamples)); done < end && !s.stop.Now(); {
		keys := candidates[done:min(end, done+batchRows)]
		for i, key := range keys {
			s.batch[i] = key.Row()
		}
		s.scorer.ScoreRows(s.vectors, s.batch[:len(keys)], s.scores[:])
		for i, key := range keys {
			s.hits = append(s.hits, Hit{key.Row(), s.scores[i]})
			errs.add(float64(key.Distance()) - s.gauge.Distance(s.scores[i]))
		}
		done += len(keys)
		s.work.Rescored += len(keys)
		if done < end {
			continue
		}
		s.keepBest()
		if end == len(candidates) {
			return false
		}
		reach := s.reach(&errs)
		for end < min(len(candidates), done+done/2) && float64(candidates[end].Distance()) <= reach {
			end++
		}
		settled = end < len(candidates)
	}
	return settled
}

// reach returns how far a row may seem, by its codes, and yet beat the last hit. The errors seen so far understate
// that when the hits are much alike, so it is never less than what rounding should give.
func (s *search) reach(seen *spread) float64 {
	last := s.hits[len(s.hits)-1]
	distance := s.gauge.Distance(last.Score)
	mean, deviation := s.codes.Error(&s.query, last.Row, distance)
	return distance + max(seen.mean()+errorMargin*seen.deviation(), mean+errorMargin*deviation)
}

// spread is a running mean and deviation. Its sums are taken about the first value, which keeps them accurate.
type spread struct{ count, first, sum, squares float64 }

func (s *spread) add(x float64) {
	if s.count == 0 {
		s.first = x
	}
	d := x - s.first
	s.count++
	s.sum += d
	s.squares += d * d
}

func (s *spread) mean() float64 { return s.first + s.sum/s.count }

func (s *spread) deviation() float64 {
	return math.Sqrt(max(0, s.squares-s.sum*s.sum/s.count) / s.count)
}
