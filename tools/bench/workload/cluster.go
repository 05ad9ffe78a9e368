package workload

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/testutil/zookeeper"
	"github.com/trawl/trawl/sdk"
)

// ZooKeeper is a running server, which any number of clusters may share.
type ZooKeeper struct {
	*Process
	address, dir string
}

// StartZooKeeper starts a server that keeps its files, and its clusters' configs, in a folder.
func StartZooKeeper(ctx context.Context, dir string) (z *ZooKeeper, err error) {
	z = &ZooKeeper{dir: dir}
	z.address, err = testbin.FindFreeAddress()
	if err != nil {
		return nil, err
	}
	command, err := zookeeper.Command(dir, z.address)
	if err != nil {
		return nil, err
	}
	z.Process, err = Start(command, filepath.Join(dir, "log"))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return z, z.Await(ctx, func() error { return zookeeper.Ready(z.address) })
}

// Cluster is one node of each shard, and a client that finds them in ZooKeeper.
type Cluster struct {
	Nodes  []*Node
	Client *sdk.Client
}

// Serve starts a cluster, and waits until every node is ready.
func (z *ZooKeeper) Serve(ctx context.Context, v Variant, shards int) (*Cluster, error) {
	dir, err := os.MkdirTemp(z.dir, "cluster")
	if err != nil {
		return nil, err
	}
	name, config := filepath.Base(dir), filepath.Join(dir, "trawl.yaml")
	settings := fmt.Sprintf("cluster: {name: %s, zookeeper: [%q], shards: %d, drain: 1ms}\n", name, z.address, shards)
	if err := os.WriteFile(config, []byte(settings+v.settings), 0o666); err != nil {
		return nil, err
	}
	c := &Cluster{Nodes: make([]*Node, shards)}
	c.Client, err = sdk.New(sdk.Config{ZooKeeper: []string{z.address}, Cluster: name})
	if err != nil {
		return nil, err
	}
	starting, ctx := errgroup.WithContext(ctx) // no node is ready until all are
	for shard := range shards {
		starting.Go(func() error {
			n, err := Serve(ctx, config, "--shard", strconv.Itoa(shard))
			if err == nil {
				c.Nodes[shard] = n
			}
			return err
		})
	}
	if err := starting.Wait(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Traffic is the calls between nodes, and the bytes of their messages in both directions.
type Traffic struct{ Calls, Bytes int64 }

// Traffic returns that of all the nodes so far.
func (c *Cluster) Traffic(ctx context.Context) (sum Traffic, err error) {
	for _, n := range c.Nodes {
		status, err := n.Status(ctx)
		if err != nil {
			return sum, err
		}
		sum.Calls += status.Cluster.Calls
		sum.Bytes += status.Cluster.BytesSent + status.Cluster.BytesReceived
	}
	return sum, nil
}

// Close stops the nodes.
func (c *Cluster) Close() {
	c.Client.Close()
	for _, n := range c.Nodes {
		if n != nil {
			n.Close()
		}
	}
}
