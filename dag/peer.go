package dag

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/internal/plan"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
)

// peerCalls is one request's calls to peer clusters.
type peerCalls struct {
	run    *run
	ctx    context.Context // ends with the request
	cancel context.CancelFunc
	client remote.PeerClient

	// By fragment.
	warnings [][]string
	verdicts []map[string][]query.Verdict
}

// newPeerCalls also names the request, so that the peers log it under the same trace id.
func newPeerCalls(ctx context.Context, r *run, request *query.Request) (*peerCalls, error) {
	r.result.TraceID = cmp.Or(request.TraceID, query.NewTraceID())
	client, err := r.runner.peers.Prepare(&query.Request{
		DAG: request.DAG, Params: request.Params, Partial: request.Partial, TraceID: r.result.TraceID,
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	return &peerCalls{
		run: r, ctx: ctx, cancel: cancel, client: client,
		warnings: make([][]string, len(r.plan.Fragments)),
		verdicts: make([]map[string][]query.Verdict, len(r.plan.Fragments)),
	}, nil
}

// execute has a peer run a fragment. If the peer cannot, each node fails as it would by itself.
func (p *peerCalls) execute(x *op.Context, f *plan.Fragment) (fatal error) {
	if noneChosen(x, f.Nodes) {
		return p.run.skipAll(x, f.Nodes)
	}
	began := time.Now()
	result, err := p.call(x, f, peerDeadline(x, f), nil)
	if err == nil {
		err = p.takeResult(x, f, result, began)
	}
	switch {
	case err == nil:
		return nil
	case x.Work(0) != nil:
		return fault.At(f.Leader().Name, op.ErrRequestTimeout)
	case fault.From(err).Node != "" && fault.From(err).Code != fault.Timeout:
		return err
	case errors.Is(err, context.DeadlineExceeded) || fault.From(err).Code == fault.Timeout:
		err = fault.New(fault.Timeout, "it did not answer in time")
	}
	failure := fmt.Errorf("peer cluster %s: %w", f.Cluster, err)
	failing := func(*op.Context) (*batch.Batch, error) { return nil, failure }
	for _, n := range f.Nodes {
		if x.Stopped() {
			break
		}
		if err := p.run.executeNode(x, n, failing, offWorkers); err != nil {
			return err
		}
	}
	return nil
}

func (p *peerCalls) call(x *op.Context, f *plan.Fragment, due time.Time, why []string) (*remote.FragmentResult, error) {
	if !f.Leader().Compiled() {
		return nil, fault.New(fault.Unavailable, "it has not answered since this node started, so its tables are not known")
	}
	whole := p.run.plan
	request, err := newFragment(x, whole, f.Reads, projection{columns: whole.Wanted, channels: true, toPeer: true})
	if err != nil {
		return nil, err
	}
	request.Kind, request.Node = remote.Peer, f.Leader().Name
	request.Plan, request.Why = whole.RemotePlans[f.Cluster], why
	ctx, cancel := context.WithDeadline(p.ctx, due)
	defer cancel()
	x.Rest()
	return p.client(ctx, f.Cluster, request)
}

// peerDeadline is when to give up on a peer: once the fragment's nodes have had their own timeouts,
// if all have one, or, if all are optional, while there is still time to go on without them.
func peerDeadline(x *op.Context, f *plan.Fragment) time.Time {
	left := time.Until(x.Deadline)
	optional := true
	var longest time.Duration
	ends := map[int]time.Duration{}
	for _, n := range f.Nodes {
		optional = optional && knownEarly(x, n.Optional).Bool()
		allowed, _ := plan.NodeTimeout(knownEarly(x, n.Timeout), x.Limits) // the peer refuses a wrong one
		if allowed == 0 {
			allowed = left
		}
		for _, earlier := range n.After {
			ends[n.Index] = max(ends[n.Index], ends[earlier])
		}
		ends[n.Index] += allowed
		longest = max(longest, ends[n.Index])
	}
	if optional {
		left -= left / reserveShare
	}
	return time.Now().Add(min(left, longest))
}

// reserveShare is the part of the time left that an optional fragment may not use.
const reserveShare = 4

// knownEarly returns an operand's value, or null if it hangs on another node.
func knownEarly(x *op.Context, o *op.Operand) value.Value {
	if o.Term != nil && o.Term.Reads(op.First) {
		return value.Value{}
	}
	return x.Value(o)
}

func (p *peerCalls) takeResult(x *op.Context, f *plan.Fragment, result *remote.FragmentResult, began time.Time) error {
	if len(result.Outputs) != len(f.Nodes) {
		return remote.ErrPlanMismatch
	}
	for i, n := range f.Nodes {
		if err := decodeOutput(x, p.run.plan, n, &result.Outputs[i]); err != nil {
			return err
		}
	}
	if err := x.Charge(int(result.Spent)); err != nil {
		return fault.At(f.Leader().Name, err)
	}
	for i, n := range f.Nodes {
		p.run.ranRemotely(x, n, &result.Outputs[i], began)
	}
	for _, warning := range result.Warnings {
		p.warnings[f.Number] = append(p.warnings[f.Number], fmt.Sprintf("peer cluster %s: %s", f.Cluster, warning))
	}
	return nil
}

// verdict has the peer run a node's fragment once more, to explain all the ids asked about.
func (p *peerCalls) verdict(x *op.Context, n *plan.Node, asked []string, id string) (query.Verdict, error) {
	f := n.Fragment
	if p.verdicts[f.Number] == nil {
		result, err := p.call(x, f, x.Deadline, asked)
		if err != nil {
			return query.Verdict{}, fmt.Errorf("peer cluster %s: %w", f.Cluster, err)
		}
		p.verdicts[f.Number] = result.Why
	}
	verdicts := p.verdicts[f.Number][id]
	i := slices.IndexFunc(verdicts, func(v query.Verdict) bool { return v.Node == n.Name })
	if i >= 0 && verdicts[i].Outcome != query.Kept {
		return verdicts[i], nil
	}
	return op.Verdict(query.Absent,
		"was left out for a reason that no longer holds, as the peer's tables have changed since"), nil
}
