// Package sdk is the Go client of Trawl.
//
// Make one [Client] and share it. [Client.Query] runs a stored DAG, or one that package
// [github.com/trawl/trawl/sdk/graph] has built, and [Response.Decode] puts the
// candidates straight into your own structs. A call that fails returns an [*Error].
package sdk

import (
	"context"
	"crypto/tls"
	"net"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/rpc/client"
)

// Config says how to reach Trawl.
type Config struct {
	// Addresses holds HOST:PORT of the --rpc port of one or more nodes that give the
	// same answers.
	Addresses []string

	// ZooKeeper, in place of Addresses, holds HOST:PORT of the ZooKeeper servers of a
	// cluster. The client then follows its ready nodes, and while ZooKeeper is down keeps
	// those that it last knew. Cluster is the cluster's name: "main" if it is empty.
	ZooKeeper []string
	Cluster   string

	// RouteBy names the parameter that holds the user's id: "user" if it is empty. With ZooKeeper, a query goes to
	// the shard that holds that id's rows, which spares the cluster a round of calls. It changes no answer.
	RouteBy string

	// Token is the nodes' query token or, for updates and status, their admin token.
	Token string

	// TLS is nil for nodes that serve without it. An empty config trusts the system's roots.
	TLS *tls.Config

	_ struct{} // fields must be named, so that more can be added
}

// Client calls Trawl. It is safe for concurrent use. It spreads calls over the nodes
// that it is connected to, and connects again to those that it loses.
type Client struct {
	pool    *client.Pool
	cluster *cluster // nil with fixed addresses
}

// New returns a client that connects in the background, so no node needs to be up yet.
func New(config Config) (*Client, error) {
	c := &Client{pool: client.NewPool(client.Credentials{Token: config.Token, TLS: config.TLS})}
	if err := c.connect(config); err != nil {
		_ = c.Close() // the first error says more
		return nil, public(context.Background(), err)
	}
	return c, nil
}

func (c *Client) connect(config Config) error {
	if len(config.ZooKeeper) > 0 {
		return c.follow(config)
	}
	if len(config.Addresses) == 0 {
		return fault.Bad("the config has no addresses, and no ZooKeeper")
	}
	for _, address := range config.Addresses {
		if _, port, err := net.SplitHostPort(address); err != nil || port == "" || port[0] == '/' {
			return fault.Bad("%q is not HOST:PORT, such as 127.0.0.1:7701", address)
		}
	}
	return c.pool.SetAddresses(config.Addresses)
}

// Close ends the connections. Calls under way, and later ones, fail with [ErrUnavailable].
func (c *Client) Close() error {
	if c.cluster != nil {
		c.cluster.directory.Close()
		c.cluster.settle()
	}
	return c.pool.Close()
}
