package vector

import (
	"bytes"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/trawl/trawl/index/internal/flat"
	"github.com/trawl/trawl/internal/base/parallel"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

func TestSimilarityMatchesTheModelAtAnyScale(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for dim := 1; dim < 70; dim++ {
		for _, size := range []float64{1, 1e37, 1e-38} {
			from := altered(gaussian(rng, dim), func(v []float32) { scale(v, size) })
			a, b := from(), from()
			for _, m := range metrics {
				got, want := Similarity(m, a, b), plainSimilarity(m, a, b)
				if near := math.Abs(got-want) <= 1e-10*math.Abs(want); !near || got != Similarity(m, b, a) {
					t.Fatalf("%s of %v and %v: got %v, want %v", m, a, b, got, want)
				}
			}
		}
	}
}

func TestExactSearchBreaksTiesByRow(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 1))
	coarse := func() []float32 { return []float32{float32(1 + rng.IntN(3)), float32(rng.IntN(3)), 1} }
	for i, rows := range []int{0, 1, 64, 700, exactRows, 1500} {
		x := mustBuild(t, Spec{Metric: metrics[i%3], Dim: 3, Kind: IVF}, draw(coarse, rows))
		for _, f := range filters(rows) {
			query, k := coarse(), rng.IntN(2+rows>>rng.IntN(6))
			o, want := f.apply(x, ranking(x, query), k)
			o.Exact = rows > exactRows
			if got, plan := x.Search(query, k, o, nil); plan != PlanExact || !slices.Equal(got, want) {
				t.Fatalf("%d rows: plan %s gave %v, want %v", rows, plan, got, want)
			}
		}
	}
}

func TestSearchIsConcurrentStoppableAndScaleFree(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 1))
	for i, size := range []float64{1e36, 1e-36} {
		from := altered(gaussian(rng, 8), func(v []float32) { scale(v, size) })
		x := mustBuild(t, Spec{Metric: L2, Dim: 8, Kind: indexes[i], EfConstruction: 24}, draw(from, 2000))
		var wg sync.WaitGroup
		for range 3 {
			queries := draw(from, 10)
			wg.Go(func() {
				if recalls, _ := measureRecalls(t, x, queries, map[string]filter{"": nil}); recalls[""] < 0.95 {
					t.Errorf("scale %g: recall %v", size, recalls)
				}
			})
		}
		wg.Wait()
		if hits, plan := x.Search(from(), 5, Options{Stop: func() bool { return true }}, nil); plan != PlanStopped || hits != nil {
			t.Errorf("a stopped search gave %v by %s", hits, plan)
		}
	}
}

func TestBuildDoesNotDependOnCores(t *testing.T) {
	vectors := draw(gaussian(rand.New(rand.NewPCG(4, 1)), 6), 1200)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, kind := range indexes {
		var blobs [2][]byte
		for i := range blobs {
			runtime.GOMAXPROCS(1 + 2*i)
			blobs[i] = mustBuild(t, Spec{Dim: 6, Kind: kind, EfConstruction: 24}, vectors).encode()
		}
		if !bytes.Equal(blobs[0], blobs[1]) {
			t.Errorf("%s differs", kind)
		}
	}
}

// The effort is fixed and low, so that calibration cannot hide a worn index.
func TestRecallSurvivesReplacingTheCatalogueTenTimes(t *testing.T) {
	const rows, dim, steps = 1200, 8, 5
	for _, kind := range indexes {
		rng := rand.New(rand.NewPCG(5, 1))
		from, spec := gaussian(rng, dim), Spec{Metric: L2, Dim: dim, Kind: kind, M: 5, EfConstruction: 24}
		x := mustBuild(t, spec, draw(from, rows))
		for step := range 10 * steps {
			if testenv.Raced && step == steps {
				break
			}
			var vectors []float32
			oldRow := make([]int32, rows)
			for row := range oldRow {
				v := x.vector(row)
				if oldRow[row] = int32(row); row%steps == step%steps {
					v, oldRow[row] = from(), -1
				}
				vectors = append(vectors, v...)
			}
			x = mustRebuild(t, x, vectors, oldRow)
		}
		fresh, loss := mustBuild(t, spec, x.vectors), 0.0
		for range 800 {
			query, o := from(), Options{Ef: 20, Nprobe: 10}
			want := ranking(x, query)[:10]
			worn, _ := x.Search(query, 10, o, nil)
			best, _ := fresh.Search(query, 10, o, nil)
			loss += (checkedRecall(t, x, query, o, best, want) - checkedRecall(t, x, query, o, worn, want)) / 800
		}
		growth := float64(len(x.encode())) / float64(len(fresh.encode()))
		// Only the fresh centroids were fitted to these very rows, which at a dozen to a list is worth about 0.02.
		most := map[Kind]float64{HNSW: 0.02, IVF: 0.03}[kind]
		if t.Logf("%s lost %.3f, and is %.2f times the size", kind, loss, growth); loss > most || growth > 1.5 {
			t.Fail()
		}
	}
}

func TestBadInputIsNamed(t *testing.T) {
	old := mustBuild(t, Spec{Dim: 1}, []float32{1, 2})
	_, badM := Build(Spec{Dim: 1, M: 1}, nil, parallel.Pool{})
	_, ragged := Build(Spec{Dim: 2}, []float32{1}, parallel.Pool{})
	_, twice := rebuild(old, []float32{1, 1}, []int32{0, 0})
	_, other := Open(Spec{Dim: 2}, old.vectors, old.encode())
	for want, err := range map[string]error{"m is 1": badM, "vectors of 2": ragged, "twice": twice, "not built as": other} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzOpen(f *testing.F) {
	rng := rand.New(rand.NewPCG(6, 1))
	vectors := draw(altered(gaussian(rng, 6), func(v []float32) { v[0] *= 99 }), 1100)
	built := map[bool]*Index{}
	for _, kind := range indexes {
		built[kind == IVF] = mustBuild(f, Spec{Metric: L2, Dim: 6, Kind: kind, M: 4, EfConstruction: 16}, vectors)
	}
	for i := range 300 {
		if testenv.Raced && i == 50 {
			break
		}
		f.Add(i%2 == 0, rng.Uint32()>>(i%3*11), []byte{byte(rng.Uint32()), 0, 0xc0, 0x7f}[:1+i%4], uint16(i%50/49*i))
	}
	f.Fuzz(func(t *testing.T, lists bool, at uint32, patch []byte, cut uint16) {
		whole := built[lists].encode()
		blob := flat.Make[byte](len(whole) - int(cut))
		copy(blob, whole)
		copy(blob[int(at)%len(blob)&^3:], patch)
		x, err := Open(built[lists].spec, vectors, blob)
		if err != nil {
			return
		}
		for _, o := range []Options{{}, {Ef: 30, Nprobe: 3}} {
			if hits, _ := x.Search(vectors[:6], 10, o, nil); len(hits) != 10 {
				t.Fatalf("got %d hits", len(hits))
			}
		}
	})
}

func BenchmarkSearch(b *testing.B) {
	from := clustered(rand.New(rand.NewPCG(7, 1)), 64, 1)
	vectors, queries := draw(from, 20000), draw(from, 256)
	for _, kind := range indexes {
		x := mustBuild(b, Spec{Dim: 64, Kind: kind, EfConstruction: 60}, vectors)
		b.Run(kind.String(), func(b *testing.B) {
			b.ReportAllocs()
			var hits []Hit
			for i := 0; b.Loop(); i++ {
				hits, _ = x.Search(queries[i%256*64:][:64], 20, Options{}, hits[:0])
			}
		})
	}
}
