package node

import (
	"cmp"
	"context"
	"runtime/debug"
	"sync"
	"time"

	"github.com/trawl/trawl/engine/internal/served"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

// answer completes a result on its way to the caller. It is pooled, with its method
// value, because a closure would cost each request an allocation.
type answer struct {
	dag     string
	served  *served.Log
	release string
	variant string
	traceID string
	began   time.Time
	emit    func(*query.Result) error
	finish  func(*query.Result) error
}

var answers = sync.Pool{New: func() any {
	a := new(answer)
	a.finish = a.complete
	return a
}}

func (a *answer) complete(r *query.Result) error {
	r.Release = a.release
	r.Variant = a.variant
	r.Shards, r.Answered = 1, 1
	r.Took = time.Since(a.began)
	r.TraceID = cmp.Or(a.traceID, r.TraceID)
	if r.TraceID == "" {
		r.TraceID = query.NewTraceID()
	}
	err := a.emit(r)
	if err == nil && r.Logged != nil { // by now a proxy has said how many shards answered
		a.served.Add(a.dag, r)
	}
	return err
}

// DAG returns the JSON of a stored DAG of the current release.
func (n *Node) DAG(name string) (string, error) {
	view, err := n.Pin()
	if err != nil {
		return "", err
	}
	defer view.Unpin()
	return view.DAG(name)
}

// AppendAnswer runs a request, and appends the JSON of its result.
func (n *Node) AppendAnswer(ctx context.Context, dst []byte, req *query.Request) ([]byte, error) {
	err := n.Query(ctx, req, func(r *query.Result) error {
		dst = r.AppendJSON(dst)
		return nil
	})
	return dst, err
}

// Query runs a request on the current view, filling in req.DAG if it names a stored
// one. The result is valid only during emit.
func (n *Node) Query(ctx context.Context, req *query.Request, emit func(*query.Result) error) error {
	view, err := n.views.pinWhole()
	if err != nil {
		return err
	}
	return n.Run(ctx, req, view, view, emit)
}

// Run runs a request on a view, which it reads through another and unpins through that.
func (n *Node) Run(
	ctx context.Context, req *query.Request, view *View, through table.View, emit func(*query.Result) error,
) (err error) {
	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
	began := time.Now()
	n.demand.note()
	if err := view.Resolve(req); err != nil {
		through.Unpin()
		return err
	}
	a := answers.Get().(*answer)
	*a = answer{release: view.Release(), traceID: req.TraceID, began: began, emit: emit, finish: a.finish}
	a.variant = req.Served
	a.dag, a.served = req.Name, n.Served
	err = n.runner.Run(ctx, req, through, a.finish)
	*a = answer{finish: a.finish}
	answers.Put(a)
	return err
}
