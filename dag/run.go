package dag

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/internal/sched"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

// run is one request's way through a plan, in memory that later requests reuse.
// Its caller and its nodes each hold it, and the last to let go frees it.
type run struct {
	op.Request
	runner    *Runner
	plan      *plan
	execution sched.Execution
	holders   atomic.Int32

	caller  *op.Context
	arenas  []*arena.Arena // one for each worker, so that none is shared; then the caller's
	waiting []*arena.Arena // by node, of those that ran off the workers
	waited  atomic.Bool
	bound   arena.Arena // of what precedes the queue, where a pooled arena would lie idle and large

	notes []note // by node
	noted atomic.Bool

	records []record // by node; nil unless the request is timed, or asks for debug or why

	sending *sending   // nil unless some nodes run in peers
	errand  *peerPiece // in a peer, the nodes to run

	outcome chan error // takes one value, from whoever sets Stopped first
	timer   *time.Timer
	result  query.Result
}

// note is what the response says of a node.
type note struct {
	degraded error
	dropped  int
}

func (r *Runner) newRun(p *plan, view table.View, bindings []binding) *run {
	next, _ := p.runs.Get().(*run)
	if next == nil {
		next = &run{
			runner: r, plan: p, caller: op.NewContext(), outcome: make(chan error, 1), timer: time.NewTimer(time.Hour),
			arenas: make([]*arena.Arena, len(r.contexts)+1), waiting: make([]*arena.Arena, len(p.nodes)), notes: make([]note, len(p.nodes)),
		}
		next.Limits, next.execution.Graph, next.execution.Work = &r.limits, &p.graph, next
		next.Params, next.Operands = make([]value.Value, len(bindings)), make([]value.Value, p.operands)
		next.Outputs, next.NodeNames = make([]*batch.Batch, len(p.nodes)), p.names
	}
	next.View = view
	next.Shards, _ = view.(remote.Shards)
	next.Space.Reset(view.IDs())
	for i := range bindings {
		// A node that outlives the response must not read the caller's memory.
		next.Params[i] = bindings[i].value.Clone()
	}
	next.holders.Store(1)
	return next
}

func (r *run) arena(user int) *arena.Arena {
	if r.arenas[user] == nil {
		r.arenas[user] = arena.Get()
	}
	return r.arenas[user]
}

func (r *run) callerArena() *arena.Arena { return r.arena(len(r.arenas) - 1) }

func (r *run) callerContext(memory *arena.Arena) *op.Context {
	r.caller.Join(&r.Request, memory)
	r.caller.Exhaustive, r.caller.NodeDeadline, r.caller.Dropped = false, time.Time{}, 0
	return r.caller
}

// execute runs the nodes, and returns when all have ended, one has failed, or time
// is up.
func (r *run) execute(ctx context.Context, patience time.Duration) error {
	r.holders.Add(1)
	r.timer.Reset(time.Until(r.Deadline))
	defer r.timer.Stop()
	r.runner.scheduler.Submit(&r.execution, patience)
	select {
	case err := <-r.outcome:
		return r.settle(err)
	case <-r.timer.C:
		r.end(op.ErrRequestTimeout)
	case <-ctx.Done():
		r.end(fault.From(ctx.Err()))
	}
	return r.settle(<-r.outcome)
}

// settle lets the caller go on reading tables after a success.
func (r *run) settle(err error) error {
	if err == nil {
		r.Stopped.Store(false)
	}
	return err
}

// end gives the caller the outcome, unless it has one, and stops the other nodes.
func (r *run) end(outcome error) {
	if r.Stopped.CompareAndSwap(false, true) {
		r.outcome <- outcome
	}
}

// Done implements sched.Work.
func (r *run) Done(shed bool) {
	if shed {
		r.end(errOverloaded)
	} else {
		r.end(nil)
	}
	r.release()
}

func releaseArenas(arenas []*arena.Arena) {
	for i, a := range arenas {
		if a != nil {
			a.Release()
			arenas[i] = nil
		}
	}
}

func (r *run) release() {
	if r.holders.Add(-1) > 0 {
		return
	}
	r.bound.Reset()
	releaseArenas(r.arenas)
	if r.waited.Swap(false) {
		releaseArenas(r.waiting)
	}
	if r.noted.Swap(false) {
		clear(r.notes)
	}
	r.View.Unpin()
	r.View, r.Shards, r.caller.View, r.records, r.result = nil, nil, nil, nil, query.Result{}
	r.sending, r.errand = nil, nil
	clear(r.Params)
	clear(r.Operands)
	r.Space.Reset(ids.Snapshot{})
	r.Stopped.Store(false)
	r.Spent.Store(0)
	runner := r.runner
	r.plan.runs.Put(r)
	runner.open.RUnlock()
}
