package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/discovery"
	"github.com/trawl/trawl/internal/rpc/auth"
	"github.com/trawl/trawl/proxy"
)

// clusterFlags are what differs among the nodes that share a config.
type clusterFlags struct {
	shard           int
	hasShard        bool
	zone, advertise string
}

func (f *clusterFlags) addTo(command *cobra.Command) {
	command.Flags().IntVar(&f.shard, "shard", 0,
		"in a cluster, hold shard `N`, from 0, rather than the one with the fewest replicas")
	command.Flags().StringVar(&f.zone, "zone", "", "the node's `ZONE`, in place of cluster.zone")
	command.Flags().StringVar(&f.advertise, "advertise", "",
		"the `HOST[:PORT]` at which others reach its RPC, in place of cluster.advertise")
	command.PreRun = func(*cobra.Command, []string) { f.hasShard = command.Flags().Changed("shard") }
}

// open opens the node, and the proxy that wraps it unless it serves alone.
func (f clusterFlags) open(ctx context.Context, o node.Options, tokens auth.Tokens) (*node.Node, *proxy.Proxy, error) {
	cluster := o.Config.Cluster
	switch {
	case cluster == nil && f != clusterFlags{}:
		return nil, nil, usagef("--shard, --zone and --advertise need a cluster section in the config")
	case cluster == nil:
		n, err := node.Open(ctx, o)
		return n, nil, err
	case !f.hasShard:
		f.shard = discovery.AnyShard
	case f.shard < 0 || f.shard >= cluster.Shards:
		return nil, nil, usagef("--shard must be from 0 to %d, as cluster.shards is %d", cluster.Shards-1, cluster.Shards)
	}
	cluster.Zone = cmp.Or(f.zone, cluster.Zone)
	cluster.Advertise = cmp.Or(f.advertise, cluster.Advertise)
	p, err := proxy.Open(ctx, proxy.Options{Node: o, Shard: f.shard, Tokens: tokens})
	if err != nil {
		return nil, nil, err
	}
	return p.Node(), p, nil
}
