package operators

import (
	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
)

var filterOp = &op.Declaration{
	Name: "filter",
	Doc:  "Keeps the candidates that pass.",
	Args: withCriteria(),
	Compile: func(c op.Compiler) op.Run {
		return sifted(c, op.InputCandidates, "is not in the input", func(x *op.Context, cr *criteria) (*batch.Batch, error) {
			return cr.keep(x, x.In())
		})
	},
}
