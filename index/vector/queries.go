package vector

import (
	"math"
	"math/rand/v2"

	"github.com/trawl/trawl/internal/base/simd"
)

// queryKinds returns ways to make up queries like those that a table gets, the most usual first.
func (x *Index) queryKinds(rng *rand.Rand) []func(*rand.Rand) []float32 {
	kinds := []func(*rand.Rand) []float32{
		x.drawRow, x.drawMeanOf(2, 3), x.drawMeanOf(4, 8), x.drawMeanOf(9, 40), x.drawScrambled, x.drawForeign,
	}
	if x.sparse(rng) {
		kinds = append(kinds, x.drawTopics(1), x.drawTopics(3))
	}
	return kinds
}

// sparse reports whether most rows have nearly all their weight in under a third of the dimensions.
func (x *Index) sparse(rng *rand.Rand) bool {
	count := 0
	for range trialQueries {
		v, sum := x.drawRow(rng), 0.0
		for _, value := range v {
			sum += math.Abs(float64(value))
		}
		if 3*sum*sum < simd.Dot(v, v)*float64(len(v)) {
			count++
		}
	}
	return 2*count > trialQueries
}

// drawTopics gives an interest in a few dimensions, which may be ones that hardly any row uses.
func (x *Index) drawTopics(count int) func(*rand.Rand) []float32 {
	return func(rng *rand.Rand) []float32 {
		query := make([]float32, x.spec.Dim)
		for range count {
			_, most := simd.Range(x.drawRow(rng))
			query[rng.IntN(len(query))] = most
		}
		return query
	}
}

// drawRow is a query for similar items.
func (x *Index) drawRow(rng *rand.Rand) []float32 { return x.vector(rng.IntN(x.rows)) }

// drawMeanOf gives the mean of a user's history, which often falls between clusters.
func (x *Index) drawMeanOf(fewest, most int) func(*rand.Rand) []float32 {
	return func(rng *rand.Rand) []float32 {
		mean, count := make([]float32, x.spec.Dim), fewest+rng.IntN(most-fewest+1)
		for range count {
			x.addRow(rng, mean, 1/float64(count))
		}
		return mean
	}
}

func (x *Index) addRow(rng *rand.Rand, sum []float32, share float64) {
	v := x.drawRow(rng)
	share *= x.codes.Weight(v)
	for d := range sum {
		sum[d] += float32(float64(v[d]) * share)
	}
}

// drawForeign is a user of a factor model, who need not share what all items have in common: a difference of rows.
func (x *Index) drawForeign(rng *rand.Rand) []float32 {
	query := make([]float32, x.spec.Dim)
	x.addRow(rng, query, 0.5)
	x.addRow(rng, query, -0.5)
	return query
}

// drawScrambled is far from all rows: it takes each dimension from one of many.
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
