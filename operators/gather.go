package operators

import "github.com/trawl/trawl/internal/op"

var gatherOp = &op.Declaration{
	Name:    "gather",
	Doc:     "Sorts, like `sort`. It marks where the partial results of shards are brought together.",
	Compile: func(op.Compiler) op.Run { return sortInput },
}
