package sdk

import (
	"cmp"
	"context"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/discovery"
	"github.com/trawl/trawl/internal/rpc/client"
)

// firstListWithin is how long after its start a client's calls wait for ZooKeeper.
const firstListWithin = 5 * time.Second

// cluster is where a client's addresses come from.
type cluster struct {
	name      string
	routeBy   string
	directory *discovery.Directory
	settled   <-chan struct{} // closed once there is no point in waiting for members
	settle    context.CancelFunc
}

func (c *Client) follow(config Config) error {
	name := cmp.Or(config.Cluster, "main")
	if len(config.Addresses) > 0 {
		return fault.Bad("give either Addresses or ZooKeeper, not both")
	}
	if err := cmp.Or(discovery.CheckServers(config.ZooKeeper), discovery.CheckName(name)); err != nil {
		return fault.Bad("%v", err)
	}
	starting, settle := context.WithTimeout(context.Background(), firstListWithin)
	c.cluster = &cluster{name: name, routeBy: cmp.Or(config.RouteBy, "user"), settled: starting.Done(), settle: settle}
	changed := func(members []discovery.Member) {
		if len(members) > 0 {
			_ = c.pool.SetNodes(nodesOf(members)) // it keeps those that are sound
		}
		settle()
	}
	c.cluster.directory = discovery.Follow(discovery.Options{Servers: config.ZooKeeper, Cluster: name, Changed: changed})
	return nil
}

func nodesOf(members []discovery.Member) (nodes []client.Node) {
	for _, m := range discovery.Callable(members) {
		nodes = append(nodes, client.Node{Address: m.RPC, Shard: m.Shard, Shards: m.Shards})
	}
	return nodes
}

// keyOf returns the id whose shard should get a request, or "" for any.
func (c *Client) keyOf(request *Request) string {
	if c.cluster == nil {
		return ""
	}
	given, _ := value.Of(request.Params[c.cluster.routeBy]) // what is no value is no id
	id, _ := given.ID()
	return id
}

// try is tryFor with no key.
func (c *Client) try(ctx context.Context, attempt func(*client.Conn) (mayRetry bool, err error)) error {
	return c.tryFor(ctx, "", attempt)
}

// tryFor is the pool's TryFor, once the client knows some nodes.
func (c *Client) tryFor(ctx context.Context, key string, attempt func(*client.Conn) (mayRetry bool, err error)) error {
	if c.cluster == nil || c.pool.Len() > 0 {
		return c.pool.TryFor(ctx, key, attempt)
	}
	select {
	case <-c.cluster.settled:
	case <-ctx.Done():
		return ctx.Err()
	}
	if c.pool.Len() > 0 {
		return c.pool.TryFor(ctx, key, attempt)
	}
	if err := c.cluster.directory.Err(); err != nil {
		return fault.New(fault.Unavailable, "no node is known: %v", err)
	}
	return fault.New(fault.Unavailable, "no node of the cluster %q is known", c.cluster.name)
}
