package node

import (
	"context"
	"io"

	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/query"
)

// PartialError is a reason not to be ready under which requests with partial still get answers.
type PartialError struct{ Cause error }

func (e PartialError) Error() string { return e.Cause.Error() }
func (e PartialError) Unwrap() error { return e.Cause }

// Querier answers for a whole deployment. A Node is one while it holds every part. In a
// cluster, the proxy that wraps it is.
type Querier interface {
	// Query runs a request. The result is valid only during emit.
	Query(ctx context.Context, req *query.Request, emit func(*query.Result) error) error

	// AnswerPeer runs a fragment of another cluster's request. The result is valid only during emit.
	AnswerPeer(ctx context.Context, req *query.Request, fragment *remote.FragmentRequest,
		emit func(*remote.FragmentResult) error) error

	// Export writes a table as JSON Lines.
	Export(ctx context.Context, table string, w io.Writer) error

	// Ready returns nil once queries get whole answers, and until then the reason.
	Ready() error

	// Status tells what is served, and what is wrong.
	Status() Status

	// AwaitNewest returns the newest release that the node holds, once requests run on it.
	AwaitNewest(ctx context.Context) (string, error)
}
