package operators

import (
	"maps"
	"math"
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

var modelOp = &op.Declaration{
	Name: "model",
	Doc:  "Scores each candidate as a LightGBM or XGBoost model's own `predict` would, and sorts.",
	Args: []op.Arg{
		{Name: "model", Type: op.ModelName, Required: true, Doc: "A name under `models` in `trawl.yaml`."},
		{Name: "features", Type: op.NumberExpressions, Required: true,
			Doc: "An expression for each of the model's features, by name. A category is its integer code, " +
				"true is 1, and null is a missing value."},
		asArg,
	},
	Compile: func(c op.Compiler) op.Run {
		n := &modelNode{model: c.Model("model")}
		given, names := c.Expressions("features", op.InputCandidates), n.model.Features()
		for _, name := range slices.Sorted(maps.Keys(given)) {
			if !slices.Contains(names, name) {
				c.Refuse(fault.Unknown("feature", name, names))
			}
		}
		for _, name := range names {
			if given[name] == nil {
				c.Refuse(fault.Bad(`features lacks the model's feature %q; give "nil" if it is always missing`, name))
			}
			n.features = append(n.features, given[name])
		}
		n.as = compileAs(c, value.Float)
		return n.run
	},
}

type modelNode struct {
	model    table.Model
	features []*op.Expr
	as       *destination
}

// predictionRows are predicted between two looks at the clock.
const predictionRows = 1024

var featuresKind = arena.NewKind[[]float64]()

func (n *modelNode) run(x *op.Context) (_ *batch.Batch, err error) {
	in := n.as.input(x)
	columns, part := featuresKind.Make(x.Temp, len(n.features)), featuresKind.Make(x.Temp, len(n.features))
	for i, feature := range n.features {
		columns[i], err = featureValues(x, feature, in)
		if err != nil {
			return nil, err
		}
	}
	predictions := arena.Dirty[float64](x.Arena, in.Len())
	for from := 0; from < in.Len(); from += predictionRows {
		if err := x.Spend(0); err != nil {
			return nil, err
		}
		to := min(from+predictionRows, in.Len())
		for i := range columns {
			part[i] = columns[i][from:to]
		}
		n.model.Predict(part, predictions[from:to])
	}
	return n.as.deliver(x, in, predictions), nil
}

func featureValues(x *op.Context, feature *op.Expr, in *batch.Batch) ([]float64, error) {
	if feature.Type() != value.Bool {
		return x.Numbers(feature, op.Of(in))
	}
	flags, err := x.Eval(feature, op.Of(in))
	numbers := arena.Make[float64](x.Temp, flags.Len)
	for i := range numbers {
		if flags.IsNull(i) {
			numbers[i] = math.NaN()
		} else if flags.Bools[i] {
			numbers[i] = 1
		}
	}
	return numbers, err
}
