package node

import (
	"errors"

	"github.com/trawl/trawl/engine/internal/features"
	"github.com/trawl/trawl/engine/internal/peers"
	"github.com/trawl/trawl/internal/table"
)

// outside is what a node's DAGs read besides its release.
type outside struct {
	stores *features.Stores
	peers  *peers.Set
}

// openOutside waits for nothing, except that a guest, which answers once, first hears from the peers.
func openOutside(o Options) (*outside, error) {
	stores, err := features.Open(o.Config)
	if err != nil {
		return nil, err
	}
	set, err := peers.Follow(o.Config.Peers, o.Logger)
	if err != nil {
		return nil, errors.Join(err, stores.Close())
	}
	if o.Role == Guest && o.Only == "" {
		set.Settle()
	}
	return &outside{stores, set}, nil
}

func (o *outside) close() error {
	o.peers.Close()
	return o.stores.Close()
}

// Outline describes the node's newest release to other clusters.
func (n *Node) Outline() (*table.CatalogSchema, error) {
	view, err := n.Pin()
	if err != nil {
		return nil, err
	}
	defer view.Unpin()
	return view.Catalog().Describe(), nil
}
