package dag

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/internal/plan"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
)

// executeChain has the shards run a chain, and gives its nodes the union of their outputs.
func (r *run) executeChain(x *op.Context, c *plan.Chain) (fatal error) {
	if noneChosen(x, c.Nodes) {
		return r.skipAll(x, c.Nodes)
	}
	began := time.Now()
	results, err := shardCalls{r.plan}.chain(x, c)
	if err != nil && (!x.Value(c.Head().Optional).Bool() || x.Work(0) != nil) {
		return fault.At(c.Head().Name, err)
	}
	var members []string
	for _, result := range results {
		members = append(members, result.Member)
	}
	var recall *plan.Node
	for i, n := range c.Nodes {
		if n.Operator.Recall {
			recall = n
		}
		out, mismatch := unite(x, results, i, recall.Index)
		if mismatch != nil {
			return fault.At(n.Name, mismatch)
		}
		r.Outputs[n.Index] = out
		how := summarize(results, i)
		if how.Incomplete || x.LostShards != nil {
			r.MarkIncomplete(n.Index)
		}
		if err != nil && n == c.Head() {
			how.Degraded = fault.From(err)
		}
		if r.records != nil {
			how.Member, how.End = strings.Join(members, ","), time.Since(began)
		}
		r.ranRemotely(x, n, &how, began)
	}
	return nil
}

func (s shardCalls) chain(x *op.Context, c *plan.Chain) ([]remote.FragmentResult, error) {
	fragment, err := newFragment(x, s.plan, c.Reads, projection{columns: c.Columns})
	if err != nil {
		return nil, err
	}
	fragment.Kind, fragment.Node = remote.Chain, c.Last().Name
	return scatter(x, fragment, len(c.Nodes), nil)
}

// summarize tells how node i of a chain ran on all shards together.
func summarize(results []remote.FragmentResult, i int) (all remote.NodeOutput) {
	for _, result := range results {
		one := &result.Outputs[i]
		all.Dropped += one.Dropped
		all.Skipped = one.Skipped
		all.Incomplete = all.Incomplete || one.Incomplete
		all.Degraded = cmp.Or(one.Degraded, all.Degraded)
	}
	return all
}

// unite sorts output i of all shards into one. Of an id that several hold, it keeps the best.
func unite(x *op.Context, results []remote.FragmentResult, i, recall int) (*batch.Batch, error) {
	total := 0
	for _, result := range results {
		total += len(result.Outputs[i].Scores)
	}
	if total == 0 {
		return batch.None, nil
	}
	all := batch.New(x.Arena, arena.Dirty[ids.Handle](x.Arena, total), arena.Dirty[float64](x.Arena, total))
	scores, at := arena.Dirty[float64](x.Temp, total), 0
	for _, result := range results {
		one := &result.Outputs[i]
		if len(one.Scores) == 0 {
			continue
		}
		if all.Columns == nil {
			for _, column := range one.Columns {
				all.AddColumn(x.Arena, column.Name, value.NewColumn(x.Arena, column.Values.Type, total))
			}
		}
		// A chain does not branch, so its candidates have one channel: that of its latest recall node.
		if len(one.Columns) != len(all.Columns) || len(one.Channels) != 1 || !x.IDs.Unpack(x.Temp, one.IDs, all.IDs[at:]) {
			return nil, remote.ErrPlanMismatch
		}
		for c := range one.Columns {
			for row := range one.Scores {
				all.Columns[c].Values.Set(at+row, one.Columns[c].Values.At(row))
			}
		}
		copy(all.Scores[at:], one.Channels[0].Scores)
		at += copy(scores[at:], one.Scores)
	}
	all.SetChannel(recall)
	seen := map[ids.Handle]bool{}
	rows := slices.DeleteFunc(x.Rank(all.IDs, scores, total), func(row int32) bool {
		repeated := seen[all.IDs[row]]
		seen[all.IDs[row]] = true
		return repeated
	})
	return all.Pick(x.Arena, rows, scores), nil
}
