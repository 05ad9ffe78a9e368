package peers

import (
	"context"
	"encoding/json"
	"time"

	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/rpc"
	"github.com/trawl/trawl/internal/rpc/auth"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
)

// Host is a node as other clusters meet it.
type Host struct {
	Answer        func(context.Context, *query.Request, *remote.FragmentRequest, func(*remote.FragmentResult) error) error
	CatalogSchema func() (*table.CatalogSchema, error)
}

// Serve adds the calls of other clusters to a server that has yet to serve.
func Serve(calls *rpc.Server, host Host) {
	longest := time.Duration(calls.Config.Limits.TimeoutMS) * time.Millisecond
	// Fragments carry DAGs, so the query token alone must not do: see inline_dags.
	calls.Handle(wire.PeerRunMethod, auth.Query|auth.Admin, func(ctx context.Context, x *rpc.Exchange) error {
		request, fragment, err := decodeCall(x.Request)
		if err != nil {
			return err
		}
		request.Timeout = min(request.Timeout, longest)
		return host.Answer(ctx, request, fragment, func(r *remote.FragmentResult) error {
			x.Replies = append(x.Replies, encodeResult(r))
			return nil
		})
	})
	calls.Handle(wire.PeerCatalogMethod, auth.Query|auth.Admin, host.handleCatalog)
}

func (h Host) handleCatalog(_ context.Context, x *rpc.Exchange) error {
	schema, err := h.CatalogSchema()
	if err != nil {
		return err
	}
	text, err := json.Marshal(schema)
	if err != nil {
		return err
	}
	x.Replies = append(x.Replies, encodeCatalog(text))
	return nil
}
