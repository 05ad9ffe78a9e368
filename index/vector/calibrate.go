package vector

import (
	"math"

	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/base/simd"
)

const (
	// calibrationRecall leaves a margin over the promised 0.95 for queries unlike the samples.
	calibrationRecall = 0.975
	trialQueries      = 64
	effortStep        = 1.5

	// Calibration starts from these. minProbes is the fewest lists from which a search can tell whether it needs more.
	minProbes      = 8
	mostTolerance  = 0.06
	firstDepth     = 1.5
	leastTolerance = 0.005
)

// trial is a set of made-up queries of one kind.
type trial struct {
	queries [trialQueries][]float32
	nearest [trialQueries][]Hit
}

// outcome is how a trial went.
type outcome struct {
	recall float64 // the mean less its standard error, which is large where queries fail outright or not at all
	cost   float64 // of a query, in rows of a scan
}

// calibrate finds, for few hits and for many, about the cheapest effort at which every kind of query reaches
// calibrationRecall. Searches widen themselves, so a hard kind seldom makes the usual ones cost much more.
func (x *Index) calibrate() {
	sampler := x.sampler()
	var trials []*trial
	for _, draw := range sampler.kinds() {
		trials = append(trials, x.newTrial(draw))
	}
	lists, graph := *x, *x // each must be good enough by itself
	lists.graph = nil
	graph.lists = nil
	for i, k := range [...]int{fewHits, manyHits} {
		x.probing[i] = lists.leastEffort(trials, k, effort{least: minProbes, tolerance: mostTolerance, depth: firstDepth})
		if x.graph != nil {
			x.walking[i] = graph.leastEffort(trials, k, effort{least: float64(rank.Watched(k)), tolerance: mostTolerance})
		}
	}
}

// leastEffort raises e until the trials pass. The first of them has the usual queries, by which cost is judged.
func (x *Index) leastEffort(trials []*trial, k int, e effort) effort {
	for _, t := range trials {
		// With enough effort the planner scans, as newTrial did.
		for recall := x.try(t, k, e).recall; recall < calibrationRecall && e.least < float64(x.rows); {
			e, recall = x.raiseEffort(t, trials[0], k, e, recall)
		}
	}
	for x.lists != nil { // keeping too few candidates costs a second pass, and keeping too many slows the first
		deeper := e
		deeper.depth *= effortStep
		if x.try(trials[0], k, deeper).cost >= 0.97*x.try(trials[0], k, e).cost {
			break
		}
		e = deeper
	}
	return e
}

// raiseEffort takes the step that gains the most recall on a trial for what it costs the usual queries.
func (x *Index) raiseEffort(t, usual *trial, k int, e effort, before float64) (effort, float64) {
	wider, surer := e, e
	wider.least = math.Ceil(e.least * effortStep)
	surer.tolerance /= effortStep
	widerRecall := x.try(t, k, wider).recall
	if surer.tolerance < leastTolerance {
		return wider, widerRecall
	}
	surerRecall, cost := x.try(t, k, surer).recall, x.try(usual, k, e).cost
	worth := func(step effort, recall float64) float64 {
		return (recall - before) / (max(0, x.try(usual, k, step).cost/cost-1) + 0.01)
	}
	if worth(wider, widerRecall) > max(0, worth(surer, surerRecall)) {
		return wider, widerRecall
	}
	return surer, surerRecall
}

func (x *Index) newTrial(draw func() []float32) *trial {
	t := new(trial)
	for i := range t.queries {
		t.queries[i] = draw()
	}
	scanning := x.with(effort{least: math.Inf(1), depth: float64(x.rows)})
	x.pool.For(x.pool.Workers(), trialQueries, func(_, i int) {
		t.nearest[i], _ = scanning.Search(t.queries[i], manyHits, Options{}, nil)
	})
	return t
}

func (x *Index) with(e effort) *Index {
	tuned := *x
	tuned.walking, tuned.probing = tuning{e, e}, tuning{e, e}
	return &tuned
}

func (x *Index) try(t *trial, k int, e effort) (o outcome) {
	var found [trialQueries]int
	var work [trialQueries]rank.Work
	tuned := x.with(e)
	x.pool.For(x.pool.Workers(), trialQueries, func(_, i int) {
		hits, _ := tuned.Search(t.queries[i], k, Options{work: &work[i]}, nil)
		for _, hit := range hits {
			if hit.Score >= t.nearest[i][k-1].Score {
				found[i]++
			}
		}
	})
	var recalls spread
	for i, count := range found {
		recalls.add(float64(count) / float64(k))
		o.cost += costOf(work[i]) / trialQueries
	}
	o.recall = recalls.mean() - recalls.deviation()/math.Sqrt(trialQueries)
	return o
}

func costOf(w rank.Work) float64 {
	return float64(w.Codes+w.Rescored) + float64(w.Blocks)*simd.BlockRows*listedRowCost
}
