package vector

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/trawl/trawl/internal/base/parallel"
)

var (
	metrics = []Metric{Cosine, Dot, L2}
	indexes = []Kind{HNSW, IVF}
)

// source draws vectors from one distribution.
type source func() []float32

func gaussian(rng *rand.Rand, dim int) source {
	return func() []float32 {
		v := make([]float32, dim)
		for d := range v {
			v[d] = float32(rng.NormFloat64())
		}
		return v
	}
}

func clustered(rng *rand.Rand, dim int, spread float32) source {
	noise := gaussian(rng, dim)
	centres := draw(noise, 30)
	return func() []float32 {
		v, centre := noise(), centres[rng.IntN(30)*dim:]
		for d := range v {
			v[d] = centre[d] + spread*v[d]
		}
		return v
	}
}

func altered(from source, alter func(v []float32)) source {
	return func() []float32 {
		v := from()
		alter(v)
		return v
	}
}

func scale(v []float32, by float64) {
	for d := range v {
		v[d] = float32(float64(v[d]) * by)
	}
}

func draw(from source, n int) (vectors []float32) {
	for range n {
		vectors = append(vectors, from()...)
	}
	return vectors
}

func mustOpen(t testing.TB, spec Spec, vectors []float32, blob []byte, err error) *Index {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	x, err := Open(spec, vectors, blob)
	if err != nil {
		t.Fatal(err)
	}
	return x
}

func mustBuild(t testing.TB, spec Spec, vectors []float32) *Index {
	t.Helper()
	blob, err := Build(spec, vectors, parallel.Pool{})
	return mustOpen(t, spec, vectors, blob, err)
}

// plainSimilarity is the model of Similarity.
func plainSimilarity(m Metric, a, b []float32) float64 {
	var ab, aa, bb, apart float64
	for d := range a {
		x, y := float64(a[d]), float64(b[d])
		ab, aa, bb, apart = ab+x*y, aa+x*x, bb+y*y, apart+(x-y)*(x-y)
	}
	return [...]float64{Cosine: ab / math.Sqrt(aa) / math.Sqrt(bb), Dot: ab, L2: -apart}[m]
}

// ranking is the model of Search: every row, best first.
func ranking(x *Index, query []float32) []Hit {
	hits, scorer := make([]Hit, x.rows), NewScorer(x.spec.Metric, query)
	for row := range hits {
		hits[row] = Hit{uint32(row), scorer.Score(x.vector(row))}
	}
	slices.SortFunc(hits, byRank)
	return hits
}

func byRank(a, b Hit) int {
	if a.Score != b.Score {
		return cmp.Compare(b.Score, a.Score)
	}
	return cmp.Compare(a.Row, b.Row)
}

// filter says whether the row at a position in the ranking passes.
type filter func(position int, row uint32) bool

// apply returns the options for a filter and the first k hits that pass it.
func (f filter) apply(x *Index, all []Hit, k int) (o Options, want []Hit) {
	if f == nil {
		return o, all[:min(k, len(all))]
	}
	o.Allow = make([]uint64, (len(all)+63)/64)
	count := 0
	for position, hit := range all {
		if f(position, hit.Row) {
			o.Allow[hit.Row/64] |= 1 << (hit.Row % 64)
			if count++; len(want) < k {
				want = append(want, hit)
			}
		}
	}
	if count > 0 && all[0].Row%2 == 0 {
		o.Listed = x.List(o.Allow, count)
	}
	return o, want
}

// checkedRecall checks all that holds even of an approximate answer, and returns its recall.
func checkedRecall(t *testing.T, x *Index, query []float32, o Options, got, want []Hit) float64 {
	t.Helper()
	if len(got) != len(want) || !slices.IsSortedFunc(got, byRank) || len(slices.Compact(slices.Clone(got))) != len(got) {
		t.Fatalf("want %d distinct hits in order, got %v", len(want), got)
	}
	found := 0
	for _, hit := range got {
		if o.Allow != nil && o.Allow[hit.Row/64]>>(hit.Row%64)&1 == 0 {
			t.Fatalf("row %d does not pass the filter", hit.Row)
		}
		if score := Similarity(x.spec.Metric, query, x.vector(int(hit.Row))); hit.Score != score {
			t.Fatalf("row %d has score %v, want %v", hit.Row, hit.Score, score)
		}
		if hit.Score >= want[len(want)-1].Score {
			found++
		}
	}
	return float64(found) / float64(len(want))
}
