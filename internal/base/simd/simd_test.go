package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// eachLevel runs a test on every set of kernels that this CPU has.
func eachLevel(t *testing.T, test func(t *testing.T, rng *rand.Rand)) {
	best := detect()
	defer func() { active = best }()
	for l := portable; l <= avx512VNNI; l++ {
		t.Run(l.String(), func(t *testing.T) {
			if l > best || l == neon && best != neon {
				t.Skip("this CPU lacks the instructions")
			}
			active = l
			test(t, rand.New(rand.NewPCG(1, 2)))
		})
	}
}

func normals(rng *rand.Rand, n int, scale float64) []float32 {
	v := make([]float32, n)
	for i := range v {
		v[i] = float32(rng.NormFloat64() * scale)
	}
	return v
}

func near(got float32, want, size float64) bool { return math.Abs(float64(got)-want) <= 1e-5*size }

func TestFloatKernelsGiveTheReferenceBits(t *testing.T) {
	eachLevel(t, func(t *testing.T, rng *rand.Rand) {
		for n := range 140 {
			for _, scale := range []float64{1, 1e37, 1e-42} {
				// What follows the vectors must not be read into the sums.
				a, b := normals(rng, n+lanes, scale)[:n], normals(rng, n+lanes, scale/77)[:n]
				ab, bb := DotNorm(a, b)
				got := []float64{Dot(a, b), ab, bb, SquaredDistance(a, b)}
				want := []float64{dotGo(a, b), dotGo(b, a), dotGo(b, b), squaredDistanceGo(b, a)}
				if !slices.EqualFunc(got, want, func(x, y float64) bool { return math.Float64bits(x) == math.Float64bits(y) }) {
					t.Fatalf("length %d, scale %g: got %v, want %v", n, scale, got, want)
				}
			}
		}
	})
}

// The bits are recorded, so that they are also the same on every architecture.
func TestFloatKernelsGiveTheRecordedBits(t *testing.T) {
	eachLevel(t, func(t *testing.T, rng *rand.Rand) {
		var digest uint64
		for n := range 140 {
			a, b := make([]float32, n), make([]float32, n)
			for i := range a {
				a[i], b[i] = float32(int32(rng.Uint32())), float32(int32(rng.Uint32()))/(1<<20)
			}
			ab, bb := DotNorm(a, b)
			for _, x := range []float64{Dot(a, b), ab, bb, SquaredDistance(a, b)} {
				digest = 31*digest + math.Float64bits(x)
			}
		}
		if want := uint64(0x3c817d3d46ce46c); digest != want {
			t.Errorf("the digest is %#x, want %#x", digest, want)
		}
	})
}

// Compilers for arm64 fuse a multiplication with an addition unless told not to, which would change the last bit.
func TestSquaredDistanceRoundsEachSquare(t *testing.T) {
	eachLevel(t, func(t *testing.T, rng *rand.Rand) {
		fusedDiffers := false
		for range 100 {
			a, b := make([]float32, lanes+1), make([]float32, lanes+1)
			a[0], a[lanes], b[lanes] = rng.Float32(), rng.Float32(), rng.Float32()/1e4
			first, d := float64(a[0])*float64(a[0]), float64(a[lanes])-float64(b[lanes])
			want := first + math.FMA(d, d, 0)
			if got := SquaredDistance(a, b); got != want {
				t.Fatalf("got %x, want %x", got, want)
			}
			fusedDiffers = fusedDiffers || math.FMA(d, d, first) != want
		}
		if !fusedDiffers {
			t.Fatal("no case tells fused from unfused")
		}
	})
}

// randomWide returns a term and a plain model of it.
func randomWide(rng *rand.Rand) (WideTerm, func(x []float32) float64) {
	point, product := normals(rng, rng.IntN(Wide+1), 1), rng.IntN(2) == 0
	if product {
		return MinusDotWith(point), func(x []float32) float64 { return -dotGo(point, x) }
	}
	return SquaredDistanceTo(point), func(x []float32) float64 { return squaredDistanceGo(point, x) }
}

