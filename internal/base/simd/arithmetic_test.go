package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestCalculateGivesTheBitsOfPlainArithmetic(t *testing.T) {
	eachLevel(t, func(t *testing.T, rng *rand.Rand) {
		for round := range 1000 {
			x := append(oddScores(rng), rng.NormFloat64())
			y, n := slices.Clone(x), len(x)
			rng.Shuffle(n, func(i, j int) { y[i], y[j] = y[j], y[i] })
			out := make([]float64, n)
			switch round / 4 % 5 {
			case 0:
				x = x[:1]
			case 1:
				y = y[:1]
			case 2:
				out = x
			case 3:
				out = y
			}
			want := make([]float64, n)
			for i := range want {
				a, b := x[i%len(x)], y[i%len(y)]
				switch want[i] = []float64{a + b, a - b, a * b, a / b}[round%4]; {
				case math.IsInf(want[i], 0):
					want[i] = math.NaN()
				case want[i] == 0:
					want[i] = 0
				}
			}
			Calculate(Operation(round%4), out, x, y)
			for i, got := range out {
				if math.Float64bits(got) != math.Float64bits(want[i]) && (!math.IsNaN(got) || !math.IsNaN(want[i])) {
					t.Fatalf("round %d: result %d of %d is %v, want %v", round, i, n, got, want[i])
				}
			}
		}
	})
}
