package operators

import (
	"math"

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
		{Name: "features", Type: op.Features,
			Doc: "An expression for each of the model's features, by name, in place of the DAG's `features`."},
		{Name: "missing", Type: op.Number,
			Doc: "A value that stood for a missing one in training, such as 0 in XGBoost's sparse matrices."},
		asArg,
	},
	Compile: func(c op.Compiler) op.Run {
		n := &modelNode{model: c.Model("model"), missing: c.Operand("missing")}
		names := n.model.Features()
		for i, f := range c.Features("features", names) {
			input := modelInput{Feature: f, kept: -1}
			if f.Column != "" {
				input.kept = len(n.kept)
				n.kept = append(n.kept, f)
			}
			if i >= len(names) {
				continue
			}
			var err error
			if input.code, err = n.model.Coder(i, f.ValueType()); err != nil {
				c.Refuse(fault.Bad("feature %s is `%.80s`, of type %s, but %v", f.Name, f.Source(), f.Type(), err))
			}
			n.inputs = append(n.inputs, input)
		}
		n.as = compileAs(c, value.Float)
		return n.run
	},
}

type modelNode struct {
	model   table.Model
	inputs  []modelInput
	kept    []op.Feature // those that go on as columns
	missing *op.Operand
	as      *destination
}

type modelInput struct {
	op.Feature
	kept int                       // its place among the kept features, or -1
	code func(value.Value) float64 // nil unless it has labels
}

// predictionRows are predicted between two looks at the clock.
const predictionRows = 1024

var featuresKind = arena.NewKind[[]float64]()

func (n *modelNode) run(x *op.Context) (_ *batch.Batch, err error) {
	in := n.as.input(x)
	if n.kept != nil {
		if in, err = op.WithFeatures(x, in, n.kept); err != nil {
			return nil, err
		}
	}
	columns, part := featuresKind.Make(x.Temp, len(n.inputs)), featuresKind.Make(x.Temp, len(n.inputs))
	for i := range n.inputs {
		columns[i], err = n.inputs[i].numbers(x, in)
		if err != nil {
			return nil, err
		}
		if missing := x.Value(n.missing); !missing.IsNull() {
			markMissing(columns[i], float32(missing.Float()))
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

// numbers returns what the model takes for each candidate, in a new slice.
func (f *modelInput) numbers(x *op.Context, in *batch.Batch) (_ []float64, err error) {
	var values value.Column
	switch {
	case f.kept >= 0:
		values = in.Columns[f.kept].Values
	case f.code == nil && f.Type().IsNumber():
		return x.Numbers(f.Expr, op.Of(in))
	default:
		if values, err = f.Values(x, in); err != nil {
			return nil, err
		}
	}
	numbers := arena.Dirty[float64](x.Temp, in.Len())
	for i := range numbers {
		switch v := values.At(i); {
		case v.IsNull():
			numbers[i] = math.NaN()
		case f.code != nil:
			numbers[i] = f.code(v)
		case v.Bool():
			numbers[i] = 1
		default:
			numbers[i] = v.Float()
		}
	}
	return numbers, nil
}

// markMissing compares in 32 bits, as XGBoost does.
func markMissing(numbers []float64, missing float32) {
	for i, number := range numbers {
		if float32(number) == missing {
			numbers[i] = math.NaN()
		}
	}
}
