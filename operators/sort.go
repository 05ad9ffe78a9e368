package operators

import (
	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
)

var sortOp = &op.Declaration{
	Name:    "sort",
	Doc:     "Sorts by score, highest first, then by id.",
	Compile: func(op.Compiler) op.Run { return sortInput },
}

func sortInput(x *op.Context) (*batch.Batch, error) {
	in := x.In()
	if batch.Sorted(x.IDs, in.IDs, in.Scores) {
		return in, nil
	}
	return in.Pick(x.Arena, x.Rank(in.IDs, in.Scores, x.Need), in.Scores), nil
}
