package dag

import (
	"math"
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/query"
)

// carry readies a node's output to go to another cluster, with its channels and the
// columns that anything reads.
func (r *run) carry(x *op.Context, n *node) (query.Carried, error) {
	var channels query.Output
	err := r.collectChannels(x, r.Outputs[n.index], &channels)
	list := r.plan.pack(x, n, r.plan.wanted)
	return query.Carried{Node: n.name, IDs: list.IDs, Scores: list.Scores, Columns: list.Columns, Channels: channels.Channels}, err
}

// land gives a node the output that it had in another cluster: a union of the candidates
// with their columns, and of each channel with those that it found.
func (r *run) land(x *op.Context, n *node, list *query.Carried) error {
	all := batch.New(x.Arena, arena.Dirty[ids.Handle](x.Arena, len(list.Scores)), list.Scores)
	if list.Node != n.name || !x.IDs.Unpack(list.IDs, all.IDs) {
		return errShipment
	}
	for _, column := range list.Columns {
		all.AddColumn(x.Arena, column.Name, column.Values)
	}
	parts := append(batch.Batches.Make(x.Arena, 1+len(list.Channels))[:0], all)
	for _, channel := range list.Channels {
		recall := r.plan.named[channel.Name]
		if recall == nil {
			return errShipment
		}
		rows := arena.Dirty[int32](x.Temp, all.Len())[:0]
		for row, score := range channel.Scores {
			if !math.IsNaN(score) {
				rows = append(rows, int32(row))
			}
		}
		found := batch.New(x.Arena, batch.Gather(x.Arena, all.IDs, rows), batch.Gather(x.Arena, channel.Scores, rows))
		found.SetChannel(recall.index)
		parts = append(parts, found)
	}
	out, _ := batch.Unite(x.Arena, x.Temp, n.index, parts)
	if !slices.Equal(out.IDs, all.IDs) {
		return errShipment
	}
	out.Scores, r.Outputs[n.index] = all.Scores, out
	return nil
}

// landAll gives some nodes their outputs, which may come in any order.
func (r *run) landAll(x *op.Context, nodes []int, lists []query.Carried) error {
	for _, i := range nodes {
		n := r.plan.nodes[i]
		at := slices.IndexFunc(lists, func(list query.Carried) bool { return list.Node == n.name })
		if at < 0 {
			return errShipment
		}
		if err := r.land(x, n, &lists[at]); err != nil {
			return err
		}
	}
	return nil
}
