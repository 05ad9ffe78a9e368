package vector

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

// refusing returns a filter for each part, which together refuse the n rows nearest to a query.
func refusing(parts []*Index, query []float32, n int) [][]uint64 {
	allow := make([][]uint64, len(parts))
	if n == 0 {
		return allow
	}
	near := make([][]Hit, len(parts))
	for i, x := range parts {
		near[i], _ = x.Search(query, n, Options{Exact: true}, nil)
	}
	last := slices.SortedFunc(slices.Values(slices.Concat(near...)), byScore)[n-1].Score
	for i, x := range parts {
		allow[i] = make([]uint64, (x.Len()+63)/64)
		for row := range x.Len() {
			allow[i][row/64] |= 1 << (row % 64)
		}
		for _, hit := range near[i] {
			if hit.Score >= last {
				allow[i][hit.Row/64] &^= 1 << (hit.Row % 64)
			}
		}
	}
	return allow
}

func byScore(a, b Hit) int { return cmp.Compare(b.Score, a.Score) }

// searchParts returns the recall and the work of default searches that ask each part for its share of k, among the
// rows that are left without so many of the nearest.
func searchParts(parts []*Index, queries []float32, k, refused int, whole Whole) (recall float64, all rank.Work) {
	var allow [][]uint64
	best := func(query []float32, asked int, o Options) (hits []Hit) {
		for i, x := range parts {
			o.Allow = allow[i]
			hits, _ = x.Search(query, asked, o, hits)
			if o.work != nil {
				all.Blocks += o.work.Blocks
				all.Codes += o.work.Codes - x.lists.Count()
			}
		}
		slices.SortFunc(hits, byScore)
		return hits[:k]
	}
	dim := parts[0].spec.Dim
	for query := range slices.Chunk(queries, dim) {
		allow = refusing(parts, query, refused)
		last := best(query, k, Options{Exact: true})[k-1].Score
		asked := table.HitsOfShare(k, 1/float64(len(parts)))
		for _, hit := range best(query, asked, Options{Whole: whole, work: new(rank.Work)}) {
			if hit.Score >= last {
				recall += 1 / float64(k*len(queries)/dim)
			}
		}
	}
	return recall, all
}

func TestPartsDivideASearchAndKeepItsRecall(t *testing.T) {
	if testenv.Raced {
		t.Skip("too slow under the race detector")
	}
	for _, shape := range hardShapes {
		rows, queries := shape.sources(rand.New(rand.NewPCG(*seedFlag+3, 0)), shape.dim)
		parts := make([]*Index, 8)
		for i := range parts {
			parts[i] = mustBuild(t, Spec{Metric: shape.metric, Dim: shape.dim, Kind: IVF}, draw(rows, shape.rows))
		}
		asked := draw(queries, 100)
		for _, count := range []int{2, 8} {
			for _, k := range []int{5, 20, 100} {
				recall, divided := searchParts(parts[:count], asked, k, 0, Whole{Hits: k, Share: 1 / float64(count)})
				_, apart := searchParts(parts[:count], asked, k, 0, Whole{})
				t.Logf("%s, %d parts: recall@%d is %.3f, for %+v in place of %+v", shape.name, count, k, recall, divided, apart)
				if recall < 0.95 || count == 8 && (divided.Blocks > apart.Blocks || 3*divided.Codes > 2*apart.Codes) {
					t.Fail()
				}
			}
		}
	}
}

func TestPartsKeepTheirRecallUnderAFilterThatRefusesWhatIsNear(t *testing.T) {
	if testenv.Raced {
		t.Skip("too slow under the race detector")
	}
	const k, refused = 20, 3000
	shape := hardShapes[2]
	rows, queries := shape.sources(rand.New(rand.NewPCG(*seedFlag+3, 0)), shape.dim)
	parts := make([]*Index, 8)
	for i := range parts {
		parts[i] = mustBuild(t, Spec{Metric: shape.metric, Dim: shape.dim, Kind: IVF}, draw(rows, 16000))
	}
	recall, _ := searchParts(parts, draw(queries, 100), k, refused, Whole{Hits: k, Share: 1 / float64(len(parts))})
	if t.Logf("recall is %.3f", recall); recall < 0.95 {
		t.Fail()
	}
}

func TestOneOfManyPartsWalksItsGraphOnlyIfAskedTo(t *testing.T) {
	const dim = 16
	rng := rand.New(rand.NewPCG(1, 2))
	x := mustBuild(t, Spec{Metric: L2, Dim: dim, Kind: HNSW, EfConstruction: 32}, draw(around(rng, draw(gaussian(rng, dim), 50), dim, 0.3, rng.IntN), 8000))
	for _, c := range []struct {
		options Options
		want    Plan
	}{
		{Options{}, PlanHNSW},
		{Options{Whole: Whole{Hits: 10, Share: 0.5}}, PlanHNSW},
		{Options{Whole: Whole{Hits: 10, Share: 0.125}}, PlanIVF},
		{Options{Whole: Whole{Hits: 10, Share: 0.125}, Ef: 20}, PlanHNSW},
	} {
		if hits, plan := x.Search(x.vector(7), 5, c.options, nil); plan != c.want || hits[0].Row != 7 {
			t.Errorf("%+v gave %v by %s, want row 7 first by %s", c.options, hits, plan, c.want)
		}
	}
}
