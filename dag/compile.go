package dag

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/trawl/trawl/dag/internal/plan"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
)

var errCompileTimeout = fault.New(fault.Timeout, "%v while its DAG was compiled", op.ErrRequestTimeout)

// document returns a DAG as parsed, and how long parsing took.
func (r *Runner) document(ctx context.Context, text, remotePlan string, timeout time.Duration,
) (doc *plan.Document, took time.Duration, err error) {
	if cached := r.plans.Parsed(text, remotePlan); cached != nil {
		return cached, 0, nil
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err = limits.Decode(ctx, len(text)+len(remotePlan), func() (err error) {
		doc, err = r.plans.Document(text, remotePlan)
		return err
	})
	return doc, time.Since(began), err
}

// compile makes a plan for a request, which has so long left.
func (r *Runner) compile(ctx context.Context, job *plan.Compilation, s *share, left time.Duration) (*plan.Plan, error) {
	p, err := r.compileInTurn(ctx, job, s, left)
	// A stored DAG whose callers all have short deadlines would otherwise never get its plan.
	cutShort := errors.Is(err, errCompileTimeout) || err != nil && ctx.Err() != nil
	if cutShort && s.stored && s.finishing.CompareAndSwap(false, true) && r.inFlight.enter() {
		go r.finishCompiling(job, s)
	}
	return p, err
}

func (r *Runner) finishCompiling(job *plan.Compilation, s *share) {
	defer r.inFlight.leave()
	defer s.finishing.Store(false)
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("compiling a DAG panicked", "cause", cause, "stack", string(debug.Stack()))
		}
	}()
	longest := time.Duration(r.limits.TimeoutMS) * time.Millisecond
	_, _ = r.compileInTurn(context.Background(), job, s, longest) // the next request meets any fault itself
}

// compileInTurn compiles on a borrowed worker, so that it is admitted, shed and stopped as a run is.
func (r *Runner) compileInTurn(ctx context.Context, job *plan.Compilation, s *share, left time.Duration,
) (*plan.Plan, error) {
	deadline := time.Now().Add(left)
	stopped := func() error {
		if err := ctx.Err(); err != nil {
			return fault.From(err)
		}
		if time.Until(deadline) < 0 {
			return errCompileTimeout
		}
		return nil
	}
	if r.grouped == nil {
		return job.Run(stopped)
	}
	turn := r.grouped.NewTurn(s.workers)
	if !turn.Begin(ctx.Done(), left/queueShare) {
		if err := stopped(); err != nil {
			return nil, err
		}
		return nil, errOverloaded
	}
	defer turn.Rest()
	return job.Run(func() error {
		if turn.Over(time.Now()) && !turn.Wait(time.After(time.Until(deadline))) {
			return errCompileTimeout
		}
		return stopped()
	})
}
