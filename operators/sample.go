package operators

import (
	"math"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
)

var sampleOp = &op.Declaration{
	Name: "sample",
	Doc: "Shuffles by a hash of the seed and each id, so that one seed always gives one order. With `limit`, " +
		"it draws a sample.",
	Args: []op.Arg{
		{Name: "seed", Type: op.Text, Doc: "Text or a whole number. Without it, the request's `now`."},
		{Name: "weighted", Type: op.Flag, Default: false,
			Doc: "Draw in proportion to score. Scores not above 0 come last."},
	},
	Compile: func(c op.Compiler) op.Run {
		seed, weighted := c.Operand("seed"), c.Operand("weighted")
		return func(x *op.Context) (*batch.Batch, error) {
			in, text := x.In(), x.Value(seed).Str()
			if x.Value(seed).IsNull() {
				text = strconv.FormatInt(x.Now, 10)
			}
			salt, keys := xxhash.Sum64String(text), arena.Dirty[float64](x.Temp, in.Len())
			for i, h := range in.IDs {
				keys[i] = draw(salt, x.IDs.ID(h))
				if x.Value(weighted).Bool() {
					keys[i] = weightedKey(keys[i], in.Scores[i])
				}
			}
			return in.Pick(x.Arena, x.Rank(in.IDs, keys, x.Need), in.Scores), nil
		}
	},
}

// draw returns a number spread evenly between 0 and 1, both left out.
func draw(salt uint64, id string) float64 {
	var digest xxhash.Digest
	digest.ResetWithSeed(salt)
	_, _ = digest.WriteString(id) // cannot fail
	return (float64(digest.Sum64()>>12) + 0.5) / (1 << 52)
}

// weightedKey adds Gumbel noise to the log of the weight. Sorting by that draws
// without replacement in proportion to the weights.
func weightedKey(uniform, weight float64) float64 {
	const belowAnyWeight = -1000
	if weight <= 0 {
		return belowAnyWeight + uniform
	}
	return math.Log(weight) - math.Log(-math.Log(uniform))
}
