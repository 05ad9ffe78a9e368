package op

import (
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
)

// LoseShard implements table.Partial.
func (x *Context) LoseShard(shard int) {
	if !slices.Contains(x.LostShards, shard) {
		x.LostShards = append(x.LostShards, shard)
	}
}

// Reached tells which keys lie on shards that have answered the node. The others look as if they had no row.
func (x *Context) Reached(keys []ids.Handle) []bool {
	reached := arena.Dirty[bool](x.Arena, len(keys))
	for i, key := range keys {
		reached[i] = !slices.Contains(x.LostShards, ids.Part(x.IDs.ID(key), x.Shards.Count()))
	}
	return reached
}

// KeepReached drops each candidate whose key is not Reached.
func (x *Context) KeepReached(b *batch.Batch, keys []ids.Handle) *batch.Batch {
	if x.LostShards == nil || b.Len() == 0 {
		return b
	}
	return b.Pick(x.Arena, batch.Where(x.Temp, x.Reached(keys), len(keys)), b.Scores)
}

// failUnreached makes a condition false where it read a row that a lost shard may hold.
func (e *Expr) failUnreached(x *Context, s Subject, holds []bool) []bool {
	if !slices.ContainsFunc(e.fetches, func(f fetch) bool { return x.Shards.Remote(f.table) }) {
		return holds
	}
	checked := x.Reached(s.Handles(x))
	for i := range checked {
		checked[i] = checked[i] && holds[i]
	}
	return checked
}

// MarkIncomplete notes that a node's output may lack candidates, for want of a shard.
func (r *Request) MarkIncomplete(node int) {
	r.Incomplete[node] = true
	r.AnyIncomplete.Store(true)
}
