package operators

import (
	"math"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/table"
)

var diversifyOp = &op.Declaration{
	Name: "diversify",
	Doc: "Reorders greedily: each position takes the candidate with the highest λ × score + (1 − λ) × novelty, the " +
		"earlier on a tie. A candidate with no vector has a cosine of 0 with every other.",
	Args: []op.Arg{
		tableArg("The candidates' vectors.", table.Dense),
		{Name: "method", Type: op.Choice, Choices: []string{"mmr", "dpp"}, Default: "mmr",
			Doc: "Under `mmr`, novelty is minus the greatest cosine to those taken. Under `dpp` it is the gain in " +
				"the log-determinant of their cosines (Chen, Zhang and Zhou, 2018), and at least ln 1e-5, so that " +
				"scores decide once those taken span the space."},
		{Name: "lambda", Type: op.Number, Default: 0.5, Doc: "λ, from 0 (novelty alone) to 1 (score alone)."},
	},
	Compile: func(c op.Compiler) op.Run {
		t := c.Table("table")
		method := c.Operand("method")
		lambda := c.Operand("lambda")
		c.Refuse(checkLambda(lambda.Constant.Float()))
		return func(x *op.Context) (*batch.Batch, error) {
			in, err := reorderInput(x)
			if err != nil {
				return nil, err
			}
			lambda := x.Value(lambda).Float()
			if err := checkLambda(lambda); err != nil {
				return nil, err
			}
			vectors, err := x.View.Vectors(t.Index).Fetch(&x.Call, in.IDs)
			if err != nil {
				return nil, err
			}
			d := newDiversity(x, vectors, x.Value(method).Str() == "dpp")
			rows, err := d.order(x, in.Scores, lambda)
			return in.Pick(x.Arena, rows, in.Scores), err
		}
	},
}

func checkLambda(lambda float64) error {
	if lambda < 0 || lambda > 1 {
		return fault.Bad("lambda is %v, but needs a number from 0 to 1", lambda)
	}
	return nil
}

// leastResidual is where a vector counts as lying in the span of those taken. Below
// it, what is left is the rounding of float32.
const leastResidual = 1e-5

// diversity keeps each candidate's novelty beside those taken so far.
type diversity struct {
	vectors [][]float32
	scales  []float64 // one over each vector's length; 0 if it has none
	novelty []float64
	cosines []float64 // to the one last taken
	taken   int

	// Under dpp, the Cholesky factor of the cosines grows by a row with each pick.
	// A residual is a vector's squared distance from the span of those taken.
	residuals []float64
	factor    [][]float64
}

func newDiversity(x *op.Context, vectors [][]float32, dpp bool) diversity {
	n := len(vectors)
	d := diversity{
		vectors: vectors, scales: arena.Make[float64](x.Temp, n),
		novelty: arena.Make[float64](x.Temp, n), cosines: arena.Make[float64](x.Temp, n),
	}
	for i, vector := range vectors {
		if square := simd.Dot(vector, vector); square > 0 {
			d.scales[i] = 1 / math.Sqrt(square)
		}
	}
	if dpp {
		d.residuals, d.factor = batch.Repeat(x.Temp, 1.0, n), featuresKind.Make(x.Temp, min(n, x.Need))[:0]
	}
	return d
}

func (d *diversity) order(x *op.Context, scores []float64, lambda float64) ([]int32, error) {
	rows := batch.Sequence(x.Temp, len(scores))
	need := min(x.Need, len(rows))
	for position := range need {
		chosen, best := position, math.Inf(-1)
		for i, row := range rows[position:] {
			if worth := float64(lambda*scores[row]) + float64((1-lambda)*d.novelty[row]); worth > best {
				chosen, best = position+i, worth
			}
		}
		row := rows[chosen]
		copy(rows[position+1:], rows[position:chosen])
		rows[position] = row
		if err := x.Work(len(rows) * (1 + len(d.factor))); err != nil {
			return nil, err
		}
		d.take(x.Temp, row, rows[position+1:])
	}
	return rows[:need], nil
}

func (d *diversity) take(temp *arena.Arena, taken int32, remaining []int32) {
	for _, row := range remaining {
		d.cosines[row] = d.scales[taken] * d.scales[row]
		if d.cosines[row] != 0 {
			d.cosines[row] *= simd.Dot(d.vectors[taken], d.vectors[row])
		}
	}
	d.taken++
	if d.residuals != nil {
		d.extendFactor(temp, taken, remaining)
		return
	}
	for _, row := range remaining {
		if d.taken == 1 || -d.cosines[row] < d.novelty[row] {
			d.novelty[row] = -d.cosines[row]
		}
	}
}

func (d *diversity) extendFactor(temp *arena.Arena, taken int32, remaining []int32) {
	if d.scales[taken] == 0 || d.residuals[taken] <= leastResidual {
		return
	}
	next := arena.Clone(temp, d.cosines)
	for _, earlier := range d.factor {
		along := earlier[taken]
		for row, f := range earlier {
			next[row] -= float64(along * f)
		}
	}
	length := math.Sqrt(d.residuals[taken])
	for _, row := range remaining {
		next[row] /= length
		d.residuals[row] -= float64(next[row] * next[row])
		d.novelty[row] = math.Log(max(d.residuals[row], leastResidual))
	}
	d.factor = append(d.factor, next)
}
