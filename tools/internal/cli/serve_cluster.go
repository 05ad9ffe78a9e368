package cli

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/internal/config"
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
	command.Flags().IntVar(&f.shard, "shard", 0, "in a cluster, hold shard `N`, from 0, rather than the one with the fewest replicas")
	command.Flags().StringVar(&f.zone, "zone", "", "the node's `ZONE`, in place of cluster.zone")
	command.Flags().StringVar(&f.advertise, "advertise", "", "the `HOST[:PORT]` at which others reach its RPC, in place of cluster.advertise")
	command.PreRun = func(*cobra.Command, []string) { f.hasShard = command.Flags().Changed("shard") }
}

// open returns nil for a node that serves alone.
func (f clusterFlags) open(cfg *config.Config, tokens auth.Tokens, logger *slog.Logger) (proxy.Proxy, error) {
	cluster := cfg.Cluster
	switch {
	case cluster == nil && f != clusterFlags{}:
		return nil, usagef("--shard, --zone and --advertise need a cluster section in the config")
	case cluster == nil:
		return nil, nil
	case !f.hasShard:
		f.shard = discovery.AnyShard
	case f.shard < 0 || f.shard >= cluster.Shards:
		return nil, usagef("--shard must be from 0 to %d, as cluster.shards is %d", cluster.Shards-1, cluster.Shards)
	}
	cluster.Zone, cluster.Advertise = cmp.Or(f.zone, cluster.Zone), cmp.Or(f.advertise, cluster.Advertise)
	return proxy.New(cfg, f.shard, tokens, logger)
}

// afterLeaving returns a context that ends once ctx has, and the node has left its cluster.
func afterLeaving(ctx context.Context, member proxy.Proxy) context.Context {
	left, done := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() {
		member.Leave()
		done()
	})
	return left
}
