package vector

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/trawl/trawl/index/internal/rank"
)

func TestTilingAFilterChangesNoAnswer(t *testing.T) {
	const rows, dim, nth = 4000, 10, 33
	from := altered(gaussian(rand.New(rand.NewPCG(15, 1)), dim), func(v []float32) { v[2] *= 99 })
	x, queries := mustBuild(t, Spec{Metric: L2, Dim: dim, Kind: IVF}, draw(from, rows)), draw(from, 2*scansBeforePacking)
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

// Rows are a mix of a few directions, plus noise. In the last case the directions are nearly all of a row's length, but
// the noise is all that tells rows apart.
func TestBoundsChangeNoAnswer(t *testing.T) {
	const rows, dim, allowed, directions = 1100, 256, 700, 6
	for _, c := range []struct {
		name                string
		metric              Metric
		mean, spread, noise float64
		wide                float32
		kept                bool
	}{
		{"l2", L2, 0, 1, 0.4, 1, true},
		{"l2 with no noise", L2, 0, 1, 0, 1, true},
		{"l2 with a wide dimension", L2, 0, 1, 0.4, 9, true},
		{"cosine", Cosine, 0.5, 1, 0.4, 1, true},
		{"dot", Dot, 0.5, 1, 0.4, 1, true},
		{"dot with a wide dimension", Dot, 0, 1, 0.4, 9, true},
		{"dot with one shared direction", Dot, 1, 0, 0.8, 1, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(16, 1))
			basis := draw(gaussian(rng, dim), directions)
			from := altered(gaussian(rng, dim), func(v []float32) {
				for d := range v {
					v[d] *= float32(c.noise)
				}
				for direction := range slices.Chunk(basis, dim) {
					weight := float32(c.mean + c.spread*rng.NormFloat64())
					for d, x := range direction {
						v[d] += weight * x
					}
				}
				v[2] *= c.wide
			})
			x := mustBuild(t, Spec{Metric: c.metric, Dim: dim, Kind: IVF}, draw(from, rows))
			if x.projection == nil {
				t.Fatal("the index has no projection")
			}
			allow := make([]uint64, allowed) // long enough to be listed
			for row := range allowed {
				allow[row/64] |= 1 << (row % 64)
			}
			plain := Options{Allow: allow, Nprobe: rows} // which costs more than a scan
			listed := plain
			listed.Listed, listed.work = x.List(allow, allowed), new(rank.Work)
			const queries = 300
			measured := 0
			for i := range queries {
				query, k := draw(from, 1), 1+i%20
				want, _ := x.Search(query, k, plain, nil)
				if got, _ := x.Search(query, k, listed, nil); !slices.Equal(got, want) {
					t.Fatalf("query %d: got %v, want %v", i, got, want)
				}
				measured += listed.work.Codes
			}
			bounded, tiled := listed.Listed.bounds.Load() != nil, listed.Listed.tiles.Load() != nil
			if bounded != c.kept || tiled == c.kept || c.kept && measured > queries*allowed/2 {
				t.Errorf("bounds %t, tiles %t, and %d rows measured for each query", bounded, tiled, measured/queries)
			}
		})
	}
}

func TestRowsWithNoMainDirectionsGetNoProjection(t *testing.T) {
	const rows, dim = 1100, 256
	x := mustBuild(t, Spec{Metric: L2, Dim: dim, Kind: IVF}, draw(gaussian(rand.New(rand.NewPCG(17, 1)), dim), rows))
	if x.projection != nil {
		t.Error("the index has a projection")
	}
}

// With a low ef, the candidates of one scan are the answer, so even their ties must fall alike.
func TestBoundsGiveTheCandidatesOfAScanOnAwkwardRows(t *testing.T) {
	const rows, dim, patterns = 2000, 256, 4
	rng := rand.New(rand.NewPCG(18, 1))
	pattern := func(flips int) []float32 {
		v := make([]float32, dim)
		for d := rng.IntN(patterns); d < dim; d += patterns {
			v[d] = 1
		}
		for range flips {
			d := rng.IntN(dim)
			v[d] = 1 - v[d]
		}
		return v
	}
	binary := func() []float32 { return pattern(12) }
	scaled := func(by func() float64) func() []float32 {
		return altered(binary, func(v []float32) {
			scale := float32(by())
			for d := range v {
				v[d] *= scale
			}
		})
	}
	allow := make([]uint64, rows) // long enough to be listed
	for row := range rows {
		allow[row/64] |= 1 << (row % 64)
	}
	for _, c := range []struct {
		name string
		from func() []float32
	}{
		{"zeros and ones", binary},
		{"few distinct rows", func() []float32 { return pattern(0) }},
		{"nearly equal rows", altered(func() []float32 { return pattern(0) }, func(v []float32) { v[rng.IntN(dim)] += rng.Float32() / 20 })},
		{"all lengths", scaled(func() float64 { return math.Pow(10, 40*rng.Float64()-20) })},
		{"some zeros", scaled(func() float64 { return float64(rng.IntN(3)) })},
		{"huge wide dimensions", altered(binary, func(v []float32) { v[1], v[2] = 1e6*rng.Float32(), -1e4*rng.Float32() })},
	} {
		for _, metric := range []Metric{Dot, Cosine, L2} {
			x := mustBuild(t, Spec{Metric: metric, Dim: dim, Kind: IVF, Lists: 2}, draw(c.from, rows))
			listed := x.List(allow, rows)
			listed.trials.Store(trialScans) // so that loose bounds are kept
			for depth := 1; depth < 200; depth++ {
				s := &search{Index: x, allow: allow}
				x.codes.PlaceQuery(c.from(), &s.point)
				x.codes.Prepare(&s.point, &s.query)
				want := slices.Clone(s.scanCodes(depth))
				if s.listed = listed; !slices.Equal(s.scanCodes(depth), want) {
					t.Errorf("%s under %s: the %d candidates differ", c.name, metric, depth)
					break
				}
			}
			if listed.bounds.Load() == nil {
				t.Errorf("%s under %s: the rows never got bounds", c.name, metric)
			}
		}
	}
}
