package dag

import (
	"slices"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

// Scans implements op.Compiler.
func (a *arguments) Scans(t op.Table, scan op.Scan) op.Scan {
	n, p := a.node, a.scope.plan
	n.scan, n.scanned = scan, t.Index
	return func(x *op.Context, probe table.Probe) ([][]table.Hit, error) {
		if x.Shards == nil || !x.View.Remote(t.Index) {
			return scan(x, probe)
		}
		return p.scanShards(x, n, probe)
	}
}

// ReadsByOtherKeys implements op.Compiler.
func (a *arguments) ReadsByOtherKeys(t op.Table) {
	a.node.byOtherKeys = append(a.node.byOtherKeys, t.Index)
}

// scanShards runs a node's scan on every shard, and keeps the best of their hits. A vector search costs more for
// each hit, so it first asks the shards for their shares alone.
func (p *plan) scanShards(x *op.Context, n *node, probe table.Probe) ([][]table.Hit, error) {
	k := probe.K
	if probe.Queries != nil && !probe.Exact {
		probe.K = table.HitsOfShare(k, 1/float64(x.Shards.Count()))
	}
	hits, whole, err := p.scanEach(x, n, probe, k)
	if err == nil && !whole {
		probe.K = k
		hits, _, err = p.scanEach(x, n, probe, k)
	}
	return hits, err
}

// scanEach returns the best k of what the shards find, and whether none can have had more of those to give.
func (p *plan) scanEach(x *op.Context, n *node, probe table.Probe, k int) (hits [][]table.Hit, whole bool, err error) {
	piece, err := newFragment(x, p, n.reads, projection{columns: n.columnsRead})
	if err != nil {
		return nil, false, err
	}
	piece.Kind, piece.Node = remote.Scan, n.name
	piece.Probe = &probe
	shares, err := p.scatter(x, piece, max(len(probe.Queries), 1), func() (err error) {
		x.View = x.Shards.Own()
		defer func() { x.View = x.Shards }()
		hits, err = n.scan(x, probe)
		return err
	})
	if err != nil {
		return nil, false, err
	}
	for _, share := range shares {
		x.Dropped += share.Dropped
	}
	whole = true
	for i := range hits {
		var most int
		if hits[i], most, err = bestOf(x, hits[i], shares, i, k); err != nil {
			return nil, false, err
		}
		whole = whole && (probe.K == k || most < probe.K)
	}
	return hits, whole, nil
}

// bestOf also returns the most hits that one shard has among the best.
func bestOf(x *op.Context, own []table.Hit, shares []remote.FragmentResult, list, k int) (best []table.Hit, most int, _ error) {
	ends := append(arena.Dirty[int32](x.Temp, 1+len(shares))[:0], int32(len(own)))
	for i, share := range shares {
		ends = append(ends, ends[i]+int32(len(share.Outputs[list].Scores)))
	}
	total := int(ends[len(shares)])
	handles, scores := arena.Dirty[ids.Handle](x.Temp, total), arena.Dirty[float64](x.Temp, total)
	for i, hit := range own {
		handles[i], scores[i] = hit.ID, hit.Score
	}
	for i, share := range shares {
		if !x.IDs.Unpack(share.Outputs[list].IDs, handles[ends[i]:]) {
			return nil, 0, remote.ErrPlanMismatch
		}
		copy(scores[ends[i]:], share.Outputs[list].Scores)
	}
	rows, taken := x.Rank(handles, scores, k), arena.Make[int](x.Temp, len(ends))
	best = arena.Dirty[table.Hit](x.Arena, len(rows))
	for i, row := range rows {
		best[i] = table.Hit{ID: handles[row], Score: scores[row]}
		shard, _ := slices.BinarySearch(ends, row+1)
		taken[shard]++
	}
	return best, slices.Max(taken), nil
}

// scatter returns shares of so many lists each, and counts what they read.
func (p *plan) scatter(x *op.Context, piece *remote.FragmentRequest, lists int, own func() error) ([]remote.FragmentResult, error) {
	shares, err := x.Shards.Scatter(&x.Call, piece, own)
	if err != nil {
		return nil, err
	}
	for _, share := range shares {
		if len(share.Outputs) != lists {
			return nil, remote.ErrPlanMismatch
		}
		if err := x.Charge(int(share.Spent)); err != nil {
			return nil, err
		}
	}
	return shares, nil
}
