package vector

import (
	"math"

	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/simd"
)

// Similarity returns the dot product, the cosine or minus the squared distance of two vectors of one length. It is
// finite for finite vectors, symmetric, and the same to the bit on every machine. A cosine with zeros is 0.
func Similarity(m Metric, a, b []float32) float64 { return NewScorer(m, a).Score(b) }

// Scorer is Similarity with one query and many vectors.
type Scorer struct {
	metric Metric
	query  []float32
	square float64
}

// NewScorer returns a scorer that borrows query.
func NewScorer(m Metric, query []float32) Scorer {
	s := Scorer{metric: m, query: query}
	if m == Cosine {
		s.square = simd.Dot(query, query)
	}
	return s
}

// Score returns the similarity of v to the query.
func (s Scorer) Score(v []float32) float64 {
	switch s.metric {
	case Dot:
		return simd.Dot(s.query, v)
	case L2:
		return 0 - simd.SquaredDistance(s.query, v) // plain negation would give -0
	default:
		dot, square := simd.DotNorm(s.query, v)
		if dot == 0 {
			return 0
		}
		return max(-1, min(1, dot/math.Sqrt(s.square*square)))
	}
}

// ScoreRows sets out[i] to the similarity of row rows[i] of vectors, which lie end to end.
func (s Scorer) ScoreRows(vectors []float32, rows []uint32, out []float64) {
	dim := len(s.query)
	const ahead = 16
	fetched := dim
	if dim > 128 { // the CPU's own prefetcher does the rest of a long row for less
		fetched = 32
	}
	var spans [ahead]simd.Span
	prefetch := func(from int) {
		some := rows[min(len(rows), from):min(len(rows), from+ahead)]
		for i, row := range some {
			spans[i] = simd.SpanOf(vectors[int(row)*dim:][:fetched])
		}
		simd.PrefetchSpans(spans[:len(some)], (fetched+15)/16+bit.Of(dim%16 != 0))
	}
	prefetch(0)
	for i, row := range rows {
		if i%ahead == 0 {
			prefetch(i + ahead)
		}
		out[i] = s.Score(vectors[int(row)*dim:][:dim])
	}
}
