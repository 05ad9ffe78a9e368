package dag

import (
	"math"
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/internal/plan"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/query"
)

// projection is what travels with a node's ids and scores.
type projection struct {
	columns  []string // those of them that the node has
	channels bool
	toPeer   bool // which has another release, and so other numbers for ids
}

// encodeOutput readies a node's output to go to another server.
func encodeOutput(x *op.Context, n *plan.Node, with projection) (out remote.NodeOutput, err error) {
	b := x.Outputs[n.Index]
	out = remote.NodeOutput{Node: n.Name, Scores: b.Scores, Incomplete: x.Incomplete[n.Index]}
	if with.toPeer {
		out.IDs = x.IDs.Pack(x.Arena, b.IDs)
	} else {
		out.IDs = x.IDs.PackNumbered(x.Arena, b.IDs)
	}
	for _, name := range with.columns {
		if t, has := n.ColumnType(name); has {
			out.Columns = append(out.Columns, query.Field{Name: name, Values: x.Column(b, name, t)})
		}
	}
	if with.channels {
		out.Channels, err = channelsOf(x, b)
	}
	return out, err
}

// decodeOutput gives a node the output that it had on another server.
func decodeOutput(x *op.Context, p *plan.Plan, n *plan.Node, out *remote.NodeOutput) error {
	all := batch.New(x.Arena, arena.Dirty[ids.Handle](x.Arena, len(out.Scores)), out.Scores)
	if out.Node != n.Name || !x.IDs.Unpack(x.Temp, out.IDs, all.IDs) {
		return remote.ErrPlanMismatch
	}
	if out.Incomplete {
		x.MarkIncomplete(n.Index)
	}
	for _, column := range out.Columns {
		all.AddColumn(x.Arena, column.Name, column.Values)
	}
	if len(out.Channels) == 0 {
		x.Outputs[n.Index] = all
		return nil
	}
	// Channels are read from a batch's lineage, so make it a union with what each one found.
	parts := append(batch.Batches.Make(x.Arena, 1+len(out.Channels))[:0], all)
	for _, channel := range out.Channels {
		recall := p.Named[channel.Name]
		if recall == nil {
			return remote.ErrPlanMismatch
		}
		parts = append(parts, foundBy(x, recall, all.IDs, channel.Scores))
	}
	united, _ := batch.Unite(x.Arena, x.Temp, n.Index, parts)
	if !slices.Equal(united.IDs, all.IDs) {
		return remote.ErrPlanMismatch
	}
	united.Scores = all.Scores
	x.Outputs[n.Index] = united
	return nil
}

// foundBy returns the candidates to which a recall node gave a score.
func foundBy(x *op.Context, recall *plan.Node, handles []ids.Handle, scores []float64) *batch.Batch {
	rows := arena.Dirty[int32](x.Temp, len(handles))[:0]
	for row, score := range scores {
		if !math.IsNaN(score) {
			rows = append(rows, int32(row))
		}
	}
	found := batch.New(x.Arena, batch.Gather(x.Arena, handles, rows), batch.Gather(x.Arena, scores, rows))
	found.SetChannel(recall.Index)
	return found
}

// newFragment starts the request for a fragment, with the outputs of the nodes that it reads.
func newFragment(x *op.Context, p *plan.Plan, reads []int, with projection) (*remote.FragmentRequest, error) {
	fragment := remote.Requests.New(x.Arena)
	*fragment = remote.FragmentRequest{
		Plan: p.Received, Now: x.Now, Spent: x.Spent.Load(), Traced: x.Traced,
		Inputs: remote.Outputs.Make(x.Arena, len(reads))[:0],
	}
	for _, i := range reads {
		input, err := encodeOutput(x, p.Nodes[i], with)
		if err != nil {
			return nil, err
		}
		fragment.Inputs = append(fragment.Inputs, input)
	}
	return fragment, nil
}

// decodeInputs gives the nodes that a fragment reads their outputs, which may come in any order.
func decodeInputs(x *op.Context, p *plan.Plan, reads []int, inputs []remote.NodeOutput) error {
	for _, i := range reads {
		n := p.Nodes[i]
		at := slices.IndexFunc(inputs, func(input remote.NodeOutput) bool { return input.Node == n.Name })
		if at < 0 {
			return remote.ErrPlanMismatch
		}
		if err := decodeOutput(x, p, n, &inputs[at]); err != nil {
			return err
		}
	}
	return nil
}
