package vector

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
)

func TestTilingAFilterChangesNoAnswer(t *testing.T) {
	const rows, dim, nth = 4000, 10, 33
	from := altered(gaussian(rand.New(rand.NewPCG(15, 1)), dim), func(v []float32) { v[2] *= 99 })
	x, queries := mustBuild(t, Spec{Metric: L2, Dim: dim, Kind: IVF}, draw(from, rows)), draw(from, scansBeforeTiling)
	plain := Options{Allow: everyNth(rows, nth)}
	listed := plain
	listed.Listed = x.List(plain.Allow, (rows+nth-1)/nth)
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() {
			for query := range slices.Chunk(queries, dim) {
				want, _ := x.Search(query, 5, plain, nil)
				if got, _ := x.Search(query, 5, listed, nil); !slices.Equal(got, want) {
					t.Errorf("got %v, want %v", got, want)
				}
			}
		})
	}
	wg.Wait()
	if listed.Listed.tiles.Load() == nil {
		t.Error("the rows were never tiled")
	}
}
