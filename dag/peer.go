package dag

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
)

// sending is one request's dealings with peer clusters.
type sending struct {
	ctx    context.Context // ends with the request
	client remote.PeerClient
	pieces []sent
}

// sent is what became of one piece.
type sent struct {
	failure  error
	warnings []string
	why      map[string][]query.Verdict
}

// beginSending returns what calls off the errands that are still under way.
func (r *run) beginSending(ctx context.Context, request *query.Request) (context.CancelFunc, error) {
	traceID := cmp.Or(request.TraceID, query.NewTraceID())
	client, err := r.runner.peers.Prepare(&query.Request{
		DAG: request.DAG, Params: request.Params, Partial: request.Partial, TraceID: traceID,
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	r.sending = &sending{ctx: ctx, client: client, pieces: make([]sent, len(r.plan.pieces))}
	r.result.TraceID = traceID
	return cancel, nil
}

// send has a peer run a piece. If the peer cannot, each node fails as it would by itself.
func (r *run) send(x *op.Context, piece *peerPiece) {
	began := time.Now()
	report, err := r.call(x, piece, r.due(piece), nil)
	if err == nil {
		err = r.takeReport(x, piece, report, began)
	}
	switch {
	case err == nil:
		return
	case x.Work(0) != nil:
		r.end(fault.At(piece.leader().name, op.ErrRequestTimeout))
		return
	case fault.From(err).Node != "" && fault.From(err).Code != fault.Timeout:
		r.end(err)
		return
	case errors.Is(err, context.DeadlineExceeded) || fault.From(err).Code == fault.Timeout:
		err = fault.New(fault.Timeout, "it did not answer in time")
	}
	r.sending.pieces[piece.number].failure = fmt.Errorf("peer cluster %s: %w", piece.cluster, err)
	for _, n := range piece.nodes {
		if !r.Stopped.Load() {
			r.step(x, n, -1)
		}
	}
}

func (r *run) call(x *op.Context, piece *peerPiece, due time.Time, why []string) (*remote.FragmentResult, error) {
	if piece.leader().catalog == nil {
		return nil, fault.New(fault.Unavailable, "it has not answered since this node started, so its tables are not known")
	}
	request, err := newFragment(x, r.plan, piece.reads, projection{columns: r.plan.wanted, channels: true})
	if err != nil {
		return nil, err
	}
	request.Kind, request.Node = remote.Peer, piece.leader().name
	request.Plan, request.Why = r.plan.shipments[piece.cluster], why
	ctx, cancel := context.WithDeadline(r.sending.ctx, due)
	defer cancel()
	return r.sending.client(ctx, piece.cluster, request)
}

// due is when to give up on a peer: once the piece's nodes have had their own timeouts, if
// all have one, or, if all are optional, while there is still time to go on without them.
func (r *run) due(piece *peerPiece) time.Time {
	left := time.Until(r.Deadline)
	optional, longest, ends := true, time.Duration(0), map[int]time.Duration{}
	for _, n := range piece.nodes {
		optional = optional && r.knownEarly(n.optional).Bool()
		allowed, _ := nodeTimeout(r.knownEarly(n.timeout), r.Limits) // the peer refuses a wrong one
		if allowed == 0 {
			allowed = left
		}
		for _, earlier := range n.after {
			ends[n.index] = max(ends[n.index], ends[earlier])
		}
		ends[n.index] += allowed
		longest = max(longest, ends[n.index])
	}
	if optional {
		left -= left / patienceShare
	}
	return time.Now().Add(min(left, longest))
}

// knownEarly returns an operand's value, or null if it hangs on another node.
func (r *run) knownEarly(o *op.Operand) value.Value {
	if o.Term != nil && o.Term.Reads(op.First) {
		return value.Value{}
	}
	return r.Value(o)
}

func (r *run) takeReport(x *op.Context, piece *peerPiece, report *remote.FragmentResult, began time.Time) error {
	if len(report.Outputs) != len(piece.nodes) {
		return remote.ErrPlanMismatch
	}
	for i, n := range piece.nodes {
		if err := decodeOutput(x, r.plan, n, &report.Outputs[i]); err != nil {
			return err
		}
	}
	if err := r.Charge(int(report.Spent)); err != nil {
		return fault.At(piece.leader().name, err)
	}
	for i, n := range piece.nodes {
		list, what := &report.Outputs[i], note{dropped: report.Outputs[i].Dropped}
		if list.Degraded != nil {
			what.degraded = list.Degraded
		}
		r.note(n, what)
		if r.Traced {
			_ = r.resolveOperands(x, n) // for why; the peer has reported any fault in them
			record := &r.records[n.index]
			record.start, record.end, record.worker, record.members = began.Add(list.Start), began.Add(list.End), -1, list.Member
			record.skipped, record.err = list.Skipped, what.degraded
			record.ended.Store(true)
		}
	}
	for _, warning := range report.Warnings {
		sent := &r.sending.pieces[piece.number]
		sent.warnings = append(sent.warnings, fmt.Sprintf("peer cluster %s: %s", piece.cluster, warning))
	}
	return nil
}

func (r *run) collectPeerWarnings() {
	for _, sent := range r.sending.pieces {
		r.result.Warnings = append(r.result.Warnings, sent.warnings...)
	}
}

// peerVerdict has the peer run the node's piece once more, to explain all the ids asked about.
func (q *inquiry) peerVerdict(h ids.Handle) (query.Verdict, error) {
	piece := q.n.piece
	sent := &q.sending.pieces[piece.number]
	if sent.why == nil {
		report, err := q.call(q.x, piece, q.Deadline, q.asked)
		if err != nil {
			return query.Verdict{}, fmt.Errorf("peer cluster %s: %w", piece.cluster, err)
		}
		sent.why = report.Why
	}
	verdicts := sent.why[q.x.IDs.ID(h)]
	if i := slices.IndexFunc(verdicts, func(v query.Verdict) bool { return v.Node == q.n.name }); i >= 0 && verdicts[i].Outcome != query.Kept {
		return verdicts[i], nil
	}
	return op.Verdict(query.Absent, "was left out for a reason that no longer holds, as the peer's tables have changed since"), nil
}
