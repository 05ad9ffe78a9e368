package operators

import (
	"math"
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
)

var normalizeOp = &op.Declaration{
	Name: "normalize",
	Doc:  "Puts the scores on a common scale, keeping the order.",
	Args: []op.Arg{{
		Name: "method", Type: op.Choice, Choices: []string{"minmax", "zscore", "rank"}, Default: "minmax",
		Doc: "`minmax` spreads them from 0 to 1 (all equal: 1). " +
			"`zscore` counts population deviations from the mean (all equal: 0). `rank` gives 1/position.",
	}},
	Compile: func(c op.Compiler) op.Run {
		method := c.Operand("method")
		return func(x *op.Context) (*batch.Batch, error) {
			in := x.In()
			if in.Len() == 0 {
				return in, nil
			}
			out := in.Slice(x.Arena, 0, min(in.Len(), x.Need))
			out.Scores = arena.Dirty[float64](x.Arena, out.Len())
			switch x.Value(method).Str() {
			case "rank":
				for i := range out.Scores {
					out.Scores[i] = 1 / float64(i+1)
				}
			case "minmax":
				minMax(out.Scores, in.Scores)
			default:
				zScore(out.Scores, in.Scores)
			}
			return out, nil
		}
	},
}

// span returns the lowest and highest score times a power of two, and that power.
// It brings them near 1, which rounds nothing and keeps sums and squares finite.
func span(scores []float64) (low, high, scale float64) {
	low, high = slices.Min(scores), slices.Max(scores)
	_, exponent := math.Frexp(max(-low, high))
	scale = math.Ldexp(1, min(-exponent, 1000))
	return low * scale, high * scale, scale
}

func minMax(out, scores []float64) {
	low, high, scale := span(scores)
	for i := range out {
		out[i] = 1
		if high > low {
			out[i] = (scores[i]*scale - low) / (high - low)
		}
	}
}

func zScore(out, scores []float64) {
	low, high, scale := span(scores)
	if low == high {
		clear(out)
		return
	}
	mean, squares := 0.0, 0.0
	for _, score := range scores {
		mean += score * scale
	}
	mean /= float64(len(scores))
	for _, score := range scores {
		distance := score*scale - mean
		squares += float64(distance * distance)
	}
	deviation := math.Sqrt(squares / float64(len(scores)))
	for i := range out {
		out[i] = (scores[i]*scale - mean) / deviation
	}
}
