package clients

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

func TestJavaFollowsAClusterThroughZooKeeper(t *testing.T) {
	clients := slices.DeleteFunc(unconnected(t), func(c *client) bool { return c.name != "java async" })
	if len(clients) == 0 {
		t.Skip("the Java client is not installed")
	}
	t.Parallel()
	c, zooKeeper := clients[0], testbin.StartZooKeeper(t)
	p := shop(t, 0, fmt.Sprintf("cluster: {name: shop, zookeeper: [%q], shards: 1}\n", zooKeeper.Address))
	answers := func() bool { return len(c.do(feed).Results["page"]) == 3 }

	c.connect(command{ZooKeeper: zooKeeper.Address, Name: "shop/"}).fails("bad_request")
	c.connect(command{ZooKeeper: zooKeeper.Address, Name: "shop"}).succeeds()
	eventually(t, "the client tells that the cluster is empty", func() bool {
		return strings.Contains(c.do(feed).fails("unavailable").Error.Message, "no node is listed in /trawl/shop")
	})
	first := p.Serve("--data-dir", "first")
	eventually(t, "the client finds the first node", answers)

	second := p.Serve("--data-dir", "second")
	first.Stop()
	eventually(t, "the client finds the second node", answers)

	zooKeeper.Kill()
	for range 10 {
		c.do(feed).succeeds()
	}
	zooKeeper.Wipe()
	zooKeeper.Restart()
	p.Serve("--data-dir", "third")
	second.Kill()
	eventually(t, "the client finds a node through a ZooKeeper that lost its data", answers)
}
