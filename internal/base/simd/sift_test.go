package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSiftingMatchesTheModel(t *testing.T) {
	eachLevel(t, func(t *testing.T, rng *rand.Rand) {
		for n := 2; n < 100; n++ {
			values, rows := normals(rng, n, 1), make([]uint32, n)
			values[rng.IntN(n)] = float32(math.NaN())
			numbers := slices.Sorted(slices.Values(values))[1:]
			if least, most := Range(values); least != numbers[0] || most != numbers[n-2] {
				t.Fatalf("got %v to %v from %v", least, most, values)
			}
			bound := numbers[rng.IntN(n-1)]
			var wantValues []float32
			var wantRows []uint32
			for i, x := range values {
				if rows[i] = rng.Uint32(); x < bound {
					wantValues, wantRows = append(wantValues, x), append(wantRows, rows[i])
				}
			}
			count, kept := CountBelow(values, bound), KeepBelow(values, rows, bound, values, rows)
			if count != kept || !slices.Equal(values[:kept], wantValues) || !slices.Equal(rows[:kept], wantRows) {
				t.Fatalf("counted %d and kept %v in %v, want %v in %v", count, values[:kept], rows[:kept], wantValues, wantRows)
			}
		}
	})
}

func TestMinimaMatchTheModel(t *testing.T) {
	eachLevel(t, func(t *testing.T, rng *rand.Rand) {
		for n := 1; n < 300; n += 7 {
			values := normals(rng, n, 1)
			values[rng.IntN(n)] = float32(math.NaN())
			var got [MinimaLanes]float32
			Minima(values, &got)
			for lane := range got {
				want := float32(math.Inf(1))
				for i := lane; i < n; i += MinimaLanes {
					if !math.IsNaN(float64(values[i])) {
						want = min(want, values[i])
					}
				}
				if got[lane] != want {
					t.Fatalf("lane %d of %d values: got %v, want %v", lane, n, got[lane], want)
				}
			}
		}
	})
}

func TestSetBitsListsEachOnce(t *testing.T) {
	eachLevel(t, func(t *testing.T, rng *rand.Rand) {
		for n := range 90 {
			words, share := make([]uint64, n), []float64{0.01, 0.5, 1}[n%3]
			var got, want []uint32
			for bit := range uint32(64 * n) {
				if rng.Float64() < share {
					words[bit/64] |= 1 << (bit % 64)
					want = append(want, bit)
				}
			}
			room := BitsRoom + rng.IntN(600)
			rows := make([]uint32, room+16)
			for at := 0; at < n; {
				count, read := SetBits(words[at:], uint32(64*at), rows[:room])
				got, at = append(got, rows[:count]...), at+read
			}
			if slices.Sort(got); !slices.Equal(got, want) || slices.Max(rows[room:]) != 0 {
				t.Fatalf("%d words: got %v, want %v; past the room lies %v", n, got, want, rows[room:])
			}
		}
	})
}

func TestShiftAndRoundMatchTheModel(t *testing.T) {
	eachLevel(t, func(t *testing.T, rng *rand.Rand) {
		for n := range 70 {
			v, centre, out, codes := normals(rng, n, 1), make([]float64, n), make([]float32, n), make([]byte, n)
			for d := range centre {
				centre[d] = rng.NormFloat64()
			}
			Shift(v, 0.7, centre, 0.6, 1, out)
			sum, squares := Round(out, 63, 64, codes)
			for d, x := range v {
				want, code := max(-1, min(1, (float64(x)*0.7-centre[d])*0.6)), int32(codes[d])-64
				if !near(out[d], want, 1) || math.Abs(float64(code)-63*want) > 0.501 {
					t.Fatalf("length %d, place %d: got %v and code %d, want %v", n, d, out[d], code, want)
				}
				sum, squares = sum-code, squares-code*code
			}
			if sum != 0 || squares != 0 {
				t.Fatalf("length %d: the sums are off by %d and %d", n, sum, squares)
			}
		}
	})
}
