package dag

import (
	"errors"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/parallel"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
)

// Run implements sched.Work.
func (r *run) Run(index int32, worker int) (suspended bool) {
	if r.Stopped.Load() {
		return false
	}
	n := r.plan.nodes[index]
	if r.errand != nil && n.piece != r.errand {
		return false
	}
	if n.mayWait {
		if r.scattered(n) && n != n.chain.last() {
			return false // the last node of a chain runs it all
		}
		if n.away || n.stores != nil || r.scattered(n) || slices.ContainsFunc(n.tables, r.View.Remote) {
			go r.runSuspended(n)
			return true
		}
	}
	x := r.runner.contexts[worker]
	x.Join(&r.Request, r.arena(worker))
	r.step(x, n, worker)
	x.View = nil // an idle worker must not keep an old release in memory
	return false
}

var suspendedContexts = sync.Pool{New: func() any { return op.NewContext() }}

// runSuspended runs a node that may wait on the network, so that no worker does.
// Its goroutine is the continuation.
func (r *run) runSuspended(n *node) {
	parallel.GrowStack()
	x := suspendedContexts.Get().(*op.Context)
	r.waiting[n.index] = arena.Get()
	r.waited.Store(true)
	x.Join(&r.Request, r.waiting[n.index])
	switch x.NodeDeadline = (time.Time{}); {
	case n.away:
		r.send(x, n.piece)
	case r.scattered(n):
		r.gather(x, n.chain)
	default:
		r.step(x, n, -1)
	}
	x.Temp.Reset()
	x.View = nil
	suspendedContexts.Put(x)
	r.runner.scheduler.Resume(&r.execution, int32(n.index))
}

func (r *run) step(x *op.Context, n *node, worker int) {
	if r.records != nil {
		r.records[n.index].start, r.records[n.index].worker = time.Now(), worker
	}
	x.Node, x.Inputs, x.Dropped, x.NodeDeadline = n.index, n.inputs, 0, time.Time{}
	out, err := r.attempt(x, n)
	x.Temp.Reset()
	// Time and entries are the whole request's: with either used up, no later node could run.
	fatal := err != nil && (!r.Value(n.optional).Bool() || errors.Is(err, op.ErrRequestTimeout) || r.Spent.Load() > int64(r.Limits.Entries))
	switch {
	case fatal:
		out = nil
	case err != nil:
		r.note(n, note{degraded: err})
		out = r.cut(x, n, r.passedOn(x, n))
	case x.Dropped > 0:
		r.note(n, note{dropped: x.Dropped})
	}
	r.Outputs[n.index] = out
	if r.records != nil {
		r.records[n.index].end, r.records[n.index].err = time.Now(), err
		r.records[n.index].ended.Store(true)
	}
	if fatal {
		r.end(fault.At(n.name, err))
	}
}

func (r *run) note(n *node, what note) {
	r.notes[n.index] = what
	r.noted.Store(true)
}

// attempt makes a node's output, or fails that node alone, even by a panic.
func (r *run) attempt(x *op.Context, n *node) (out *batch.Batch, err error) {
	before, returned := debug.SetPanicOnFault(true), false
	defer func() {
		if debug.SetPanicOnFault(before); !returned {
			err = n.panicked(recover())
		}
	}()
	out, err = r.output(x, n) // apart, since the compiler inlines deferred calls only around few returns
	returned = true
	return out, err
}

func (n *node) panicked(cause any) error {
	if err := fault.Mapped(cause); err != nil {
		return err
	}
	slog.Error("an operator panicked", "node", n.name, "cause", cause, "stack", string(debug.Stack()))
	return fault.New(fault.Internal, "%s failed unexpectedly: %v", n.operator.Name, cause)
}

func (r *run) output(x *op.Context, n *node) (out *batch.Batch, err error) {
	if n.guarded {
		if instead, err := r.admit(x, n); instead != nil || err != nil {
			return instead, err
		}
	}
	if x.Need = op.All; n.cuts {
		x.Need = r.need(n)
	}
	if out, err = n.run(x); err != nil {
		return nil, err
	}
	if n.operator.Recall && out.Len() > 0 {
		out.SetChannel(n.index)
	}
	if !x.NodeDeadline.IsZero() && time.Until(x.NodeDeadline) < 0 {
		return nil, op.ErrNodeTimeout
	}
	return r.cut(x, n, out), r.Charge(out.Len())
}

// admit readies a node to run or, if it is skipped, returns its output.
func (r *run) admit(x *op.Context, n *node) (instead *batch.Batch, err error) {
	wrongOperand := r.resolveOperands(x, n)
	if open, err := n.gatesOpen(x); !open {
		return r.skip(n, batch.None), err
	}
	if n.when != nil {
		if holds, err := x.Holds(n.when); !holds {
			return r.skip(n, r.cut(x, n, r.passedOn(x, n))), err
		}
	}
	if wrongOperand != nil {
		return nil, wrongOperand
	}
	allowed, err := nodeTimeout(r.Value(n.timeout), r.Limits)
	if err != nil {
		return nil, err
	} else if allowed > 0 {
		x.NodeDeadline = time.Now().Add(allowed)
	}
	if n.away { // it gets here only if its peer has failed
		return nil, r.sending.pieces[n.piece.number].failure
	}
	return nil, nil
}

func (n *node) gatesOpen(x *op.Context) (bool, error) {
	for _, gate := range n.gates {
		if open, err := x.Holds(gate); !open {
			return false, err
		}
	}
	return true, nil
}

func (r *run) skip(n *node, out *batch.Batch) *batch.Batch {
	if r.records != nil {
		r.records[n.index].skipped = true
	}
	return out
}

func (r *run) need(n *node) int { return min(r.Count(n.offset)+r.Count(n.limit), op.All) }

// resolveOperands evaluates the arguments that read other nodes. One that is wrong
// takes its default, as an optional node is still cut after it fails.
func (r *run) resolveOperands(x *op.Context, n *node) (first error) {
	for _, o := range n.operands {
		v, err := x.Resolve(o)
		if err != nil {
			v, _ = o.Arg.Check(value.Value{}, r.Limits)
			first = err
		}
		r.Operands[o.Slot] = v
	}
	return first
}

func nodeTimeout(ms value.Value, bounds *limits.Limits) (time.Duration, error) {
	switch {
	case ms.IsNull():
		return 0, nil
	case ms.Float() <= 0:
		return 0, fault.Bad("timeout_ms is %s, but needs a number above 0", ms)
	case ms.Float() > float64(bounds.TimeoutMS):
		return 0, limits.Exceeded("timeout_ms "+ms.String(), "timeout_ms", bounds.TimeoutMS)
	}
	return query.Milliseconds(ms.Float()), nil
}

// passedOn is the output of a node that is skipped.
func (r *run) passedOn(x *op.Context, n *node) *batch.Batch {
	if n.operator.Recall || len(n.inputs) == 0 {
		return batch.None
	}
	return x.In()
}

func (r *run) cut(x *op.Context, n *node, out *batch.Batch) *batch.Batch {
	if !n.cuts {
		return out
	}
	from := min(r.Count(n.offset), out.Len())
	to := min(from+r.Count(n.limit), out.Len())
	if to-from == out.Len() {
		return out
	}
	return out.Slice(x.Arena, from, to)
}
