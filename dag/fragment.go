package dag

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

// RunFragment runs part of another server's request, and unpins the view as Run does. A scan or
// chain needs a view that is a remote.Shards, and runs on the calling goroutine; a peer's nodes
// run on the workers. The result is valid only in respond.
func (r *Runner) RunFragment(ctx context.Context, request *query.Request, view table.View,
	fragment *remote.FragmentRequest, respond func(*remote.FragmentResult) error,
) error {
	began := time.Now()
	run, timeout, err := r.prepare(ctx, request, fragment.Plan, view)
	if err != nil {
		view.Unpin()
		return err
	}
	defer run.release()
	run.Now, run.Deadline = fragment.Now, began.Add(timeout)
	f := fragmentRun{run: run, x: run.callerContext(run.callerArena()), request: fragment, began: began}
	defer f.x.Temp.Reset()
	if err := f.answer(ctx); err != nil {
		return err
	}
	return respond(&f.response)
}

// fragmentRun runs one fragment for another server.
type fragmentRun struct {
	*run
	x        *op.Context
	request  *remote.FragmentRequest
	began    time.Time
	response remote.FragmentResult
}

func (f *fragmentRun) answer(ctx context.Context) error {
	n, kind := f.plan.named[f.request.Node], f.request.Kind
	switch {
	case n == nil || n.away:
	case kind == remote.Peer && n.piece != nil:
		return f.runPeerNodes(ctx, n.piece)
	case f.Shards == nil:
	case kind == remote.Chain && n.chain != nil:
		return f.onShard(ctx, func() error { return f.runChain(n.chain) })
	case kind == remote.Scan && n.scan != nil && f.request.Probe != nil:
		return f.onShard(ctx, func() error { return f.runScan(n) })
	}
	return remote.ErrPlanMismatch
}

// begin takes over the caller's state: the outputs that some nodes read, their arguments
// from parameters, and the entries used.
func (f *fragmentRun) begin(nodes []*node, reads []int) error {
	if err := decodeInputs(f.x, f.plan, reads, f.request.Inputs); err != nil {
		return err
	}
	for _, bound := range f.plan.bound {
		if !slices.ContainsFunc(nodes, func(n *node) bool { return n.name == bound.node }) {
			continue
		}
		v, err := f.x.Resolve(bound.Operand)
		if err != nil {
			return err
		}
		f.Operands[bound.Slot] = v
	}
	f.Spent.Store(f.request.Spent)
	return nil
}

// onShard does some work on this shard's own rows, and stops it if ctx ends.
func (f *fragmentRun) onShard(ctx context.Context, work func() error) error {
	run := f.run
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
	f.x.View = f.Shards.Own()
	err := work()
	f.response.Member = f.Shards.Member()
	f.response.Spent = f.Spent.Load() - f.request.Spent
	return err
}

func (f *fragmentRun) runScan(n *node) error {
	x := f.x
	if err := f.begin([]*node{n}, n.reads); err != nil {
		return err
	}
	x.Node, x.Inputs = n.index, n.inputs
	if err := f.resolveOperands(x, n); err != nil {
		return err
	}
	lists, err := n.scan(x, *f.request.Probe)
	if err != nil {
		return err
	}
	f.response.Dropped = x.Dropped
	f.response.Outputs = make([]remote.NodeOutput, len(lists))
	for i, hits := range lists {
		handles := arena.Dirty[ids.Handle](x.Temp, len(hits))
		scores := arena.Dirty[float64](x.Arena, len(hits))
		for row, hit := range hits {
			handles[row], scores[row] = hit.ID, hit.Score
		}
		f.response.Outputs[i] = remote.NodeOutput{IDs: packIDs(x, handles), Scores: scores}
	}
	return nil
}

func (f *fragmentRun) runChain(c *chain) error {
	if err := f.begin(c.nodes, c.reads); err != nil {
		return err
	}
	f.records = make([]record, len(f.plan.nodes))
	for _, n := range c.nodes {
		f.step(f.x, n, -1)
		if f.Outputs[n.index] == nil {
			return fault.At(n.name, f.records[n.index].err)
		}
		if err := f.addOutput(n, f.request.Traced || n == c.last()); err != nil {
			return err
		}
	}
	return nil
}

func (f *fragmentRun) runPeerNodes(ctx context.Context, piece *peerPiece) (err error) {
	if !f.plan.shipped {
		return remote.ErrPlanMismatch
	}
	f.errand = piece
	f.Traced = f.request.Traced || f.request.Why != nil
	f.records = make([]record, len(f.plan.nodes))
	if err := f.checkChains(); err != nil {
		return err
	}
	if err := f.begin(piece.nodes, piece.reads); err != nil {
		return err
	}
	if err := f.execute(ctx, f.Deadline.Sub(f.began)/patienceShare); err != nil {
		return err
	}
	f.response.Spent = f.Spent.Load() - f.request.Spent
	for _, n := range piece.nodes {
		if err := f.addOutput(n, n.exported || f.Traced); err != nil {
			return err
		}
	}
	if f.request.Why != nil {
		f.response.Why, err = f.why(f.x, f.request.Why)
	}
	return err
}

// addOutput adds to the result how a node ran and, if asked, its candidates.
func (f *fragmentRun) addOutput(n *node, candidates bool) (err error) {
	out := remote.NodeOutput{Node: n.name}
	if candidates {
		out, err = encodeOutput(f.x, n, projection{columns: f.plan.wanted, channels: true})
	}
	note, record := f.notes[n.index], &f.records[n.index]
	out.Dropped, out.Skipped = note.dropped, record.skipped
	out.Start, out.End = record.start.Sub(f.began), record.end.Sub(f.began)
	if note.degraded != nil {
		out.Degraded = fault.From(note.degraded)
	}
	if f.Traced && f.Shards != nil {
		out.Member = cmp.Or(record.members, f.Shards.Member())
	}
	f.response.Outputs = append(f.response.Outputs, out)
	return err
}
