package vector

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testenv"
)

var (
	rowsFlag = flag.Int("rows", 2500, "rows for TestRecallPromise; more make the planner lean on the index")
	dimFlag  = flag.Int("dim", 12, "dimensions for TestRecallPromise")
	efFlag   = flag.Int("ef-construction", 24, "for TestRecallPromise; a poor graph is quick to build and harder to search")
	allFlag  = flag.Bool("all", false, "run TestRecallPromise on each shape under every metric, not one")
	seedFlag = flag.Uint64("seed", 1, "seed for TestRecallPromise")
)

// shape is a kind of data, with the queries that it gets.
type shape struct {
	name          string
	rows, queries source
}

func shapes(rng *rand.Rand, dim int) []shape {
	plain, clusters := gaussian(rng, dim), clustered(rng, dim, 0.4)
	oversized := altered(clusters, func(v []float32) { v[3] *= 1000 })
	shifted := altered(plain, func(v []float32) { v[3] += 500 })
	uneven := altered(plain, func(v []float32) { scale(v, math.Exp(rng.NormFloat64())) })
	tight := clustered(rng, dim, 0.01)
	few := draw(plain, 200)
	return []shape{
		{"gaussian", plain, plain},
		{"strange queries", clusters, plain},
		{"oversized dimension", oversized, oversized},
		{"shifted dimension", shifted, shifted},
		{"uneven lengths", uneven, uneven},
		{"tight clusters", tight, tight},
		{"duplicates", func() []float32 { return few[rng.IntN(1+rng.IntN(200))*dim:][:dim] }, plain},
	}
}

func filters(rows int) map[string]filter {
	return map[string]filter{
		"none":             nil,
		"70%":              func(_ int, row uint32) bool { return row%10 < 7 },
		"20%":              func(_ int, row uint32) bool { return row%5 == 0 },
		"1%":               func(_ int, row uint32) bool { return row%100 == 0 },
		"not the first 8":  func(position int, _ uint32) bool { return position >= 8 },
		"not the first 60": func(position int, _ uint32) bool { return position >= 60 },
		"not the first 1%": func(position int, _ uint32) bool { return position >= rows/100 },
		"the far half":     func(position int, _ uint32) bool { return position >= rows/2 },
		"far, a few near":  func(position int, _ uint32) bool { return position >= rows/10 || position%20 == 0 },
	}
}

func TestRecallPromise(t *testing.T) {
	rng := rand.New(rand.NewPCG(*seedFlag, 0))
	used := map[Plan]int{}
	for i, shape := range shapes(rng, *dimFlag) {
		if testenv.Raced && i > 0 {
			break
		}
		vectors, queries := draw(shape.rows, *rowsFlag), draw(shape.queries, 60)
		for _, metric := range metrics {
			if !*allFlag && metric != metrics[i%len(metrics)] {
				continue
			}
			for _, kind := range indexes {
				t.Run(fmt.Sprint(shape.name, "/", metric, "/", kind), func(t *testing.T) {
					x := mustBuild(t, Spec{Metric: metric, Dim: *dimFlag, Kind: kind, EfConstruction: *efFlag}, vectors)
					recalls, plans := measureRecalls(t, x, queries, filters(x.rows))
					for name, recall := range recalls {
						if recall < 0.95 {
							t.Errorf("filter %q: recall %.3f", name, recall)
						}
					}
					t.Logf("tuning %.3g, recall %.3f, plans %v", *x.tuning(), recalls["none"], plans)
					for plan, count := range plans {
						used[plan] += count
					}
				})
			}
		}
	}
	for _, plan := range []Plan{PlanExact, PlanScan, PlanHNSW, PlanIVF} {
		if used[plan] == 0 {
			t.Errorf("the plan %s never ran", plan)
		}
	}
}

// measureRecalls returns the mean recall@20 under each filter, and how often each plan ran.
func measureRecalls(t *testing.T, x *Index, queries []float32, filters map[string]filter) (map[string]float64, map[Plan]int) {
	recalls, plans := map[string]float64{}, map[Plan]int{}
	for query := range slices.Chunk(queries, x.spec.Dim) {
		all := ranking(x, query)
		for name, f := range filters {
			o, want := f.apply(x, all, 20)
			got, plan := x.Search(query, 20, o, nil)
			recalls[name] += checkedRecall(t, x, query, o, got, want) / float64(len(queries)/x.spec.Dim)
			plans[plan]++
		}
	}
	return recalls, plans
}
