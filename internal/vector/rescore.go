package vector

import (
	"math"

	"github.com/trawl/trawl/internal/vector/rank"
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
	s.hits = s.hits[:0]
	var errs spread
	for done, end := 0, min(len(candidates), max(s.k, errorSamples)); done < end && !s.stop.Now(); {
		keys := candidates[done:min(end, done+batchRows)]
		for i, key := range keys {
			s.batch[i] = key.Row()
		}
		s.scorer.ScoreRows(s.vectors, s.batch[:len(keys)], s.scores[:])
		for i, key := range keys {
			s.hits = append(s.hits, Hit{key.Row(), s.scores[i]})
			errs.add(float64(key.Distance()) + s.slope*s.scores[i])
		}
		if done += len(keys); done < end {
			continue
		}
		s.keepBest()
		reach := errs.mean + errorMargin*errs.deviation() - s.slope*s.hits[len(s.hits)-1].Score
		reach -= 1e-9 * math.Abs(reach) // duplicates of the last hit cannot beat it
		for end < min(len(candidates), done+done/2) && float64(candidates[end].Distance()) < reach {
			end++
		}
		settled = end < len(candidates)
	}
	return settled
}

// spread is a running mean and deviation.
type spread struct{ count, mean, squares float64 }

func (s *spread) add(x float64) {
	s.count++
	d := x - s.mean
	s.mean += d / s.count
	s.squares += d * (x - s.mean)
}

func (s *spread) deviation() float64 { return math.Sqrt(s.squares / s.count) }
