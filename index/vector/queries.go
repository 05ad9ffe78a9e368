package vector

import (
	"math"
	"math/rand/v2"

	"github.com/trawl/trawl/internal/base/simd"
)

// querySampler makes up queries from an index's rows, for calibration.
type querySampler struct {
	index *Index
	rng   *rand.Rand
}

func (x *Index) sampler() querySampler {
	return querySampler{x, rand.New(rand.NewPCG(4, uint64(x.rows)))}
}

// kinds returns ways to make up queries like those that a table gets, the most usual first.
func (s querySampler) kinds() []func() []float32 {
	kinds := []func() []float32{
		s.drawRow, s.drawMeanOf(2, 3), s.drawMeanOf(4, 8), s.drawMeanOf(9, 40), s.drawScrambled, s.drawForeign,
	}
	if s.sparse() {
		kinds = append(kinds, s.drawTopics(1), s.drawTopics(3))
	}
	return kinds
}

// sparse reports whether most rows have nearly all their weight in under a third of the dimensions.
func (s querySampler) sparse() bool {
	count := 0
	for range trialQueries {
		v, sum := s.drawRow(), 0.0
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
func (s querySampler) drawTopics(count int) func() []float32 {
	return func() []float32 {
		query := make([]float32, s.index.spec.Dim)
		for range count {
			_, most := simd.Range(s.drawRow())
			query[s.rng.IntN(len(query))] = most
		}
		return query
	}
}

// drawRow is a query for similar items.
func (s querySampler) drawRow() []float32 { return s.index.vector(s.rng.IntN(s.index.rows)) }

// drawMeanOf gives the mean of a user's history, which often falls between clusters.
func (s querySampler) drawMeanOf(fewest, most int) func() []float32 {
	return func() []float32 {
		mean, count := make([]float32, s.index.spec.Dim), fewest+s.rng.IntN(most-fewest+1)
		for range count {
			s.addRow(mean, 1/float64(count))
		}
		return mean
	}
}

func (s querySampler) addRow(sum []float32, share float64) {
	v := s.drawRow()
	share *= s.index.codes.Weight(v)
	for d := range sum {
		sum[d] += float32(float64(v[d]) * share)
	}
}

// drawForeign is a user of a factor model, who need not share what all items have in common: a difference of rows.
func (s querySampler) drawForeign() []float32 {
	query := make([]float32, s.index.spec.Dim)
	s.addRow(query, 0.5)
	s.addRow(query, -0.5)
	return query
}

// drawScrambled is far from all rows: it takes each dimension from one of many.
func (s querySampler) drawScrambled() []float32 {
	query := make([]float32, s.index.spec.Dim)
	var sources [32][]float32
	var weights [len(sources)]float64
	for i := range sources {
		sources[i] = s.drawRow()
		weights[i] = s.index.codes.Weight(sources[i])
	}
	for d := range query {
		i := s.rng.IntN(len(sources))
		query[d] = float32(float64(sources[i][d]) * weights[i])
	}
	return query
}
