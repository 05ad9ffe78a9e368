package operators

import (
	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
)

var filterOp = &op.Declaration{
	Name: "filter",
	Doc:  "Keeps the candidates that pass.",
	Args: withFilterArgs(),
	Compile: func(c op.Compiler) op.Run {
		return filtered(c, op.InputCandidates, "is not in the input",
			func(x *op.Context, spec *filterSpec) (*batch.Batch, error) {
				return spec.keep(x, x.In())
			})
	},
}
