package ivf

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/trawl/trawl/index/internal/flat"
	"github.com/trawl/trawl/index/internal/quant"
	"github.com/trawl/trawl/internal/base/parallel"
	"github.com/trawl/trawl/internal/base/simd"
)

// indexed is lists with their vectors.
type indexed struct {
	*Lists
	vectors [][]float32
}

func (x indexed) codeOf(v []float32) Coded {
	var point quant.Point
	x.space.Place(v, &point)
	return x.Code(new(Prober), &point)
}

// drawer gives every other seed a wide dimension.
func drawer(rng *rand.Rand, dim int, seed uint64) func() []float32 {
	return func() []float32 {
		v := make([]float32, dim)
		for d := range v {
			v[d] = float32(rng.NormFloat64())
		}
		v[0] *= float32(1 + seed%2*30)
		return v
	}
}

func buildRandom(seed uint64) (x indexed, rng *rand.Rand, draw func() []float32) {
	rng = rand.New(rand.NewPCG(seed, 1))
	g := quant.Geometry{Dim: 5 + rng.IntN(20), Product: seed%3 == 0}
	draw = drawer(rng, g.Dim, seed)
	for range 1500 {
		x.vectors = append(x.vectors, draw())
	}
	all := slices.Concat(x.vectors...)
	x.Lists = Build(encode(quant.Train(g, all), x.vectors), all, 20, parallel.Pool{})
	return x, rng, draw
}

func encode(s *quant.Space, vectors [][]float32) *quant.Codes {
	return quant.Encode(s, len(vectors), func(row int) []float32 { return vectors[row] }, parallel.Pool{})
}

// The model of a rebuild codes every row anew, in the slot that the rebuild gave it.
func TestARebuildHoldsEachRowAsIfItWereCodedAnew(t *testing.T) {
	for seed := range uint64(6) {
		x, rng, draw := buildRandom(seed)
		for round := range 12 {
			var vectors [][]float32
			var added []Added
			newRow, emptied := slices.Repeat([]int32{-1}, len(x.vectors)), uint16(rng.IntN(x.count()))
			for was, v := range x.vectors {
				if rng.IntN(8) != 0 && (round != 5 || x.listOf[was] != emptied) {
					newRow[was], vectors = int32(len(vectors)), append(vectors, v)
				}
				if rng.IntN(8) == 0 && round != 5 {
					a := Added{Row: uint32(len(vectors)), Vector: draw()}
					if rng.IntN(2) == 0 {
						a.Coded = x.codeOf(a.Vector)
					}
					added, vectors = append(added, a), append(vectors, a.Vector)
				}
			}
			var w flat.Writer
			Rebuild(x.Lists, slices.Concat(x.vectors...), len(vectors), newRow, added, parallel.Pool{}).Write(&w)
			r, _ := flat.NewReader(w.Bytes(func() {}))
			next, err := Read(r, encode(x.space, vectors)) // which checks that each row is there once
			if err != nil || !next.CodesAlike(x.Lists) {
				t.Fatalf("seed %d, round %d: another model, or %v", seed, round, err)
			}
			x = indexed{next, vectors}
			want := make([]byte, len(x.blocks))
			for list := range x.count() {
				rows, slot := x.members(list)
				for i, row := range rows {
					c := x.codeOf(vectors[row])
					if int(c.List()) != list {
						t.Fatalf("seed %d, round %d: row %d is in list %d, not %d", seed, round, row, list, c.List())
					}
					x.put(c, want[(slot+i)/simd.BlockRows*x.blockSize():], i%simd.BlockRows)
				}
			}
			if !bytes.Equal(x.blocks, want) {
				t.Fatalf("seed %d, round %d: the blocks differ", seed, round)
			}
		}
	}
}

func TestCopiesOfBlocksKeepTheirOwnPoints(t *testing.T) {
	x, rng, draw := buildRandom(1)
	type version struct {
		Blocks
		points []Coded
	}
	versions := []version{{}}
	for range 400 {
		next := versions[len(versions)-1]
		if rng.IntN(60) == 0 { // go on from an earlier one, with all of its points or with some
			from, oneIn := versions[rng.IntN(len(versions))], 1+rng.IntN(2)
			var kept []int
			next.points = nil
			for i, c := range from.points {
				if rng.IntN(oneIn) == 0 {
					kept, next.points = append(kept, i), append(next.points, c)
				}
			}
			next.Blocks = from.Only(x.Lists, kept)
		}
		c := x.codeOf(draw())
		next.Blocks = next.Successor()
		next.Append(x.Lists, c)
		versions = append(versions, version{next.Blocks, append(slices.Clip(next.points), c)})
	}
	for n, v := range versions {
		want := make([]byte, flat.RoundUp(len(v.points), simd.BlockRows)/simd.BlockRows*x.blockSize())
		for i, c := range v.points {
			x.put(c, want[i/simd.BlockRows*x.blockSize():], i%simd.BlockRows)
		}
		if !bytes.Equal(slices.Concat(v.full, v.last), want) {
			t.Fatalf("copy %d, of %d points, has other blocks", n, len(v.points))
		}
	}
}
