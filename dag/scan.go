package dag

import (
	"slices"

	"github.com/trawl/trawl/dag/internal/plan"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

// shardCalls sends fragments of a plan to the shards. They hold the same release, so from one
// request they compile the same plan, and its expressions then run next to the rows.
type shardCalls struct{ plan *plan.Plan }

// scan runs a node's scan on every shard, and keeps the best of their hits. A vector search costs more for
// each hit, so it first asks the shards for their fractions of k alone.
func (s shardCalls) scan(x *op.Context, node int, probe table.Probe) ([][]table.Hit, error) {
	n, k := s.plan.Nodes[node], probe.K
	if probe.Queries != nil && !probe.Exact {
		probe.Whole = table.Whole{Hits: k, Share: 1 / float64(x.Shards.Count())}
		probe.K = table.HitsOfShare(k, probe.Whole.Share)
	}
	hits, whole, err := s.scanEach(x, n, probe, k)
	if err == nil && !whole {
		probe.K, probe.Whole = k, table.Whole{}
		hits, _, err = s.scanEach(x, n, probe, k)
	}
	return hits, err
}

// scanEach returns the best k of what the shards find, and whether none can have had more of those to give.
func (s shardCalls) scanEach(x *op.Context, n *plan.Node, probe table.Probe, k int) ([][]table.Hit, bool, error) {
	fragment, err := newFragment(x, s.plan, n.Reads, projection{columns: n.ColumnsRead})
	if err != nil {
		return nil, false, err
	}
	fragment.Kind, fragment.Node = remote.Scan, n.Name
	fragment.Probe = &probe
	var hits [][]table.Hit
	results, err := scatter(x, fragment, max(len(probe.Queries), 1), func() (err error) {
		x.View = x.Shards.Own()
		defer func() { x.View = x.Shards }()
		hits, err = n.Scan(x, probe)
		return err
	})
	if err != nil {
		return nil, false, err
	}
	for _, result := range results {
		x.Dropped += result.Dropped
	}
	whole := true
	for i := range hits {
		best, most, err := bestOf(x, hits[i], results, i, k)
		if err != nil {
			return nil, false, err
		}
		hits[i] = best
		whole = whole && (probe.K == k || most < probe.K)
	}
	return hits, whole, nil
}

// bestOf also returns the most hits that one shard has among the best.
func bestOf(x *op.Context, own []table.Hit, results []remote.FragmentResult, list, k int) ([]table.Hit, int, error) {
	ends := append(arena.Dirty[int32](x.Temp, 1+len(results))[:0], int32(len(own)))
	for i, result := range results {
		ends = append(ends, ends[i]+int32(len(result.Outputs[list].Scores)))
	}
	total := int(ends[len(results)])
	handles, scores := arena.Dirty[ids.Handle](x.Temp, total), arena.Dirty[float64](x.Temp, total)
	for i, hit := range own {
		handles[i], scores[i] = hit.ID, hit.Score
	}
	for i, result := range results {
		if !x.IDs.Unpack(x.Temp, result.Outputs[list].IDs, handles[ends[i]:]) {
			return nil, 0, remote.ErrPlanMismatch
		}
		copy(scores[ends[i]:], result.Outputs[list].Scores)
	}
	rows, taken := x.Rank(handles, scores, k), arena.Make[int](x.Temp, len(ends))
	best := arena.Dirty[table.Hit](x.Arena, len(rows))
	for i, row := range rows {
		best[i] = table.Hit{ID: handles[row], Score: scores[row]}
		shard, _ := slices.BinarySearch(ends, row+1)
		taken[shard]++
	}
	return best, slices.Max(taken), nil
}

// scatter returns the shards' results, of so many outputs each, and counts what they read.
func scatter(x *op.Context, fragment *remote.FragmentRequest,
	outputs int, own func() error,
) ([]remote.FragmentResult, error) {
	results, err := x.Shards.Scatter(&x.Call, fragment, own)
	if err != nil {
		return nil, err
	}
	for _, result := range results {
		if len(result.Outputs) != outputs {
			return nil, remote.ErrPlanMismatch
		}
		if err := x.Charge(int(result.Spent)); err != nil {
			return nil, err
		}
	}
	return results, nil
}
