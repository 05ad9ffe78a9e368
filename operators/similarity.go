package operators

import (
	"math"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/index/vector"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

var similarityOp = &op.Declaration{
	Name: "similarity",
	Doc: "Scores each candidate by its vector's similarity to a query, formed as `ann` forms it under `mean`, and " +
		"sorts. A candidate with no vector has a null similarity. With no query, scores and order stay.",
	Args: []op.Arg{
		tableArg("The candidates' vectors.", table.Dense), vectorArg,
		{Name: "to", Type: op.NodeName, Doc: "The node whose candidates are the triggers."},
		fromArg, weightedArg, asArg,
	},
	Compile: func(c op.Compiler) op.Run {
		n := &similarityNode{vectorQuery: compileVectorQuery(c, "to"), to: c.Nodes("to"), as: compileAs(c, value.Float)}
		var err error
		n.metric, err = vector.ParseMetric(string(n.table.Schema.Metric))
		c.Refuse(err)
		return n.run
	},
}

type similarityNode struct {
	*vectorQuery
	to     []int
	as     *destination
	metric vector.Metric
}

func (n *similarityNode) run(x *op.Context) (_ *batch.Batch, err error) {
	var query []float32
	if n.vector != nil {
		query, err = n.given(x)
	} else {
		query, err = n.mean(x, x.Outputs[n.to[0]])
	}
	in := n.as.input(x)
	if err != nil || query == nil && n.as == nil {
		return in, err
	}
	scores := batch.Repeat(x.Arena, math.NaN(), in.Len())
	if query != nil {
		vectors, err := x.View.Vectors(n.table.Index).Fetch(&x.Call, in.IDs)
		if err != nil {
			return nil, err
		}
		scorer := vector.NewScorer(n.metric, query)
		for i, v := range vectors {
			if v != nil {
				scores[i] = scorer.Score(v)
			}
		}
	}
	return n.as.deliver(x, in, scores), nil
}
