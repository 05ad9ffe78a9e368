package dag

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/trawl/trawl/dag/internal/sched"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

// Runner plans and runs requests. It is safe for concurrent use.
type Runner struct {
	limits    limits.Limits
	plans     *planCache
	scheduler sched.Scheduler
	observer  Observer      // may be nil
	peers     remote.Peers  // may be nil
	contexts  []*op.Context // one for each worker

	// Each run holds a read lock until its last node ends, and Close takes the write
	// lock for good. Runs only try for it, so none ever waits.
	open    sync.RWMutex
	closing sync.Once
}

// patienceShare is the part of its time that a request may expect to spend queued.
// Past that it is shed, while its caller can still try elsewhere.
const patienceShare = 4

var (
	errOverloaded = fault.New(fault.Overloaded, "the node is past its capacity, and shed this request")
	errClosed     = fault.New(fault.Unavailable, "the node is shutting down")
)

// Close waits for the requests under way and stops the workers.
func (r *Runner) Close() {
	r.closing.Do(func() {
		r.open.Lock()
		r.scheduler.Close()
	})
}

// Run answers a request from a view, calling respond unless it fails. It unpins
// the view exactly once, perhaps after it returns: a node that has run out of
// time can outlive the response.
func (r *Runner) Run(ctx context.Context, request *query.Request, view table.View, respond func(*query.Result) error) error {
	began := time.Now()
	run, timeout, err := r.prepare(ctx, request, "", view)
	if err != nil {
		view.Unpin()
		return err
	}
	defer run.release()
	run.Now, run.Deadline = cmp.Or(request.Now, began).UnixMicro(), began.Add(timeout)
	if request.Explain {
		if err := run.explain(); err != nil {
			return err
		}
		return respond(&run.result)
	}
	if run.plan.pieces != nil {
		callOff, err := run.beginSending(ctx, request)
		if err != nil {
			return err
		}
		defer callOff()
	}
	if run.Traced = request.Debug != nil || request.Why != nil; run.Traced {
		run.records = make([]record, len(run.plan.nodes))
	} else if r.observer != nil && r.observer.Sample() {
		run.records = make([]record, len(run.plan.nodes))
		defer run.report(r.observer, time.Now())
	}
	err = run.answer(ctx, timeout/patienceShare, request.Why)
	if request.Debug != nil {
		if run.result.Trace = run.trace(began, request.Debug.Candidates); err != nil {
			return &query.TracedError{Err: err, Trace: run.result.Trace}
		}
	}
	if err != nil {
		return err
	}
	return respond(&run.result)
}

// answer fills in the run's result.
func (r *run) answer(ctx context.Context, patience time.Duration, why []string) (err error) {
	if err := r.checkChains(); err != nil {
		return err
	}
	x := r.callerContext(&r.bound)
	for _, bound := range r.plan.bound {
		if r.Operands[bound.Slot], err = x.Resolve(bound.Operand); err != nil {
			return fault.At(bound.node, err)
		}
		if err := x.Work(1 + r.Operands[bound.Slot].Len()); err != nil {
			return err
		}
	}
	if err := r.execute(ctx, patience); err != nil {
		return err
	}
	x.Arena = r.callerArena()
	if err := r.collect(x); err != nil || why == nil {
		return err
	}
	r.result.Why, err = r.why(x, why)
	return err
}

// prepare finds a request's plan and readies a run of it, which then owns the view.
func (r *Runner) prepare(ctx context.Context, request *query.Request, remotePlan string, view table.View) (*run, time.Duration, error) {
	longest := time.Duration(r.limits.TimeoutMS) * time.Millisecond
	timeout := cmp.Or(request.Timeout, min(query.DefaultTimeout, longest))
	if timeout > longest {
		return nil, 0, limits.Exceeded(fmt.Sprintf("timeout_ms %d", timeout.Milliseconds()), "timeout_ms", r.limits.TimeoutMS)
	}
	if len(request.Why) > query.MaxWhy {
		return nil, 0, fault.New(fault.TooLarge, "why asks about %d ids, past the limit of %d", len(request.Why), query.MaxWhy)
	}
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline))
	}
	if err := ctx.Err(); err != nil {
		return nil, 0, fault.From(err)
	}
	doc, err := r.plans.document(request.DAG, remotePlan)
	if err != nil {
		return nil, 0, err
	}
	bindings, err := doc.bind(request.Params, make([]binding, 0, 8))
	if err != nil {
		return nil, 0, err
	}
	var peers *table.Peers
	if r.peers != nil {
		peers = r.peers.Known()
	}
	p, err := r.plans.plan(doc, view.Catalog(), peers, bindings)
	if err != nil && doc.shipped != nil {
		err = schemaMismatch(err)
	}
	if err != nil {
		return nil, 0, err
	}
	if !r.open.TryRLock() {
		return nil, 0, errClosed
	}
	return r.newRun(p, view, bindings), timeout, nil
}
