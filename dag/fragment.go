package dag

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/trawl/trawl/dag/internal/plan"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

// RunFragment runs part of another server's request, and unpins the view as Run does. A scan or
// chain needs a view that is a remote.Shards, and runs on the calling goroutine, which borrows a worker
// if it takes long; a peer's nodes run on the workers. The result is valid only in respond.
func (r *Runner) RunFragment(ctx context.Context, request *query.Request, view table.View,
	fragment *remote.FragmentRequest, respond func(*remote.FragmentResult) error,
) error {
	began := time.Now()
	share := r.shares.inline
	if fragment.Kind != remote.Peer { // a peer's names are not this cluster's
		share = r.shares.of(request.Name)
	}
	run, timeout, err := r.prepare(ctx, request, fragment.Plan, share, view)
	if err != nil {
		view.Unpin()
		return err
	}
	defer run.release()
	run.Now, run.Deadline = fragment.Now, began.Add(timeout)
	x := run.callerContext(run.memory.ofCaller())
	defer x.Temp.Reset()
	if fragment.Kind != remote.Peer {
		run.caller.maxWait = timeout / queueShare
	}
	f := fragmentRunKind.New(x.Arena)
	*f = fragmentRun{run: run, x: x, request: fragment, began: began, timeout: timeout}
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
	timeout  time.Duration
	response remote.FragmentResult
}

var fragmentRunKind = arena.NewKind[fragmentRun]()

func (f *fragmentRun) answer(ctx context.Context) error {
	defer f.caller.Rest()
	n, kind := f.plan.Named[f.request.Node], f.request.Kind
	switch {
	case n == nil || n.Remote:
	case kind == remote.Peer && n.Fragment != nil:
		return f.runPeerNodes(ctx, n.Fragment)
	case f.Shards == nil:
	case kind == remote.Chain && n.Chain != nil:
		return f.onShard(ctx, func() error { return f.runChain(n.Chain) })
	case kind == remote.Scan && n.Scan != nil && f.request.Probe != nil:
		return f.onShard(ctx, func() error { return f.runScan(n) })
	}
	return remote.ErrPlanMismatch
}

// takeOver takes over the caller's state: the outputs that some nodes read, their arguments
// from parameters, and the entries used.
func (f *fragmentRun) takeOver(nodes []*plan.Node, reads []int) error {
	if err := decodeInputs(f.x, f.plan, reads, f.request.Inputs); err != nil {
		return err
	}
	for _, bound := range f.plan.Bound {
		if !slices.ContainsFunc(nodes, func(n *plan.Node) bool { return n.Name == bound.Node }) {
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
	f.Caller = ctx
	f.x.View = f.Shards.Own()
	err := work()
	f.response.Member = f.Shards.Member()
	f.response.Spent = f.Spent.Load() - f.request.Spent
	return err
}

func (f *fragmentRun) runScan(n *plan.Node) error {
	x := f.x
	if err := f.takeOver([]*plan.Node{n}, n.Reads); err != nil {
		return err
	}
	x.Node, x.Inputs = n.Index, n.Inputs
	if err := resolveOperands(x, n); err != nil {
		return err
	}
	if n.Summary != nil && f.request.Probe.Only == "" {
		return f.runSummary(n)
	}
	lists, err := n.Scan(x, *f.request.Probe)
	if err != nil {
		return err
	}
	f.response.Dropped = x.Dropped
	f.response.Outputs = remote.Outputs.Make(x.Arena, len(lists))
	for i, hits := range lists {
		handles := arena.Dirty[ids.Handle](x.Arena, len(hits))
		scores := arena.Dirty[float64](x.Arena, len(hits))
		for row, hit := range hits {
			handles[row], scores[row] = hit.ID, hit.Score
		}
		f.response.Outputs[i] = remote.NodeOutput{IDs: x.IDs.PackNumbered(x.Arena, handles), Scores: scores}
	}
	return nil
}

func (f *fragmentRun) runChain(c *plan.Chain) error {
	if err := f.takeOver(c.Nodes, c.Reads); err != nil {
		return err
	}
	f.keepRecords()
	for _, n := range c.Nodes {
		if err := f.executeNode(f.x, n, n.Run, offWorkers); err != nil {
			return err
		}
		if err := f.addOutput(n, f.request.Traced || n == c.Last()); err != nil {
			return err
		}
	}
	return nil
}

func (f *fragmentRun) runPeerNodes(ctx context.Context, fragment *plan.Fragment) (err error) {
	if f.plan.ChainErr != nil {
		return f.plan.ChainErr
	}
	f.Traced = f.request.Traced || f.request.Why != nil
	f.keepRecords()
	if err := f.takeOver(fragment.Nodes, fragment.Reads); err != nil {
		return err
	}
	if err := f.execute(ctx, &fragment.Graph, f.timeout); err != nil {
		return err
	}
	f.response.Spent = f.Spent.Load() - f.request.Spent
	f.response.Warnings = f.appendDropped(f.response.Warnings, fragment.Nodes, nil)
	for _, n := range fragment.Nodes {
		if err := f.addOutput(n, n.Exported || f.Traced); err != nil {
			return err
		}
	}
	if f.request.Why != nil {
		f.response.Why, err = f.why(f.x, f.request.Why)
	}
	return err
}

// addOutput adds to the result how a node ran and, if asked, its candidates.
func (f *fragmentRun) addOutput(n *plan.Node, candidates bool) (err error) {
	out := remote.NodeOutput{Node: n.Name, Incomplete: f.Incomplete[n.Index]}
	if candidates {
		out, err = encodeOutput(f.x, n, projection{columns: f.plan.Wanted, channels: true, toPeer: f.request.Kind == remote.Peer})
	}
	note, record := f.notes[n.Index], &f.records[n.Index]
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
