package vector

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/trawl/trawl/index/internal/rank"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

// held is a Source.
type held [][]float32

func (h held) Vectors(numbers []uint32, out [][]float32) {
	for i, number := range numbers {
		out[i] = h[number]
	}
}

func appendAll(x *Index, vectors []float32) Overlay {
	all, a := held(slices.Collect(slices.Chunk(vectors, x.spec.Dim))), new(Appended)
	var batch *Appender
	for number, v := range all {
		if number%300 == 0 {
			batch = a.Appender(1, nil)
		}
		batch.Add(x, uint32(number), v, nil, all)
	}
	return Overlay{Appended: a, Source: all}
}

func everyNth(count, n int) []uint64 {
	words := make([]uint64, (count+63)/64)
	for i := 0; i < count; i += n {
		words[i/64] |= 1 << (i % 64)
	}
	return words
}

// appendedRecall returns the share of the appended vectors among the true hits that were found, and how many they were.
func appendedRecall(t *testing.T, x *Index, extra, queries []float32, k, nth int, o Options) (recall float64, of int) {
	t.Helper()
	whole := mustBuild(t, Spec{Metric: x.spec.Metric, Dim: x.spec.Dim}, slices.Concat(x.vectors, extra))
	o.Allow, o.Overlay.Allow = everyNth(x.rows, nth), everyNth(whole.rows-x.rows, nth)
	found := 0
	for query := range slices.Chunk(queries, x.spec.Dim) {
		want, _ := whole.Search(query, k, Options{Allow: everyNth(whole.rows, nth)}, nil)
		got, _ := x.Search(query, k, o, nil)
		for i := 1; i < len(got); i++ {
			if !got[i-1].beats(got[i]) {
				t.Fatalf("hit %d of %v is out of order", i, got)
			}
		}
		for _, hit := range want {
			if int(hit.Row) >= x.rows {
				of++
				if slices.Contains(got, hit) {
					found++
				}
			}
		}
		if len(got) < k || slices.ContainsFunc(got, func(hit Hit) bool { return int(hit.Row)%nth != 0 }) {
			t.Fatalf("got %v, want %d of every %d rows", got, k, nth)
		}
	}
	return float64(found) / float64(of), of
}

func TestAppendedVectorsAreFoundAsRowsAre(t *testing.T) {
	clusters := hardShapes[3]
	clusters.name, clusters.dim = "clusters", 12
	clusters.sources = func(rng *rand.Rand, dim int) (source, source) {
		from := clustered(rng, dim, 0.7)
		return from, from
	}
	far := func(v []float32) { v[0] += 30 }
	for i, shape := range append(hardShapes[1:3:3], clusters) {
		if testenv.Raced && i != 2 {
			continue
		}
		rng := rand.New(rand.NewPCG(11, 0))
		rows, queries := shape.sources(rng, shape.dim)
		otherRows, otherQueries := shape.sources(rng, shape.dim)
		// A graph has lists too, and a filter makes it use them.
		x := mustBuild(t, Spec{Metric: shape.metric, Dim: shape.dim, Kind: HNSW, EfConstruction: 32}, draw(rows, 4000))
		for name, c := range map[string]struct{ extra, queries []float32 }{
			"alike":            {draw(rows, 750), draw(queries, 50)},
			"of another model": {draw(otherRows, 750), draw(otherQueries, 50)},
			"far away":         {draw(altered(rows, far), 200), draw(altered(queries, far), 50)},
		} {
			o := Options{Overlay: appendAll(x, c.extra)}
			for _, nth := range []int{1, 4, 20} {
				recall, of := appendedRecall(t, x, c.extra, c.queries, 20, nth, o)
				if t.Logf("%s, %s, 1 in %d: %.3f of %d", shape.name, name, nth, recall, of); of == 0 || recall < 0.95 {
					t.Fail()
				}
			}
		}
	}
}

