package vector

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/trawl/trawl/index/internal/flat"
	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

// meanCost returns the counted work of a query, in rows of a scan.
func meanCost(x *Index, queries []float32, k int, o Options) (cost float64) {
	o.work = new(rank.Work)
	for query := range slices.Chunk(queries, x.spec.Dim) {
		x.Search(query, k, o, nil)
		cost += costOf(*o.work) / float64(len(queries)/x.spec.Dim)
	}
	return cost
}

// leastWidth returns about the least ef or nprobe that reaches a recall.
func leastWidth(t *testing.T, x *Index, queries []float32, k int, recall float64) Options {
	t.Helper()
	for width := 1; ; width += 1 + width/4 {
		o := Options{Ef: k + (width-1)*k/10, Nprobe: width}
		if meanRecall(t, x, queries, k, o) >= recall {
			return o
		}
	}
}

func TestSearchesDoLittleNeedlessWork(t *testing.T) {
	if testenv.Raced {
		t.Skip("too slow under the race detector")
	}
	const dim, categories, clusters, clusterRows = 24, 10, 50, 200
	rng := rand.New(rand.NewPCG(8, 1))
	centres := draw(gaussian(rng, dim), clusters)
	var vectors []float32
	for centre := range slices.Chunk(centres, dim) {
		vectors = append(vectors, draw(around(rng, centre, dim, 0.7, rng.IntN), clusterRows)...)
	}
	const rows, allowed = clusters * clusterRows, clusters * clusterRows / categories * 3
	category := Options{Allow: make([]uint64, (rows+63)/64)}
	for row := range allowed {
		category.Allow[row/64] |= 1 << (row % 64)
	}
	split := allowed / clusterRows * dim
	inside := draw(around(rng, centres[:split], dim, 0.7, rng.IntN), 40)
	outside := draw(around(rng, centres[split:], dim, 0.7, rng.IntN), 40)

	for _, kind := range indexes {
		x := mustBuild(t, Spec{Metric: L2, Dim: dim, Kind: kind, EfConstruction: 40}, vectors)
		for _, k := range []int{20, 100} {
			recall := meanRecall(t, x, inside, k, Options{})
			tuned := leastWidth(t, x, inside, k, min(recall, 0.99))
			cost, least := meanCost(x, inside, k, Options{}), meanCost(x, inside, k, tuned)
			t.Logf("%s, %d hits: recall %.3f costs %.0f, and %.0f if tuned", kind, k, recall, cost, least)
			if recall < 0.95 || cost > 2.5*least {
				t.Fail()
			}
		}
		plain := meanCost(x, inside, 20, Options{})
		for _, c := range []struct {
			name    string
			queries []float32
			most    float64
		}{
			{"inside", inside, 2 * plain},
			{"outside", outside, 0.7 * allowed},
		} {
			recall, cost := meanRecall(t, x, c.queries, 20, category), meanCost(x, c.queries, 20, category)
			t.Logf("%s, %s a category: recall %.3f costs %.0f, and %.0f with no filter", kind, c.name, recall, cost, plain)
			if recall < 0.95 || cost > c.most {
				t.Fail()
			}
		}
	}
}

// The efforts are those that format 1 stored for such data, with which recall was about 0.8.
func TestFormat1SearchesWidenToo(t *testing.T) {
	shape := hardShapes[2]
	rows, queries := shape.sources(rand.New(rand.NewPCG(9, 1)), shape.dim)
	vectors, asked := draw(rows, shape.rows), draw(queries, 50)
	for kind, stored := range map[Kind][]uint32{HNSW: {40, 0, 32}, IVF: {68, 34, 32}} {
		x := mustBuild(t, Spec{Metric: shape.metric, Dim: shape.dim, Kind: kind, EfConstruction: 32}, vectors)
		var w flat.Writer
		header := x.header()
		header[1] = 1
		flat.Put(&w, header[:])
		flat.Put(&w, stored)
		blob := flat.Make[byte](len(x.encode()))
		copy(blob, x.encode())
		copy(blob, w.Bytes(func() {})) // either effort takes one line
		if recall := meanRecall(t, mustOpen(t, x.spec, vectors, blob, nil), asked, 20, Options{}); recall < 0.95 {
			t.Errorf("%s: recall %.3f", kind, recall)
		}
	}
}
