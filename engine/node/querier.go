package node

import (
	"context"
	"io"

	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/query"
)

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
