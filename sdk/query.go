package sdk

import (
	"cmp"
	"context"
	"time"

	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/rpc/client"
	"github.com/trawl/trawl/internal/wire"
)

// Request is a query. Give either Stored or DAG.
type Request struct {
	// Stored is the name of a stored DAG, or of an experiment.
	Stored string

	// Variant forces one of the experiment's variants, whoever the caller is.
	Variant string

	// DAG is the JSON of a DAG. Nodes cache their plans by this text, so keep it the
	// same from request to request, and put what differs in Params.
	DAG string

	// Params holds the values of the DAG's parameters: bools, numbers, strings, times,
	// and slices of numbers or strings. Anything else, such as the instances of a
	// subgraph, is sent as [encoding/json] writes it.
	Params map[string]any

	// Timeout is how long the node may work: 500 ms if it is 0. An earlier deadline of
	// the context holds too, but a later one does not lengthen it.
	Timeout time.Duration

	// Now, unless zero, is what now() returns in expressions.
	Now time.Time

	// Partial accepts an answer from fewer than all shards.
	Partial bool

	// Debug, if above 0, asks for a trace that shows so many candidates of each node.
	Debug int

	// Why holds ids of which to explain, node by node, what became of them.
	Why []string

	_ struct{} // fields must be named, so that more can be added
}

// overdueAfter is how long past a request's timeout a node that is alive may take to answer.
const overdueAfter = 250 * time.Millisecond

// Query runs a request. If the node is unavailable, or silent well past the request's
// Timeout, it tries another; it repeats the request after no other error. When ctx
// ends, the node stops working on it.
func (c *Client) Query(ctx context.Context, request Request) (*Response, error) {
	inner := query.Request{
		Name: request.Stored, Variant: request.Variant, DAG: request.DAG, Params: request.Params,
		Timeout: request.Timeout, Now: request.Now, Partial: request.Partial, Why: request.Why,
	}
	if request.Debug > 0 {
		inner.Debug = &query.Debug{Candidates: request.Debug}
	}
	r, hasSpare := new(Response), c.pool.Len() > 1 && request.Why == nil // why has a deadline of its own
	err := c.tryFor(ctx, c.keyOf(&request), func(conn *client.Conn) (bool, error) {
		r.answer = wire.Answer{}
		message, err := wire.EncodeQuery(&inner, timeLeft(ctx))
		if err != nil {
			return false, err
		}
		if !hasSpare {
			return true, conn.Call(ctx, wire.QueryMethod, message, r.answer.Add)
		}
		hasSpare = false
		ctx, cancel := client.Overdue(ctx, cmp.Or(request.Timeout, query.DefaultTimeout)+overdueAfter)
		defer cancel()
		return true, conn.Call(ctx, wire.QueryMethod, message, r.answer.Add)
	})
	if err != nil {
		failure := public(ctx, err)
		failure.Trace, failure.TraceID = ownJSON(r.answer.Trace), r.answer.TraceID
		return nil, failure
	}
	if err := r.describe(); err != nil {
		return nil, public(ctx, err)
	}
	return r, nil
}

func timeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return max(time.Until(deadline), 1)
	}
	return 0
}
