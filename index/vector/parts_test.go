package vector

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/table"
)

// searchParts returns the recall and the work of default searches that ask each part for its share of k.
func searchParts(parts []*Index, queries []float32, k int, whole Whole) (recall float64, all rank.Work) {
	best := func(query []float32, asked int, o Options) (hits []Hit) {
		for _, x := range parts {
			hits, _ = x.Search(query, asked, o, hits)
			if o.work != nil {
				all.Blocks += o.work.Blocks
				all.Codes += o.work.Codes - x.lists.Count()
			}
		}
		slices.SortFunc(hits, func(a, b Hit) int { return cmp.Compare(b.Score, a.Score) })
		return hits[:k]
	}
	dim := parts[0].spec.Dim
	for query := range slices.Chunk(queries, dim) {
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
	if raced {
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
				recall, divided := searchParts(parts[:count], asked, k, Whole{Hits: k, Share: 1 / float64(count)})
				_, apart := searchParts(parts[:count], asked, k, Whole{})
				t.Logf("%s, %d parts: recall@%d is %.3f, for %+v in place of %+v", shape.name, count, k, recall, divided, apart)
				if recall < 0.95 || count == 8 && (divided.Blocks > apart.Blocks || 3*divided.Codes > 2*apart.Codes) {
					t.Fail()
				}
			}
		}
	}
}
