package dag

import (
	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/internal/plan"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

// summarize has every shard make a node's summary, and returns those of the shards that answered.
func (s shardCalls) summarize(x *op.Context, node int, probe table.Probe) ([]*batch.Batch, error) {
	n := s.plan.Nodes[node]
	fragment, err := newFragment(x, s.plan, n.Reads, projection{columns: n.ColumnsRead})
	if err != nil {
		return nil, err
	}
	fragment.Kind, fragment.Node = remote.Scan, n.Name
	fragment.Probe = &probe
	var summaries []*batch.Batch
	results, err := scatter(x, fragment, 1, func() error {
		x.View = x.Shards.Own()
		defer func() { x.View = x.Shards }()
		own, err := n.Summary(x, probe)
		summaries = append(summaries, own)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, result := range results {
		out := &result.Outputs[0]
		b := batch.New(x.Arena, arena.Dirty[ids.Handle](x.Arena, len(out.Scores)), out.Scores)
		if !x.IDs.Unpack(x.Temp, out.IDs, b.IDs) || len(summaries) > 0 && len(out.Columns) != len(summaries[0].Columns) {
			return nil, remote.ErrPlanMismatch
		}
		for _, column := range out.Columns {
			b.AddColumn(x.Arena, column.Name, column.Values)
		}
		x.Dropped += result.Dropped
		summaries = append(summaries, b)
	}
	return summaries, nil
}

// runSummary answers summarize on a shard.
func (f *fragmentRun) runSummary(n *plan.Node) error {
	b, err := n.Summary(f.x, *f.request.Probe)
	if err != nil {
		return err
	}
	out := remote.NodeOutput{IDs: f.x.IDs.PackNumbered(f.x.Arena, b.IDs), Scores: b.Scores}
	for _, column := range b.Columns {
		out.Columns = append(out.Columns, query.Field{Name: column.Name, Values: column.Values})
	}
	f.response.Outputs = []remote.NodeOutput{out}
	f.response.Dropped = f.x.Dropped
	return nil
}
