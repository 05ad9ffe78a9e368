package vector

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/trawl/trawl/index/internal/flat"
	"github.com/trawl/trawl/internal/base/parallel"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

// rebuild takes for each vector the row that it has in old, or -1. Every other new one comes as it was appended.
func rebuild(old *Index, vectors []float32, oldRow []int32) ([]byte, error) {
	r := old.Revise(0)
	for row, was := range oldRow {
		switch v := vectors[row*old.spec.Dim:][:old.spec.Dim]; {
		case was >= 0:
			r.Keep(uint32(was))
		case row%2 == 0:
			r.Add(v, new(Appended).Appender(1, nil).Add(old, 0, v, nil, nil))
		default:
			r.Add(v, nil)
		}
	}
	joined := func() ([]float32, error) {
		return flat.Cast[float32](flat.Join(4*len(vectors), r.Vectors(), func() {})), nil
	}
	pieces, err := r.Build(joined, parallel.Pool{})
	if err != nil {
		return nil, err
	}
	blob := bytes.Join(slices.Collect(pieces), nil)
	return append(flat.Make[byte](len(blob))[:0], blob...), nil
}

func mustRebuild(t *testing.T, old *Index, vectors []float32, oldRow []int32) *Index {
	t.Helper()
	blob, err := rebuild(old, vectors, oldRow)
	return mustOpen(t, old.spec, vectors, blob, err)
}

// churn removes one row in so many, and puts about as many new ones in other places.
func churn(t *testing.T, rng *rand.Rand, x *Index, oneIn int, from source) *Index {
	t.Helper()
	var vectors []float32
	var oldRow []int32
	for row := range x.rows {
		if rng.IntN(oneIn) != 0 {
			vectors, oldRow = append(vectors, x.vector(row)...), append(oldRow, int32(row))
		}
		if rng.IntN(oneIn) == 0 {
			vectors, oldRow = append(vectors, from()...), append(oldRow, -1)
		}
	}
	return mustRebuild(t, x, vectors, oldRow)
}

func keptTraining(old, x *Index) bool { return x.CodesAlike(old) && x.probing == old.probing }

func TestRebuildsTrainAgainOnlyIfTheRowsDrift(t *testing.T) {
	const rows, dim = 6000, 8
	rng := rand.New(rand.NewPCG(14, 1))
	from := gaussian(rng, dim)
	old := mustBuild(t, Spec{Metric: L2, Dim: dim, Kind: IVF, Lists: 40}, draw(from, rows))
	old.probing[0].least = 77.5 // which calibration never gives
	for name, c := range map[string]struct {
		from   source
		rounds int
		keeps  bool
	}{
		"alike, six times over":   {from, 24, true},
		"far away":                {altered(from, func(v []float32) { v[0] += 9 }), 1, false},
		"more scattered":          {altered(from, func(v []float32) { scale(v, 1.3) }), 8, false},
		"gathered in a few lists": {altered(from, func(v []float32) { scale(v, 0.01) }), 2, false},
	} {
		x := old
		for range c.rounds {
			x = churn(t, rng, x, 4, c.from)
		}
		if keptTraining(old, x) != c.keeps {
			t.Errorf("%s: the tuning went from %v to %v", name, old.probing, x.probing)
		}
	}
}

func TestTheRecallPromiseHoldsAfterManyRebuilds(t *testing.T) {
	for i, shape := range hardShapes {
		if testenv.Raced && i > 0 {
			break
		}
		for _, kind := range indexes {
			t.Run(shape.name+","+kind.String(), func(t *testing.T) {
				t.Parallel()
				rng := rand.New(rand.NewPCG(15, uint64(i)))
				rows, queries := shape.sources(rng, shape.dim)
				first := mustBuild(t, Spec{Metric: shape.metric, Dim: shape.dim, Kind: kind, EfConstruction: 32}, draw(rows, 4000))
				x := first
				for range 12 {
					x = churn(t, rng, x, 5, rows)
				}
				recall := meanRecall(t, x, draw(queries, 100), 20, Options{})
				if t.Logf("%.3f; kept its training: %v", recall, keptTraining(first, x)); recall < 0.95 {
					t.Fail()
				}
			})
		}
	}
}

// Too few rows change for the lists to be trained again, but they are the hits of many queries.
func TestTheRecallPromiseHoldsAsStraysGather(t *testing.T) {
	const rows, dim = 16000, 32
	for name, c := range map[string]struct {
		metric Metric
		length float64
		zeros  int // of ten rows
	}{
		"off every topic":              {Cosine, 1, 0},
		"longer":                       {Dot, 1.5, 0},
		"among rows that are mostly 0": {Dot, 1, 6},
	} {
		if testenv.Raced && c.metric == Dot {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rng := rand.New(rand.NewPCG(17, 1))
			anywhere := gaussian(rng, dim)
			usual := altered(clustered(rng, dim, 0.3), func(v []float32) {
				if rng.IntN(10) < c.zeros {
					clear(v)
				}
			})
			updated := altered(usual, func(v []float32) {
				if rng.IntN(25) == 0 {
					copy(v, anywhere())
					scale(v, c.length)
				}
			})
			x, queries := mustBuild(t, Spec{Metric: c.metric, Dim: dim, Kind: IVF}, draw(usual, rows)), draw(anywhere, 100)
			for round := range 6 {
				x = churn(t, rng, x, 6, updated)
				recall := meanRecall(t, x, queries, 20, Options{})
				if t.Logf("recall is %.3f after %d rebuilds", recall, round+1); recall < 0.95 {
					t.Fail()
				}
			}
		})
	}
}

func TestTheRecallPromiseHoldsAsAGraphWears(t *testing.T) {
	if testenv.Raced {
		t.Skip("too slow with the race detector")
	}
	t.Parallel()
	const dim = 32
	rng := rand.New(rand.NewPCG(18, 1))
	rows, queries := clustered(rng, dim, 0.3), draw(gaussian(rng, dim), 100)
	x := mustBuild(t, Spec{Metric: Cosine, Dim: dim, Kind: HNSW, EfConstruction: 32}, draw(rows, 12000))
	for round := range 12 {
		x = churn(t, rng, x, 4, rows)
		recall := meanRecall(t, x, queries, 20, Options{})
		if t.Logf("recall is %.3f after %d rebuilds", recall, round+1); recall < 0.95 {
			t.Fail()
		}
	}
}
