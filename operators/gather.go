package operators

import "github.com/trawl/trawl/dag/op"

var gatherOp = &op.Declaration{
	Name: "gather",
	Doc: "Sorts, like `sort`. In a cluster, the unbranched chain from a `search` or `ann` down to it runs whole on " +
		"each shard, limits included, and it brings their results together.",
	Gathers: true,
	Compile: func(op.Compiler) op.Run { return sortInput },
}
