package dag

import (
	"errors"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/internal/plan"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
)

// offWorkers stands for the worker of a node that ran on none.
const offWorkers = -1

// executeNode gives a node the output that its operator makes. It returns only an error that
// ends the request, and notes that of an optional node.
func (r *run) executeNode(x *op.Context, n *plan.Node, operator op.Run, worker int) (fatal error) {
	if r.records != nil {
		r.records[n.Index].start = time.Now()
		r.records[n.Index].worker = worker
	}
	x.Node, x.Inputs = n.Index, n.Inputs
	x.Dropped = 0
	x.LostShards = nil
	x.NodeDeadline = time.Time{}
	out, err := r.isolatedOutput(x, n, operator)
	switch {
	case err != nil && isFatal(x, n, err):
		out = nil
		fatal = fault.At(n.Name, err)
	case err != nil:
		r.note(n, note{degraded: err})
		out = applyLimit(x, n, passedOn(x, n))
	case x.Dropped > 0:
		r.note(n, note{dropped: x.Dropped})
	}
	if fatal == nil && (x.LostShards != nil || r.AnyIncomplete.Load()) {
		out = r.settlePartial(x, n, out)
	}
	x.Temp.Reset()
	r.Outputs[n.Index] = out
	if r.records != nil {
		r.records[n.Index].finish(time.Now(), err)
	}
	return fatal
}

// isFatal reports whether a node's failure ends the request. Time and entries are the whole
// request's: with either used up, no later node could run.
func isFatal(x *op.Context, n *plan.Node, err error) bool {
	return !x.Value(n.Optional).Bool() || errors.Is(err, op.ErrRequestTimeout) || x.Spent.Load() > int64(x.Limits.Entries)
}

// isolatedOutput makes a node's output, or fails that node alone, even by a panic.
func (r *run) isolatedOutput(x *op.Context, n *plan.Node, operator op.Run) (out *batch.Batch, err error) {
	before := debug.SetPanicOnFault(true)
	returned := false
	defer func() {
		debug.SetPanicOnFault(before)
		if !returned {
			err = panicError(n, recover())
		}
	}()
	out, err = r.output(x, n, operator) // apart, since the compiler inlines deferred calls only around few returns
	returned = true
	return out, err
}

func panicError(n *plan.Node, cause any) error {
	if err := fault.Mapped(cause); err != nil {
		return err
	}
	slog.Error("an operator panicked", "node", n.Name, "cause", cause, "stack", string(debug.Stack()))
	return fault.New(fault.Internal, "%s failed unexpectedly: %v", n.Operator.Name, cause)
}

func (r *run) output(x *op.Context, n *plan.Node, operator op.Run) (*batch.Batch, error) {
	if r.AnyIncomplete.Load() && r.anyIncomplete(n.Checks) { // so its conditions cannot be checked
		return batch.None, nil
	}
	if n.Guarded {
		instead, err := admit(x, n)
		if instead != nil && r.records != nil {
			r.records[n.Index].skipped = true
		}
		if instead != nil || err != nil {
			return instead, err
		}
	}
	x.Need = op.All
	if n.Limited {
		x.Need = need(x, n)
	}
	out, err := operator(x)
	if err != nil {
		return nil, err
	}
	if n.Operator.Recall && out.Len() > 0 {
		out.SetChannel(n.Index)
	}
	if !x.NodeDeadline.IsZero() && time.Until(x.NodeDeadline) < 0 {
		return nil, op.ErrNodeTimeout
	}
	if !r.execution.Alone() {
		err = r.Charge(out.Len())
	} else if !r.ChargeAlone(out.Len()) {
		err = r.TooManyEntries()
	}
	if n.Limited {
		out = applyLimit(x, n, out)
	}
	return out, err
}

// admit readies a node to run or, if it is skipped, returns its output.
func admit(x *op.Context, n *plan.Node) (instead *batch.Batch, err error) {
	wrongOperand := resolveOperands(x, n)
	if open, err := gatesOpen(x, n); !open {
		return batch.None, err
	}
	if n.When != nil {
		if holds, err := x.Holds(n.When); !holds {
			return applyLimit(x, n, passedOn(x, n)), err
		}
	}
	if wrongOperand != nil {
		return nil, wrongOperand
	}
	allowed, err := plan.NodeTimeout(x.Value(n.Timeout), x.Limits)
	if allowed > 0 {
		x.NodeDeadline = time.Now().Add(allowed)
	}
	return nil, err
}

func gatesOpen(x *op.Context, n *plan.Node) (bool, error) {
	if !chosen(x, n) {
		return false, nil
	}
	for _, gate := range n.Gates {
		if open, err := x.Holds(gate); !open {
			return false, err
		}
	}
	return true, nil
}

// resolveOperands evaluates the arguments that read other nodes. One that is wrong
// takes its default, as an optional node's limit still applies after it fails.
func resolveOperands(x *op.Context, n *plan.Node) (wrong error) {
	for _, o := range n.Operands {
		v, err := x.Resolve(o)
		if err != nil {
			v, _ = o.Arg.Check(value.Value{}, x.Limits)
			wrong = err
		}
		x.Operands[o.Slot] = v
	}
	return wrong
}

// passedOn is the output of a node that is skipped.
func passedOn(x *op.Context, n *plan.Node) *batch.Batch {
	if n.Operator.Recall || n.Operator.Inputs == op.NoInput || len(n.Inputs) == 0 {
		return batch.None
	}
	return x.In()
}

// need is a node's offset plus its limit.
func need(x *op.Context, n *plan.Node) int { return min(x.Count(n.Offset)+x.Count(n.Limit), op.All) }

func applyLimit(x *op.Context, n *plan.Node, out *batch.Batch) *batch.Batch {
	if !n.Limited {
		return out
	}
	from := min(x.Count(n.Offset), out.Len())
	to := min(from+x.Count(n.Limit), out.Len())
	if to-from == out.Len() {
		return out
	}
	return out.Slice(x.Arena, from, to)
}
