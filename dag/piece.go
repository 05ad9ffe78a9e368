package dag

import (
	"context"
	"slices"
	"time"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

// Shards hold the same release, so from one request they compile the same plan, and a
// piece of it can be named by a node's place. Its expressions then run next to the rows.

var errMisfit = fault.New(fault.Internal, "two shards disagree about the request's plan; do they run the same version of trawl?")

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
	piece := p.piece(x, n, n.reads, n.columnsRead)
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
func bestOf(x *op.Context, own []table.Hit, shares []query.Share, list, k int) (best []table.Hit, most int, _ error) {
	ends := append(arena.Dirty[int32](x.Temp, 1+len(shares))[:0], int32(len(own)))
	for i, share := range shares {
		ends = append(ends, ends[i]+int32(len(share.Lists[list].Scores)))
	}
	total := int(ends[len(shares)])
	handles, scores := arena.Dirty[ids.Handle](x.Temp, total), arena.Dirty[float64](x.Temp, total)
	for i, hit := range own {
		handles[i], scores[i] = hit.ID, hit.Score
	}
	for i, share := range shares {
		if !x.IDs.Unpack(share.Lists[list].IDs, handles[ends[i]:]) {
			return nil, 0, errMisfit
		}
		copy(scores[ends[i]:], share.Lists[list].Scores)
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

// piece starts a piece that needs the given columns of some nodes.
func (p *plan) piece(x *op.Context, n *node, reads []int, columns []string) *query.Piece {
	piece := &query.Piece{Node: n.index, Now: x.Now, Spent: x.Spent.Load(), Traced: x.Traced}
	for _, read := range reads {
		piece.Reads = append(piece.Reads, p.pack(x, p.nodes[read], columns))
	}
	return piece
}

// scatter returns shares of so many lists each, and counts what they read.
func (p *plan) scatter(x *op.Context, piece *query.Piece, lists int, own func() error) ([]query.Share, error) {
	shares, err := x.Shards.Scatter(&x.Call, piece, own)
	if err != nil {
		return nil, err
	}
	for _, share := range shares {
		if len(share.Lists) != lists {
			return nil, errMisfit
		}
		if err := x.Charge(int(share.Spent)); err != nil {
			return nil, err
		}
	}
	return shares, nil
}

// pack readies a node's output to travel, with those of some columns that it has.
func (p *plan) pack(x *op.Context, n *node, columns []string) query.Candidates {
	b := x.Outputs[n.index]
	list := query.Candidates{Node: n.index, Scores: b.Scores}
	list.IDs.Keys = arena.Dirty[uint64](x.Arena, b.Len())[:0]
	x.IDs.Pack(&list.IDs, b.IDs)
	for _, name := range columns {
		if t, has := n.columns.types[name]; has && t != clash {
			list.Columns = append(list.Columns, query.Field{Name: name, Values: x.Column(b, name, t)})
		}
	}
	return list
}

// RunPiece runs one shard's part of a request on the calling goroutine, and unpins
// the view as Run does. The share is valid only in respond.
func (r *Runner) RunPiece(ctx context.Context, request *query.Request, view query.Shards, piece *query.Piece, respond func(*query.Share) error) error {
	began := time.Now()
	run, timeout, err := r.prepare(ctx, request, view)
	if err != nil {
		view.Unpin()
		return err
	}
	defer run.release()
	run.Now, run.Deadline = piece.Now, began.Add(timeout)
	run.holders.Add(1)
	unwatch := context.AfterFunc(ctx, func() {
		run.Stopped.Store(true)
		run.release()
	})
	defer func() {
		if len(run.outcome) > 0 { // a node of a chain failed
			<-run.outcome
		}
		if unwatch() {
			run.release()
		}
	}()
	x := run.callerContext(run.callerArena())
	defer x.Temp.Reset()
	x.View, x.Dropped, x.NodeDeadline = view.Own(), 0, time.Time{}
	share := query.Share{Member: view.Member()}
	if share.Lists, err = run.runPiece(x, piece); err != nil {
		return err
	}
	share.Spent, share.Dropped = run.Spent.Load()-piece.Spent, x.Dropped
	return respond(&share)
}

func (r *run) runPiece(x *op.Context, piece *query.Piece) ([]query.Candidates, error) {
	if piece.Node < 0 || piece.Node >= len(r.plan.nodes) || r.plan.nodes[piece.Node].away {
		return nil, errMisfit
	}
	n := r.plan.nodes[piece.Node]
	nodes, reads := []*node{n}, n.reads
	if piece.Probe == nil && n.chain != nil {
		nodes, reads = n.chain.nodes, n.chain.reads
	} else if piece.Probe == nil || n.scan == nil {
		return nil, errMisfit
	}
	if err := r.takeIn(x, piece.Reads, reads); err != nil {
		return nil, err
	}
	if err := r.bindOperands(x, nodes); err != nil {
		return nil, err
	}
	r.Spent.Store(piece.Spent)
	if piece.Probe == nil {
		return r.runOwnChain(x, n.chain, piece.Traced)
	}
	return r.runOwnScan(x, n, piece.Probe)
}

// takeIn gives some nodes the outputs that they had where the request runs.
func (r *run) takeIn(x *op.Context, lists []query.Candidates, nodes []int) error {
	if !slices.EqualFunc(lists, nodes, func(list query.Candidates, node int) bool { return list.Node == node }) {
		return errMisfit
	}
	for _, list := range lists {
		b := batch.New(x.Arena, arena.Dirty[ids.Handle](x.Arena, len(list.Scores)), list.Scores)
		if !x.IDs.Unpack(list.IDs, b.IDs) {
			return errMisfit
		}
		for _, column := range list.Columns {
			b.AddColumn(x.Arena, column.Name, column.Values)
		}
		r.Outputs[list.Node] = b
	}
	return nil
}

// bindOperands resolves the arguments that parameters give to some nodes.
func (r *run) bindOperands(x *op.Context, nodes []*node) (err error) {
	for _, bound := range r.plan.bound {
		if !slices.ContainsFunc(nodes, func(n *node) bool { return n.name == bound.node }) {
			continue
		}
		if r.Operands[bound.Slot], err = x.Resolve(bound.Operand); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) runOwnScan(x *op.Context, n *node, probe *table.Probe) ([]query.Candidates, error) {
	x.Node, x.Inputs = n.index, n.inputs
	if err := r.resolveOperands(x, n); err != nil {
		return nil, err
	}
	hits, err := n.scan(x, *probe)
	lists := make([]query.Candidates, len(hits))
	for i := range hits {
		handles, list := arena.Dirty[ids.Handle](x.Temp, len(hits[i])), &lists[i]
		list.IDs.Keys, list.Scores = arena.Dirty[uint64](x.Arena, len(handles))[:0], arena.Dirty[float64](x.Arena, len(handles))
		for row, hit := range hits[i] {
			handles[row], list.Scores[row] = hit.ID, hit.Score
		}
		x.IDs.Pack(&list.IDs, handles)
	}
	return lists, err
}
