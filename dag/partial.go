package dag

import (
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/internal/plan"
	"github.com/trawl/trawl/dag/op"
)

// In a partial request, what cannot be checked does not pass. A node is incomplete if a shard did not answer it,
// or if a node that it depends on is. Nothing can be checked against such a node: it may lack any id.

func (r *run) anyIncomplete(nodes []int) bool {
	return slices.ContainsFunc(nodes, func(node int) bool { return r.Incomplete[node] })
}

// settlePartial marks a node that has run if it is incomplete, and drops the candidates whose rows it could not read.
func (r *run) settlePartial(x *op.Context, n *plan.Node, out *batch.Batch) *batch.Batch {
	if x.LostShards != nil || r.anyIncomplete(n.After) {
		r.MarkIncomplete(n.Index)
	}
	if n.KeepsAll || n.Operator.Recall { // the latter reads by other keys than its candidates', but for its where
		return out
	}
	return x.KeepReached(out, out.IDs)
}
