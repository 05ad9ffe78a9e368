package vector

import (
	"math"
	"math/rand/v2"

	"github.com/trawl/trawl/internal/vector/parallel"
)

const (
	calibrationK = 20
	// calibrationRecall leaves a margin over the promised 0.95 for queries unlike the samples.
	calibrationRecall = 0.98
	samplesOfAKind    = 48
	effortStep        = 1.3
)

// sample is a made-up query, and the score that its hits should reach.
type sample struct {
	query []float32
	floor float64
}

// calibrate sets the default effort to about the least that reaches calibrationRecall on each of three kinds of query:
// a row, as for similar items; the mean of a few, as for a user's history; and one that lies far from all rows.
func (x *Index) calibrate() {
	x.effort = effort{depth: 2 * calibrationK}
	if x.lists != nil {
		x.effort.lists = 4
	}
	rng := rand.New(rand.NewPCG(4, uint64(x.rows)))
	for _, draw := range []func(*rand.Rand) []float32{x.drawScrambled, x.drawMean, x.drawRow} {
		samples := x.drawSamples(rng, draw)
		// This ends: with enough effort the planner scans, as it did for the floors.
		for recall := x.recall(samples, x.effort); recall < calibrationRecall; {
			recall = x.raiseEffort(samples)
		}
	}
}

// raiseEffort takes one step, in IVF along whichever setting helps more, and returns the new recall.
func (x *Index) raiseEffort(samples []sample) float64 {
	e := x.effort
	x.effort = effort{math.Ceil(e.depth * effortStep), math.Ceil(e.lists * effortStep)}
	both := x.recall(samples, x.effort)
	if x.lists == nil {
		return both
	}
	before := x.recall(samples, e)
	for _, one := range []effort{{e.depth, x.effort.lists}, {x.effort.depth, e.lists}} {
		if recall := x.recall(samples, one); recall > before && recall-before >= 0.75*(both-before) {
			x.effort = one
			return recall
		}
	}
	return both
}

func (x *Index) drawSamples(rng *rand.Rand, draw func(*rand.Rand) []float32) []sample {
	samples := make([]sample, samplesOfAKind)
	for i := range samples {
		samples[i].query = draw(rng)
	}
	x.searchAll(samples, effort{depth: float64(x.rows)}, func(i int, hits []Hit) { samples[i].floor = hits[len(hits)-1].Score })
	return samples
}

func (x *Index) recall(samples []sample, e effort) float64 {
	var found [samplesOfAKind]int
	x.searchAll(samples, e, func(i int, hits []Hit) {
		for _, hit := range hits {
			if !(hit.Score < samples[i].floor) { //nolint:staticcheck // a NaN must not keep calibrate going
				found[i]++
			}
		}
	})
	total := 0
	for _, n := range found {
		total += n
	}
	return float64(total) / (samplesOfAKind * calibrationK)
}

func (x *Index) searchAll(samples []sample, e effort, take func(i int, hits []Hit)) {
	trial := *x
	trial.effort = e
	parallel.For(parallel.Workers(), len(samples), func(_, i int) {
		hits, _ := trial.Search(samples[i].query, calibrationK, Options{}, nil)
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
