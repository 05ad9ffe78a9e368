package dag

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/dag/op"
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

// trace describes the nodes that have ended so far.
func (r *run) trace(began time.Time, candidates int) *query.Trace {
	micros := func(t time.Time) float64 { return float64(t.Sub(began).Nanoseconds()) / 1000 }
	trace := &query.Trace{Nodes: make([]query.NodeTrace, len(r.plan.nodes))}
	for i, n := range r.plan.nodes {
		t, record := &trace.Nodes[i], &r.records[i]
		*t = r.describe(n)
		if !record.ended.Load() {
			continue
		}
		t.Status, t.Worker, t.StartUS, t.EndUS = query.StatusOK, record.worker, micros(record.start), micros(record.end)
		t.WaitUS = t.StartUS
		if t.Member = record.members; r.Shards != nil && !n.away {
			t.Member = cmp.Or(t.Member, r.Shards.Member())
		}
		for _, earlier := range n.after {
			t.WaitUS = min(t.WaitUS, max(0, micros(record.start)-micros(r.records[earlier].end)))
		}
		if record.err != nil {
			t.Status, t.Error = query.StatusFailed, fault.From(fault.At(n.name, record.err))
		} else if record.skipped {
			t.Status = query.StatusSkipped
		}
		if out := r.Outputs[i]; out != nil {
			t.Count = out.Len()
			// All the nodes together show no more than one node may return.
			for row := range min(t.Count, candidates, max(query.DefaultTraceCandidates, r.Limits.Limit/len(r.plan.nodes))) {
				t.Candidates = append(t.Candidates, query.TraceCandidate{ID: strings.Clone(r.Space.ID(out.IDs[row])), Score: out.Scores[row]})
			}
		}
	}
	return trace
}

// describe gives what the plan alone says of a node.
func (r *run) describe(n *node) query.NodeTrace {
	t := query.NodeTrace{ID: n.name, Op: n.operator.Name, Status: query.StatusNotRun, Inputs: []string{}, Candidates: []query.TraceCandidate{}}
	for _, input := range n.inputs {
		t.Inputs = append(t.Inputs, r.plan.nodes[input.Node].name)
	}
	for _, earlier := range n.after {
		if !slices.ContainsFunc(n.inputs, func(input op.Input) bool { return input.Node == earlier }) {
			t.Reads = append(t.Reads, r.plan.nodes[earlier].name)
		}
	}
	if t.Tables, t.Cluster = n.tableNames(), n.cluster; n.piece != nil {
		t.Call = n.piece.number + 1
	}
	return t
}

// explain describes the plan, and runs none of it.
func (r *run) explain() error {
	r.result.Trace = new(query.Trace)
	for _, n := range r.plan.nodes {
		r.result.Trace.Nodes = append(r.result.Trace.Nodes, r.describe(n))
	}
	return r.checkChains()
}