func TestCodeAndTileDistancesMatchTheModel(t *testing.T) {
	eachLevel(t, func(t *testing.T, rng *rand.Rand) {
		for round := range 200 {
			const count = 9
			stride := Line * (1 + rng.IntN(5))
			wide, wideModel := randomWide(rng)
			q := &CodeQuery{make([]int8, stride), rng.Int32N(999), rng.Float32() / 1e3, rng.Float32(), wide}
			records, want := make([]byte, count*stride), make([]float64, count)
			code := func() int { return rng.IntN(255) - 127 }
			if round%4 == 0 { // the extreme, where 16-bit sums would saturate
				code = func() int { return 127 }
			}
			for d := range stride - TrailerSize {
				q.Codes[d] = int8(code())
			}
			for row := range want {
				record, dot := records[row*stride:][:stride], -int(q.Offset)
				for d := range stride - TrailerSize {
					record[d] = byte(code() & 127)
					dot += int(record[d]) * int(q.Codes[d])
				}
				tr := TrailerOf(record)
				*tr = Trailer{-1, rng.Float32() / 1e3, rng.Float32(), [Wide]float32(normals(rng, Wide, 1))}
				want[row] = float64(q.Bias+tr.Bias) + float64(q.Scale*tr.Scale)*float64(dot) + wideModel(tr.Wide[:])
			}
			rows := make([]uint32, round%67)
			for i := range rows {
				rows[i] = rng.Uint32N(count)
			}
			out := make([]float32, len(rows)+4)
			CodeDistances(q, records, rows, out)
			for i, row := range rows {
				if !near(out[i], want[row], 2) {
					t.Fatalf("round %d, place %d: got %v, want %v", round, i, out[i], want[row])
				}
			}
			if spare := out[len(rows):]; [4]float32(spare) != [4]float32{} {
				t.Fatalf("round %d wrote past its rows: %v", round, spare)
			}

			groups := (stride - TrailerSize) / GroupDims
			size := TileSize(groups, wide.count)
			tiles, out := make([]byte, len(rows)/BlockRows*size), make([]float32, len(rows))
			rows = rows[:len(rows)/BlockRows*BlockRows]
			for i, row := range rows {
				SetTileRow(tiles[i/BlockRows*size:], groups, wide.count, i%BlockRows, records[int(row)*stride:][:stride])
			}
			TileDistances(q, groups, tiles, out)
			for i, row := range rows {
				if !near(out[i], want[row], 2) {
					t.Fatalf("round %d, place %d of the tiles: got %v, want %v", round, i, out[i], want[row])
				}
			}
		}
	})
}

func TestFillTablesMatchesTheModel(t *testing.T) {
	eachLevel(t, func(t *testing.T, rng *rand.Rand) {
		for range 50 {
			subspaces, span := 1+rng.IntN(9), 1+rng.IntN(5)
			query, words := normals(rng, subspaces*span, 1), normals(rng, subspaces*span*Words, 1)
			tables := make([]byte, subspaces*Words)
			FillTables(query, words, span, 40, tables)
			for i, got := range tables {
				want := float64(TableZero)
				for d := range span {
					d += i / Words * span
					want += 40 * float64(query[d]*words[d*Words+i%Words])
				}
				if want = max(0, min(255, want)); math.Abs(float64(got)-want) > 0.501 {
					t.Fatalf("entry %d: got %d, want %v", i, got, want)
				}
			}
		}
	})
}

// randomBlock fills a block and returns its rows' distances from q, by the model.
func randomBlock(rng *rand.Rand, q *BlockQuery, wideModel func([]float32) float64, block []byte) (want [BlockRows]float64) {
	subspaces := q.subspaces()
	for row := range want {
		sum, values := 0, normals(rng, FirstWideColumn+q.Wide.count, 1)
		for s := range subspaces {
			code := rng.IntN(Words)
			SetCode(block, s, row, byte(code))
			sum += int(q.Tables[s*Words+code]) - TableZero
		}
		for column, x := range values {
			Column(block, subspaces, column)[row] = x
		}
		want[row] = float64(q.Scale*values[ScaleColumn])*float64(sum) + float64(values[BiasColumn]) +
			wideModel(values[FirstWideColumn:])
	}
	return want
}

func TestScanBlocksMatchesTheModel(t *testing.T) {
	eachLevel(t, func(t *testing.T, rng *rand.Rand) {
		for round := range 60 {
			const count = 3
			wide, wideModel := randomWide(rng)
			subspaces, least := 4+4*rng.IntN(12), 0
			if round%10 == 0 { // the largest sums
				subspaces, least = MaxSubspaces, 254
			}
			q := &BlockQuery{make([]byte, subspaces*Words), rng.Float32() / 1e3, wide}
			for i := range q.Tables {
				q.Tables[i] = byte(least + rng.IntN(256-least))
			}
			blocks := make([]byte, count*q.stride())
			var want [count][BlockRows]float64
			for b := range want {
				want[b] = randomBlock(rng, q, wideModel, blocks[b*q.stride():])
			}
			visits := make([]Visit, 1+rng.IntN(6))
			for i := range visits {
				visits[i] = Visit{rng.Uint32N(count), rng.Float32(), math.MaxUint32 >> rng.IntN(BlockRows)}
			}
			steps, bound := 1+rng.IntN(len(visits)), []float32{0.5, 1e9}[round/10%2]
			distances, slots := make([]float32, steps*BlockRows), make([]uint32, steps*BlockRows)
			slots = slots[:ScanBlocks(q, blocks, visits, steps, bound, distances, slots)]
			for i := range steps * BlockRows {
				visit, row := visits[i/BlockRows], i%BlockRows
				model := want[visit.Block][row] + float64(visit.Base)
				if model >= float64(bound) || visit.Occupied>>row&1 == 0 {
					continue
				}
				if len(slots) == 0 || slots[0] != visit.Block*BlockRows+uint32(row) || !near(distances[0], model, 5+math.Abs(model)) {
					t.Fatalf("round %d, place %d: got %v in %v, want %v first", round, i, distances, slots, model)
				}
				distances, slots = distances[1:], slots[1:]
			}
			if len(slots) > 0 {
				t.Fatalf("round %d gave too many slots: %v", round, slots)
			}
		}
	})
}
