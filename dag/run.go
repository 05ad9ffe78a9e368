package dag

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/internal/plan"
	"github.com/trawl/trawl/dag/internal/sched"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/parallel"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

// run is one request's way through a plan, in memory that later requests reuse.
// Its caller and its nodes each hold it, and the last to let go frees it.
type run struct {
	op.Request
	progress

	runner    *Runner
	plan      *plan.Plan
	execution sched.Execution
	holders   atomic.Int32
	memory    memory
	caller    *paced
	notes     []note     // by node
	outcome   chan error // takes one value, from whoever ends an execution first
	timer     *time.Timer

	coroutines []*coroutine // by node, while it has begun and not ended; nil if none reads a sharded table
}

// progress is the part of a run that is zeroed whole between requests.
type progress struct {
	noted   atomic.Bool // some node has a note
	records []record    // by node; nil unless the request is timed, or asks for debug or why
	peers   *peerCalls  // nil unless some nodes run in peers
	result  query.Result
}

// note is what the response says of a node.
type note struct {
	degraded error
	dropped  int
}

func newRun(runner *Runner, p *plan.Plan, params int) *run {
	r := &run{
		runner:  runner,
		plan:    p,
		caller:  newPaced(),
		notes:   make([]note, len(p.Nodes)),
		outcome: make(chan error, 1),
		timer:   time.NewTimer(time.Hour),
		Request: op.Request{
			Params:     make([]value.Value, params),
			Operands:   make([]value.Value, p.Operands),
			Outputs:    make([]*batch.Batch, len(p.Nodes)),
			Incomplete: make([]bool, len(p.Nodes)),
			Limits:     &runner.limits,
			NodeNames:  p.Names,

			ScanShards:      shardCalls{p}.scan,
			SummarizeShards: shardCalls{p}.summarize,
		},
		memory: memory{
			byWorker: make([]*arena.Arena, len(runner.workers)+1),
			byNode:   make([]*arena.Arena, len(p.Nodes)),
		},
	}
	r.execution.Work = r
	r.execution.NeverSuspends = !slices.ContainsFunc(p.Nodes, func(n *plan.Node) bool { return n.Executor != plan.OnWorker })
	if slices.ContainsFunc(p.Nodes, func(n *plan.Node) bool { return n.Executor == plan.OnCoroutine }) {
		r.coroutines = make([]*coroutine, len(p.Nodes))
		r.execution.Stalled = func() { r.Shards.Flush() }
	}
	return r
}

// begin readies a new or released run for a request, held by its caller.
func (r *run) begin(view table.View, bindings []plan.Binding) {
	r.View = view
	r.Shards, _ = view.(remote.Shards)
	r.Space.Reset(view.IDs())
	for i := range bindings {
		// A node that outlives the response must not read the caller's memory.
		r.Params[i] = bindings[i].Value.Clone()
	}
	if r.plan.Tuples != nil {
		r.Tuples = map[int]op.Tuple{}
		for _, i := range r.plan.Tuples {
			r.Tuples[i] = bindings[i].Tuple()
		}
	}
	r.holders.Store(1)
}

func (r *run) release() {
	if r.holders.Add(-1) > 0 {
		return
	}
	r.memory.release()
	r.View.Unpin()
	if r.noted.Load() {
		clear(r.notes)
	}
	if r.AnyIncomplete.Load() {
		clear(r.Incomplete)
	}
	clear(r.Params)
	clear(r.Operands)
	r.Space.Reset(ids.Snapshot{})
	r.caller.View = nil
	r.PerRequest = op.PerRequest{}
	r.progress = progress{}
	runner := r.runner
	r.plan.Runs.Put(r)
	runner.inFlight.leave()
}

func (r *run) callerContext(memory *arena.Arena) *op.Context {
	x := r.caller.joinOffWorkers(r, memory)
	x.Exhaustive = false
	x.NodeDeadline = time.Time{}
	x.Dropped = 0
	x.LostShards = nil
	return x
}

// keepRecords has each node leave a record.
func (r *run) keepRecords() { r.records = make([]record, len(r.plan.Nodes)) }

func (r *run) note(n *plan.Node, what note) {
	r.notes[n.Index] = what
	r.noted.Store(true)
}

// execute runs a graph's nodes, and returns when all have ended, one has failed, or time is up.
func (r *run) execute(ctx context.Context, graph *sched.Graph, timeout time.Duration) error {
	r.caller.Rest()
	r.holders.Add(1)
	r.timer.Reset(time.Until(r.Deadline))
	defer r.timer.Stop()
	r.execution.Graph = graph
	r.runner.scheduler.Submit(&r.execution, timeout/queueShare)
	select {
	case err := <-r.outcome:
		return err
	case <-r.timer.C:
		r.fail(op.ErrRequestTimeout)
	case <-ctx.Done():
		r.fail(fault.From(ctx.Err()))
	}
	return <-r.outcome
}

// fail stops the nodes and gives execute its outcome, unless it has one.
func (r *run) fail(err error) {
	if r.Stop() {
		r.outcome <- err
	}
}

// Run implements sched.Work.
func (r *run) Run(index int32, worker int) (suspended bool) {
	n := r.plan.Nodes[index]
	if n.Executor == plan.OnCoroutine {
		return r.runCoroutine(n, worker)
	}
	if r.Stopped() || n.Executor == plan.WithChain {
		return false
	}
	if n.Executor != plan.OnWorker {
		go r.runSuspended(n)
		return true
	}
	p := r.runner.workers[worker]
	x := p.Context
	p.run, p.node, p.worker = r, n.Index, worker
	x.Join(&r.Request, r.memory.ofWorker(worker))
	if err := r.executeNode(x, n, n.Run, worker); err != nil {
		r.fail(err)
	} else {
		_ = x.Work(stepsOf(x, n)) // many short nodes give way as one long one does; execute has the deadline
	}
	p.leave()
	return false
}

// stepsOf is roughly the work of a node that has ended, for those that count none themselves.
func stepsOf(x *op.Context, n *plan.Node) int {
	const ofAnyNode = 16
	steps := ofAnyNode + x.Outputs[n.Index].Len()
	if len(n.Inputs) > 0 {
		steps += x.In().Len()
	}
	return steps
}

// runSuspended runs a node that may wait on the network, so that no worker does.
// Its goroutine is the continuation.
func (r *run) runSuspended(n *plan.Node) {
	parallel.GrowStack()
	p := sparePaced.Get().(*paced)
	x := p.joinOffWorkers(r, r.memory.ofNode(n.Index))
	x.NodeDeadline = time.Time{}
	x.LostShards = nil
	var err error
	switch n.Executor {
	case plan.OnPeer:
		err = r.peers.execute(x, n.Fragment)
	case plan.OnShards:
		err = r.executeChain(x, n.Chain)
	default:
		err = r.executeNode(x, n, n.Run, offWorkers)
	}
	if err != nil {
		r.fail(err)
	}
	x.Temp.Reset()
	p.Rest()
	p.retire()
	r.runner.scheduler.Resume(&r.execution, int32(n.Index))
}

// Done implements sched.Work.
func (r *run) Done(shed bool) {
	if shed {
		r.fail(errOverloaded)
	} else if r.Succeed() {
		r.outcome <- nil
	}
	r.release()
}