func TestLongSegmentsAreFoundByTheirProductCodes(t *testing.T) {
	for i, shape := range hardShapes {
		if testenv.Raced && i != 2 {
			continue
		}
		rng := rand.New(rand.NewPCG(16, 0))
		rows, queries := shape.sources(rng, shape.dim)
		x := mustBuild(t, Spec{Metric: shape.metric, Dim: shape.dim, Kind: IVF}, draw(rows, 6400))
		extra, asked := draw(rows, 6400), draw(queries, 60)
		o := Options{Overlay: appendAll(x, extra)}
		for _, nth := range []int{1, 2} {
			o.Allowed = x.rows / nth
			recall, of := appendedRecall(t, x, extra, asked, 20, nth, o)
			if t.Logf("%s, 1 in %d: %.3f of %d", shape.name, nth, recall, of); of == 0 || recall < 0.95 {
				t.Fail()
			}
		}
		var with, without rank.Work
		for query := range slices.Chunk(asked, shape.dim) {
			var work rank.Work
			x.Search(query, 20, Options{Overlay: o.Overlay, work: &work}, nil)
			with.Blocks += work.Blocks
			x.Search(query, 20, Options{work: &work}, nil)
			without.Blocks += work.Blocks
		}
		if with.Blocks <= without.Blocks {
			t.Errorf("%s: no block of a segment was scanned", shape.name)
		}
	}
}

func TestSearchesReadFewAppendedVectors(t *testing.T) {
	const dim, rows, extra = 16, 4000, 4000
	from := clustered(rand.New(rand.NewPCG(12, 1)), dim, 0.3)
	vectors, queries := draw(from, rows), draw(from, 30)
	for _, kind := range indexes {
		x := mustBuild(t, Spec{Metric: L2, Dim: dim, Kind: kind, EfConstruction: 24}, vectors)
		o := Options{Overlay: appendAll(x, draw(from, extra))}
		if more := meanCost(x, queries, 20, o) - meanCost(x, queries, 20, Options{}); more > extra/5 {
			t.Errorf("%s: %d appended vectors cost as much as scanning %.0f", kind, extra, more)
		}
	}
}

func TestCopiesOfAppendedKeepTheirOwnVectors(t *testing.T) {
	x := mustBuild(t, Spec{Metric: L2, Dim: 1, Kind: IVF}, draw(gaussian(rand.New(rand.NewPCG(13, 1)), 1), 1100))
	first := appendAll(x, []float32{50})
	var overlays []Overlay
	for writer, value := range []float32{51, 99} {
		next, all := *first.Appended, held{{50}, {value}}
		next.Appender(uint64(1+writer), nil).Add(x, 1, all[1], nil, all)
		overlays = append(overlays, Overlay{Appended: &next, Source: all})
	}
	for i, o := range append(overlays, first) {
		want := [][]Hit{{{1101, -1}}, {{1100, -4}}, {{1100, -4}}}[i]
		if got, _ := x.Search([]float32{52}, 1, Options{Overlay: o}, nil); !slices.Equal(got, want) {
			t.Errorf("copy %d: got %v, want %v", i, got, want)
		}
	}
}

func TestALaterBatchLeavesTheBlocksOfAnEarlierOneAlone(t *testing.T) {
	const dim, rows = 16, 1100
	from := gaussian(rand.New(rand.NewPCG(14, 1)), dim)
	x, vectors := mustBuild(t, Spec{Metric: L2, Dim: dim, Kind: IVF}, draw(from, rows)), draw(from, 600)
	first := appendAll(x, vectors[:300*dim])
	blocks := func() (text string) {
		for _, g := range first.segments.All {
			text += fmt.Sprint(g.blocks)
		}
		return text
	}
	before, next, all := blocks(), *first.Appended, held(slices.Collect(slices.Chunk(vectors, dim)))
	batch := next.Appender(1, nil)
	for number := 300; number < len(all); number++ {
		batch.Add(x, uint32(number), all[number], nil, all)
	}
	if blocks() != before {
		t.Error("the earlier blocks have changed")
	}
}

func TestUpdatesOfOneKeyDoNotPileUp(t *testing.T) {
	x, all := Empty(L2), make(held, 5000)
	var a Appended
	for number := 1; number < len(all); number++ {
		all[number-1], all[number] = nil, []float32{float32(number)}
		a.Appender(1, nil).Add(x, uint32(number), all[number], nil, all)
	}
	got, _ := x.Search([]float32{0}, 9, Options{Overlay: Overlay{Appended: &a, Source: all}}, nil)
	if a.Longest() > 10 || len(got) != 1 || got[0].Row != 4999 {
		t.Errorf("a segment held %d, and a search found %v", a.Longest(), got)
	}
}
