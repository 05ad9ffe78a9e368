package node

import (
	"errors"

	"github.com/trawl/trawl/engine/internal/features"
	"github.com/trawl/trawl/engine/internal/peers"
	"github.com/trawl/trawl/internal/table"
)

// external is what a node's DAGs read besides its release.
type external struct {
	stores *features.Stores
	peers  *peers.Set
}

// openExternal waits for nothing, except that a one-shot node first hears from the peers.
func openExternal(o Options) (*external, error) {
	stores, err := features.Open(o.Config)
	if err != nil {
		return nil, err
	}
	set, err := peers.Follow(o.Config.Peers, o.Logger)
	if err != nil {
		return nil, errors.Join(err, stores.Close())
	}
	if o.Role == OneShot && o.Only == "" {
		set.Settle()
	}
	return &external{stores, set}, nil
}

func (o *external) close() error {
	o.peers.Close()
	return o.stores.Close()
}

// CatalogSchema describes the node's newest release to other clusters.
func (n *Node) CatalogSchema() (*table.CatalogSchema, error) {
	view, err := n.Pin()
	if err != nil {
		return nil, err
	}
	defer view.Unpin()
	return view.Catalog().Describe(), nil
}
