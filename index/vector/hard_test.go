package vector

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testenv"
)

// sparsePositive sets some dimensions, which pick chooses.
func sparsePositive(rng *rand.Rand, dim, count int, pick func(n int) int) source {
	return func() []float32 {
		v := make([]float32, dim)
		for range count {
			v[pick(dim)] += float32(rng.ExpFloat64())
		}
		return v
	}
}

// skewed picks each number about as often as 1/(itself + 1).
func skewed(rng *rand.Rand) func(n int) int {
	return func(n int) int { return int(math.Pow(float64(n+1), rng.Float64())) - 1 }
}

// around draws from the clusters that pick chooses.
func around(rng *rand.Rand, centres []float32, dim int, spread float32, pick func(n int) int) source {
	return altered(gaussian(rng, dim), func(v []float32) {
		centre := centres[pick(len(centres)/dim)*dim:]
		for d := range v {
			v[d] = centre[d] + spread*v[d]
		}
	})
}

func meanOf(from source, count int) source {
	return altered(from, func(sum []float32) {
		for range count - 1 {
			for d, x := range from() {
				sum[d] += x
			}
		}
		scale(sum, 1/float64(count))
	})
}

// hardShapes have queries that are unlike their rows.
var hardShapes = []struct {
	name      string
	metric    Metric
	rows, dim int
	sources   func(rng *rand.Rand, dim int) (rows, queries source)
}{
	{"sparse rows, dense queries", Dot, 5000, 64, func(rng *rand.Rand, dim int) (source, source) {
		return sparsePositive(rng, dim, 2, rng.IntN), altered(gaussian(rng, dim), func(v []float32) {
			for d := range v {
				v[d] = rng.Float32()
			}
		})
	}},
	{"sparse rows, rare dimensions", Dot, 5000, 64, func(rng *rand.Rand, dim int) (source, source) {
		return sparsePositive(rng, dim, 4, skewed(rng)), sparsePositive(rng, dim, 2, rng.IntN)
	}},
	{"a shared direction", Dot, 4000, 24, func(rng *rand.Rand, dim int) (source, source) {
		items := around(rng, gaussian(rng, dim)(), dim, 1, rng.IntN)
		return altered(items, func(v []float32) { scale(v, math.Exp(rng.NormFloat64()/2)) }), gaussian(rng, dim)
	}},
	{"means between clusters", L2, 5000, 64, func(rng *rand.Rand, dim int) (source, source) {
		items := around(rng, draw(gaussian(rng, dim), 100), dim, 0.2, skewed(rng))
		return items, meanOf(items, 50)
	}},
}

func TestDefaultRecallOnQueriesUnlikeTheRows(t *testing.T) {
	for i, shape := range hardShapes {
		if testenv.Raced && i != 2 {
			continue
		}
		rows, queries := shape.sources(rand.New(rand.NewPCG(*seedFlag+3, 0)), shape.dim)
		vectors, asked := draw(rows, shape.rows), draw(queries, 100)
		for _, kind := range indexes {
			t.Run(fmt.Sprint(shape.name, "/", kind), func(t *testing.T) {
				x := mustBuild(t, Spec{Metric: shape.metric, Dim: shape.dim, Kind: kind, EfConstruction: 32}, vectors)
				for _, k := range []int{5, 20, 100} {
					recall := meanRecall(t, x, asked, k, Options{})
					if t.Logf("recall@%d is %.3f", k, recall); recall < 0.95 {
						t.Fail()
					}
				}
			})
		}
	}
}

func TestDefaultRecallOnRareTopicsUnderAFilterThatRefusesTheirRows(t *testing.T) {
	if testenv.Raced {
		t.Skip("too slow under the race detector")
	}
	shape := hardShapes[1]
	rows, queries := shape.sources(rand.New(rand.NewPCG(*seedFlag+3, 0)), shape.dim)
	vectors, asked := draw(rows, 30_000), draw(queries, 60)
	for _, kind := range indexes {
		x := mustBuild(t, Spec{Metric: shape.metric, Dim: shape.dim, Kind: kind, EfConstruction: 32}, vectors)
		for _, refused := range []int{30, 100, 300, 1000} {
			recall, _ := searchParts([]*Index{x}, asked, 20, refused, Whole{})
			if t.Logf("%s, without the nearest %d: recall is %.3f", kind, refused, recall); recall < 0.95 {
				t.Fail()
			}
		}
	}
}

func meanRecall(t *testing.T, x *Index, queries []float32, k int, o Options) (recall float64) {
	t.Helper()
	exact := o
	exact.Exact = true
	for query := range slices.Chunk(queries, x.spec.Dim) {
		want, _ := x.Search(query, k, exact, nil)
		got, _ := x.Search(query, k, o, nil)
		recall += checkedRecall(t, x, query, o, got, want) / float64(len(queries)/x.spec.Dim)
	}
	return recall
}
