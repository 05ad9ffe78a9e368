package node

import (
	"context"

	"github.com/trawl/trawl/engine/store"
)

// Releases describes the releases in the node's store, newest first.
func (n *Node) Releases(ctx context.Context) ([]store.Summary, error) {
	return n.store.Summaries(ctx)
}
