package vector

import (
	"math"
	"math/rand/v2"

	"github.com/trawl/trawl/index/internal/ivf"
)

const (
	calibrationK = 20
	// calibrationRecall leaves a margin over the promised 0.95 for queries unlike the samples.
	calibrationRecall = 0.98
	trialQueries      = 64
	effortStep        = 1.3
	mostEase          = 32
	// easeToll is the recall that ending early may always cost. A trial that only just passed would forbid it otherwise.
	easeToll = 0.005
)

// trial is a set of made-up queries. Each asks for k hits and is judged on the last calibrationK of them.
type trial struct {
	k             int
	queries       [trialQueries][]float32
	worst, utmost [trialQueries]float64 // the range of scores that those hits should have
}

// calibrate sets the default effort to about the least that reaches calibrationRecall on three kinds of query: one
// far from all rows; the mean of a few, as for a user's history; and a row, as for similar items. The last also looks
// past the nearest rows, as a filter may make it. Then it lets searches end as early as keeps that recall.
func (x *Index) calibrate() {
	x.effort, x.ease = effort{depth: 2 * calibrationK}, 1
	if x.lists != nil {
		x.effort.lists = 4
	}
	rng := rand.New(rand.NewPCG(4, uint64(x.rows)))
	trials := []*trial{
		x.newTrial(rng, x.drawScrambled, calibrationK),
		x.newTrial(rng, x.drawMean, calibrationK),
		x.newTrial(rng, x.drawRow, calibrationK),
		x.newTrial(rng, x.drawRow, 3*calibrationK),
		x.newTrial(rng, x.drawScrambled, calibrationK), // the hardest kind again, lest the first have passed by luck
	}
	for _, t := range trials {
		// With enough effort the planner scans, as newTrial did.
		for recall := x.recall(t, x.effort); recall < calibrationRecall && x.effort.depth < float64(x.rows); {
			recall = x.raiseEffort(t, recall)
		}
	}
	// A list that is missed can take a whole answer with it, too rarely for the trials to be sure of seeing it.
	x.effort.lists = math.Ceil(x.effort.lists * effortStep)

	x.ease = mostEase
	for _, t := range trials {
		full := *x
		full.ease = 1
		floor := min(calibrationRecall, full.recall(t, x.effort)-easeToll)
		for x.ease > 1 && x.recall(t, x.effort) < floor {
			x.ease /= 2
		}
	}
}

// raiseEffort takes one step, in IVF along one setting if that brings most of the gain, and returns the new recall.
func (x *Index) raiseEffort(t *trial, before float64) float64 {
	e := x.effort
	x.effort = effort{math.Ceil(e.depth * effortStep), math.Ceil(min(e.lists*effortStep, ivf.MaxLists))}
	both := x.recall(t, x.effort)
	if x.lists == nil {
		return both
	}
	for _, one := range []effort{{e.depth, x.effort.lists}, {x.effort.depth, e.lists}} {
		if recall := x.recall(t, one); recall > before && recall-before >= 0.7*(both-before) {
			x.effort = one
			return recall
		}
	}
	return both
}

func (x *Index) newTrial(rng *rand.Rand, draw func(*rand.Rand) []float32, k int) *trial {
	t := &trial{k: k}
	for i := range t.queries {
		t.queries[i] = draw(rng)
	}
	x.runTrial(t, effort{depth: float64(x.rows)}, func(i int, hits []Hit) {
		t.worst[i], t.utmost[i] = hits[k-1].Score, hits[k-calibrationK].Score
	})
	return t
}

// recall returns the mean recall less its standard error, which is large where queries fail outright or not at all.
func (x *Index) recall(t *trial, e effort) float64 {
	var found [trialQueries]int
	x.runTrial(t, e, func(i int, hits []Hit) {
		for _, hit := range hits {
			if t.worst[i] <= hit.Score && hit.Score <= t.utmost[i] {
				found[i]++
			}
		}
	})
	var recalls spread
	for _, count := range found {
		recalls.add(min(1, float64(count)/calibrationK))
	}
	return recalls.mean() - recalls.deviation()/math.Sqrt(trialQueries)
}

func (x *Index) runTrial(t *trial, e effort, take func(i int, hits []Hit)) {
	tuned := *x
	tuned.effort = e
	x.pool.For(x.pool.Workers(), trialQueries, func(_, i int) {
		hits, _ := tuned.Search(t.queries[i], t.k, Options{}, nil)
		take(i, hits)
	})
}

func (x *Index) drawRow(rng *rand.Rand) []float32 { return x.vector(rng.IntN(x.rows)) }

func (x *Index) drawMean(rng *rand.Rand) []float32 {
	mean, count := make([]float32, x.spec.Dim), 2+rng.IntN(4)
	for range count {
		v := x.drawRow(rng)
		share := x.codes.Weight(v) / float64(count)
		for d := range mean {
			mean[d] += float32(float64(v[d]) * share)
		}
	}
	return mean
}

// drawScrambled takes each dimension from one of many rows.
func (x *Index) drawScrambled(rng *rand.Rand) []float32 {
	query := make([]float32, x.spec.Dim)
	var sources [32][]float32
	var weights [len(sources)]float64
	for i := range sources {
		sources[i] = x.drawRow(rng)
		weights[i] = x.codes.Weight(sources[i])
	}
	for d := range query {
		i := rng.IntN(len(sources))
		query[d] = float32(float64(sources[i][d]) * weights[i])
	}
	return query
}
