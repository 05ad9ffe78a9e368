package dag

import (
	"cmp"
	"context"
	"time"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
)

// answerApart answers what does not run the whole plan: an errand, or a request to explain.
func (r *run) answerApart(ctx context.Context, request *query.Request, began time.Time, respond func(*query.Result) error) (err error) {
	switch isErrand := request.Errand != nil; {
	case isErrand != r.plan.shipped:
		err = errShipment
	case isErrand:
		err = r.runErrand(ctx, request.Errand, began, r.Deadline.Sub(began)/patienceShare)
	default:
		err = r.explain()
	}
	if err != nil {
		return err
	}
	return respond(&r.result)
}

// runErrand runs one piece of another cluster's request, and fills in the result's report.
func (r *run) runErrand(ctx context.Context, errand *query.Errand, began time.Time, patience time.Duration) error {
	if errand.Piece < 0 || errand.Piece >= len(r.plan.pieces) || r.plan.pieces[errand.Piece].leader().away {
		return errShipment
	}
	r.errand, r.Now, r.Traced = r.plan.pieces[errand.Piece], errand.Now, errand.Traced || errand.Why != nil
	r.records = make([]record, len(r.plan.nodes))
	x := r.callerContext(r.callerArena())
	defer x.Temp.Reset()
	if err := cmp.Or(r.checkChains(), r.landAll(x, r.errand.reads, errand.Inputs), r.bindOperands(x, r.errand.nodes)); err != nil {
		return err
	}
	r.Spent.Store(errand.Spent)
	if err := r.execute(ctx, patience); err != nil {
		return err
	}
	report := &query.Report{Spent: r.Spent.Load() - errand.Spent}
	for _, n := range r.errand.nodes {
		list, err := r.reportOn(x, n, began)
		if err != nil {
			return err
		}
		report.Nodes = append(report.Nodes, list)
	}
	var err error
	if r.result.Report, r.result.TraceID = report, errand.TraceID; errand.Why != nil {
		report.Why, err = r.why(x, errand.Why)
	}
	return err
}

func (r *run) reportOn(x *op.Context, n *node, began time.Time) (list query.Carried, err error) {
	if list.Node = n.name; n.exported || r.Traced {
		list, err = r.carry(x, n)
	}
	note, record := r.notes[n.index], &r.records[n.index]
	if list.Dropped, list.Skipped = note.dropped, record.skipped; note.degraded != nil {
		list.Degraded = fault.From(note.degraded)
	}
	if r.Traced && r.Shards != nil {
		list.Member = cmp.Or(record.members, r.Shards.Member())
	}
	list.Start, list.End = record.start.Sub(began), record.end.Sub(began)
	return list, err
}

// outgrown words the failure to compile what another cluster has compiled.
func outgrown(cause error) error {
	return fault.New(fault.Unavailable, "its release does not fit the plan that it was sent: %v", cause)
}

// explain describes the plan, and runs none of it.
func (r *run) explain() error {
	r.result.Trace = new(query.Trace)
	for _, n := range r.plan.nodes {
		r.result.Trace.Nodes = append(r.result.Trace.Nodes, r.describe(n))
	}
	return r.checkChains()
}
