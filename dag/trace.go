package dag

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/dag/internal/plan"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
)

// record is what a node did, kept only for a request that is timed, or asks for debug or why.
type record struct {
	start, end time.Time
	worker     int
	members    string // that ran it, if it is in a chain
	skipped    bool
	err        error
	ended      atomic.Bool // the rest may be read; a failed request leaves nodes running
}

func (r *record) finish(end time.Time, err error) {
	r.end, r.err = end, err
	r.ended.Store(true)
}

// ranRemotely notes how a node ran on the shards or in a peer, by a call that began at the given time.
func (r *run) ranRemotely(x *op.Context, n *plan.Node, how *remote.NodeOutput, began time.Time) {
	what := note{dropped: how.Dropped}
	if how.Degraded != nil {
		what.degraded = how.Degraded
	}
	r.note(n, what)
	if r.records == nil || n.Remote && !r.Traced { // an observer hears only of this cluster's nodes
		return
	}
	_ = resolveOperands(x, n) // for why; whoever ran the node has reported any fault in them
	record := &r.records[n.Index]
	record.start, record.worker = began.Add(how.Start), offWorkers
	record.members, record.skipped = how.Member, how.Skipped
	record.finish(began.Add(how.End), what.degraded)
}

// trace describes the nodes that have ended so far.
func (r *run) trace(began time.Time, candidates int) *query.Trace {
	micros := func(t time.Time) float64 { return float64(t.Sub(began).Nanoseconds()) / 1000 }
	trace := &query.Trace{Nodes: make([]query.NodeTrace, len(r.plan.Nodes))}
	for i, n := range r.plan.Nodes {
		t, record := &trace.Nodes[i], &r.records[i]
		*t = describe(r.plan, n)
		if !record.ended.Load() {
			continue
		}
		t.Status, t.Worker = query.StatusOK, record.worker
		t.StartUS, t.EndUS = micros(record.start), micros(record.end)
		t.WaitUS = t.StartUS
		t.Member = record.members
		if r.Shards != nil && !n.Remote {
			t.Member = cmp.Or(t.Member, r.Shards.Member())
		}
		for _, earlier := range n.After {
			t.WaitUS = min(t.WaitUS, max(0, micros(record.start)-micros(r.records[earlier].end)))
		}
		if record.err != nil {
			t.Status, t.Error = query.StatusFailed, fault.From(fault.At(n.Name, record.err))
		} else if record.skipped {
			t.Status = query.StatusSkipped
		}
		if out := r.Outputs[i]; out != nil {
			t.Count = out.Len()
			// All the nodes together show no more than one node may return.
			for row := range min(t.Count, candidates, max(query.DefaultTraceCandidates, r.Limits.Limit/len(r.plan.Nodes))) {
				id := strings.Clone(r.Space.ID(out.IDs[row]))
				t.Candidates = append(t.Candidates, query.TraceCandidate{ID: id, Score: out.Scores[row]})
			}
		}
	}
	return trace
}

// describe gives what the plan alone says of a node.
func describe(p *plan.Plan, n *plan.Node) query.NodeTrace {
	t := query.NodeTrace{
		ID: n.Name, Op: n.Operator.Name, Status: query.StatusNotRun,
		Inputs: []string{}, Candidates: []query.TraceCandidate{},
	}
	for _, input := range n.Inputs {
		t.Inputs = append(t.Inputs, p.Nodes[input.Node].Name)
	}
	for _, earlier := range n.After {
		if !slices.ContainsFunc(n.Inputs, func(input op.Input) bool { return input.Node == earlier }) {
			t.Reads = append(t.Reads, p.Nodes[earlier].Name)
		}
	}
	t.Tables, t.Cluster = n.TableNames(), n.Cluster
	if n.Fragment != nil {
		t.Call = n.Fragment.Number + 1
	}
	return t
}

// describePlan is the trace of a plan that does not run.
func describePlan(p *plan.Plan) *query.Trace {
	trace := new(query.Trace)
	for _, n := range p.Nodes {
		trace.Nodes = append(trace.Nodes, describe(p, n))
	}
	return trace
}
