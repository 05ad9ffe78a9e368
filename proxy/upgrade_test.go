package proxy

import (
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/discovery"
	"github.com/trawl/trawl/internal/rpc/client"
	"github.com/trawl/trawl/internal/wire"
)

func TestMembersOfOtherProtocolsAreListedAndNeverCalled(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, 2, shopTables)
	first := d.start(0)
	eventually(t, "a loaded shard", func() bool { return first.Status().Release != "" })

	// An earlier and a later version each claim to serve shard 1, at a port that notes any caller.
	var called atomic.Bool
	port := must(net.Listen("tcp", "127.0.0.1:0"))
	defer port.Close()
	go func() {
		if conn, err := port.Accept(); err == nil {
			called.Store(true)
			conn.Close()
		}
	}()
	zooKeeper, _, err := zk.Connect(d.config().Cluster.ZooKeeper, time.Minute, zk.WithLogInfo(false))
	if err != nil {
		t.Fatal(err)
	}
	defer zooKeeper.Close()
	for name, keys := range map[string]string{
		"earlier": `"shards": 2`,
		"later":   fmt.Sprintf(`"shards": 0, "shard_count": 2, "protocol": %d`, wire.Protocol+1),
	} {
		entry := fmt.Appendf(nil, `{"name": %q, "shard": 1, %s, "rpc": %q, "releases": ["000001"],
			"release": "000001", "ready": true, "version": 1}`, name, keys, port.Addr())
		eventually(t, "an entry made", func() bool { // once the cluster has its folder
			_, err := zooKeeper.Create("/trawl/main/"+name, entry, zk.FlagEphemeral, zk.WorldACL(zk.PermAll))
			return err == nil
		})
	}
	eventually(t, "three members", func() bool { return len(first.Status().Members) == 3 })
	wantError(t, first.Ready(), fault.Unavailable, "no replica of shard 1")

	second := d.startReady(discovery.AnyShard)[0]
	eventually(t, "a ready node", func() bool { return first.Ready() == nil })
	if countItems(first) != shopItems || countItems(second) != shopItems || called.Load() {
		t.Errorf("an answer is not whole, or another protocol was called (%v)", called.Load())
	}
	members := first.Status().Members
	var protocols []int
	for _, m := range members {
		protocols = append(protocols, m.Protocol)
	}
	if want := []int{1, wire.Protocol, wire.Protocol, wire.Protocol + 1}; !slices.Equal(protocols, want) {
		t.Fatalf("the status lists the protocols %v, want %v", protocols, want)
	}

	// A caller of another version that comes all the same is told to try elsewhere.
	conn := must(client.Dial(members[1].RPC, client.Credentials{}))
	defer conn.Close()
	for _, method := range []string{"/trawl.v1.Shard/Call", "/trawl.v1.Shard/Greet", "/trawl.v1.Peer/Run"} {
		wantError(t, conn.Call(t.Context(), method, nil, nil), fault.Unavailable, "another version of trawl")
	}
}

func TestAReplicaOfAnotherProtocolDoesNotLetOneRoll(t *testing.T) {
	self := discovery.Member{Name: "a", Protocol: 2, Shards: 1, Releases: []string{"1"}}
	other := discovery.Member{Name: "b", Protocol: 1, Shards: 1, Releases: []string{"1"}}
	err := maySpare("a", []node.Member{{Member: self}, {Member: other}})
	wantError(t, err, fault.Unavailable, "needs a second replica")
}
