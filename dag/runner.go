package dag

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/trawl/trawl/dag/internal/plan"
	"github.com/trawl/trawl/dag/internal/sched"
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

// Runner plans and runs requests. It is safe for concurrent use.
type Runner struct {
	limits    limits.Limits
	plans     *plan.Cache
	scheduler sched.Scheduler
	grouped   *sched.Grouped // the scheduler, unless a benchmark brought its own
	shares    *shares
	logs      bool
	observer  Observer     // may be nil
	peers     remote.Peers // may be nil
	workers   []*paced     // each is for whoever holds that worker

	coroutines coroutines

	inFlight inFlight // the runs whose last node has not ended
	closing  sync.Once
}

// queueShare is the part of its time that a request may expect to spend in a queue that lasts.
// Past that it is shed, while its caller can still try elsewhere.
const queueShare = 4

var (
	errOverloaded = fault.New(fault.Overloaded, "the node is past its capacity, and shed this request")
	errClosed     = fault.New(fault.Unavailable, "the node is shutting down")
)

// Close waits for the requests under way and stops the workers.
func (r *Runner) Close() {
	r.closing.Do(func() {
		r.inFlight.close()
		r.scheduler.Close()
		r.coroutines.close()
	})
}

// Backlog estimates how long the workers would take over the work that waits for them.
func (r *Runner) Backlog() time.Duration {
	if r.grouped == nil {
		return 0
	}
	return r.grouped.Backlog()
}

// Run answers a request from a view, calling respond unless it fails. It unpins
// the view exactly once, perhaps after it returns: a node that has run out of
// time can outlive the response.
func (r *Runner) Run(ctx context.Context, request *query.Request, view table.View,
	respond func(*query.Result) error,
) error {
	began := time.Now()
	share := r.shares.of(request.Name)
	if err := share.checkRate(began); err != nil {
		view.Unpin()
		return err
	}
	run, timeout, err := r.prepare(ctx, request, "", share, view)
	if err != nil {
		view.Unpin()
		return err
	}
	defer run.release()
	run.Now, run.Deadline = cmp.Or(request.Now, began).UnixMicro(), began.Add(timeout)
	if request.Explain {
		run.result.Trace = describePlan(run.plan)
		if err := run.plan.ChainErr; err != nil {
			return err
		}
		return respond(&run.result)
	}
	if run.plan.Fragments != nil {
		run.peers, err = newPeerCalls(ctx, run, request)
		if err != nil {
			return err
		}
		defer run.peers.cancel()
	}
	run.Logged = run.plan.Log != nil && r.picksForLog(request, run.plan.Log.Sample)
	run.Traced = request.Debug != nil || request.Why != nil
	if run.Traced {
		run.keepRecords()
	} else if r.observer != nil && r.observer.Sample() {
		run.keepRecords()
		defer report(r.observer, run.plan, run.records, time.Now())
	}
	err = run.answer(ctx, timeout, request.Why)
	if request.Debug != nil {
		run.result.Trace = run.trace(began, request.Debug.Candidates)
		if err != nil {
			return &query.TracedError{Err: err, Trace: run.result.Trace}
		}
	}
	if err != nil {
		return err
	}
	if !request.Now.IsZero() {
		run.result.Warnings = run.appendDropped(run.result.Warnings, run.plan.Running, run.plan.Fetches)
	}
	return respond(&run.result)
}

// answer fills in the run's result.
func (r *run) answer(ctx context.Context, timeout time.Duration, why []string) (err error) {
	if r.plan.ChainErr != nil {
		return r.plan.ChainErr
	}
	x := r.callerContext(&r.memory.early)
	defer r.caller.Rest()
	for _, bound := range r.plan.Bound {
		v, err := x.Resolve(bound.Operand)
		if err != nil {
			return fault.At(bound.Node, err)
		}
		r.Operands[bound.Slot] = v
		if err := x.Work(1 + v.Len()); err != nil {
			return err
		}
	}
	if err := r.execute(ctx, &r.plan.Graph, timeout); err != nil {
		return err
	}
	x.Arena = r.memory.ofCaller()
	if err := r.collect(x); err != nil || why == nil {
		return err
	}
	if r.result.Why, err = r.why(x, why); err != nil {
		return err
	}
	r.result.WhySummary = r.summarize(x, r.result.Why)
	return nil
}

// prepare finds a request's plan and readies a run of it, which then owns the view.
func (r *Runner) prepare(ctx context.Context, request *query.Request, remotePlan string,
	share *share, view table.View,
) (*run, time.Duration, error) {
	longest := time.Duration(r.limits.TimeoutMS) * time.Millisecond
	timeout := cmp.Or(request.Timeout, min(query.DefaultTimeout, longest))
	if timeout > longest {
		what := fmt.Sprintf("timeout_ms %d", timeout.Milliseconds())
		return nil, 0, limits.Exceeded(what, "timeout_ms", r.limits.TimeoutMS)
	}
	if len(request.Why) > query.MaxWhy {
		return nil, 0, fault.New(fault.TooLarge, "why asks about %d ids, past the limit of %d",
			len(request.Why), query.MaxWhy)
	}
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline))
	}
	if err := ctx.Err(); err != nil {
		return nil, 0, fault.From(err)
	}
	if !r.inFlight.enter() {
		return nil, 0, errClosed
	}
	entered := true
	defer func() {
		if entered {
			r.inFlight.leave()
		}
	}()
	doc, parsing, err := r.document(ctx, request.DAG, remotePlan, timeout)
	if err != nil {
		return nil, 0, err
	}
	bindings, err := doc.Bind(request.Params, make([]plan.Binding, 0, 8))
	if err != nil {
		return nil, 0, err
	}
	var peers *table.Peers
	if r.peers != nil {
		peers = r.peers.Known()
	}
	p, compilation := r.plans.Plan(doc, view, peers, bindings)
	if p == nil {
		p, err = r.compile(ctx, compilation, share, timeout-parsing)
	}
	if err != nil {
		return nil, 0, err
	}
	next, _ := p.Runs.Get().(*run)
	if next == nil {
		next = newRun(r, p, len(bindings))
	}
	next.begin(view, bindings)
	next.execution.Share = share.workers
	entered = false // the run leaves when it is released
	return next, timeout, nil
}
