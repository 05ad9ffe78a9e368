package proxy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/discovery"
	"github.com/trawl/trawl/internal/rpc/auth"
	"github.com/trawl/trawl/internal/rpc/client"
	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/wire"
)

func exported(t testing.TB, n node.Querier, table string) []string {
	t.Helper()
	var out strings.Builder
	if err := n.Export(t.Context(), table, &out); err != nil {
		t.Fatal(err)
	}
	return slices.Sorted(strings.Lines(out.String()))
}

func streamedShop(t testing.TB) (string, *kfake.Cluster) {
	broker := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "items")))
	t.Cleanup(broker.Close)
	return strings.Replace(shopTables, "invert: [title]", "invert: [title], stream: {topic: items}", 1) +
		fmt.Sprintf("kafka: {brokers: [%q]}", broker.ListenAddrs()[0]), broker
}

func deleteItems(t testing.TB, n *node.Node, from, to int) {
	var batch strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&batch, `{"id": "%d", "_op": "delete"}`+"\n", i)
	}
	must(n.Update(t.Context(), "items", []byte(batch.String())))
}

func countItems(n node.Querier) int { return len(must(ask(n, dagOf(byPrice))).Results.Out) }

func TestStreamsReachEveryShardAndReplica(t *testing.T) {
	t.Parallel()
	yaml, broker := streamedShop(t)
	d := newDeployment(t, 2, yaml)
	nodes := d.startReady(0, 1)
	_, err := nodes[0].node.Update(t.Context(), "brands", []byte(`{"id": "b9"}`))
	wantError(t, err, fault.BadRequest, "only a table with a stream")

	deleteItems(t, nodes[0].node, 0, 20)
	eventually(t, "the deletes", func() bool { return countItems(nodes[1]) == 40 })
	if late := d.startReady(1)[0]; countItems(late) != 40 {
		t.Error("a new replica served deleted rows")
	}
	whole := d.alone()
	if got, want := exported(t, nodes[1], "items"), exported(t, whole, "items"); len(got) != 40 || !slices.Equal(got, want) {
		t.Errorf("the shards export %q, and one node %q", got, want)
	}

	snapshot := must(whole.Snapshot(t.Context()))
	eventually(t, "the snapshot", func() bool { return nodes[0].Status().Release == snapshot.Release })
	if s := nodes[0].Status(); countItems(nodes[0]) != 40 || s.Tables[1].Unfolded != 0 {
		t.Errorf("after a snapshot the status is %+v", s)
	}

	broker.Close()
	cutOff := d.start(0)
	eventually(t, "a load that fails", func() bool { return cutOff.Status().Failure != nil })
	wantError(t, cutOff.Ready(), fault.Unavailable, "table items")
}

func TestAShardAtAGapAnswersNothing(t *testing.T) {
	t.Parallel()
	yaml, _ := streamedShop(t)
	d := newDeployment(t, 2, yaml)
	_, own := streamedShop(t) // so that only shard 1 meets the gap
	whole := d.start(0)
	stale := d.start(1, func(cfg *config.Config) { cfg.Kafka.Brokers = own.ListenAddrs() })
	eventually(t, "ready nodes", func() bool { return whole.Ready() == nil && stale.Ready() == nil })
	deleteItems(t, stale.node, 0, 20)
	eventually(t, "the deletes", func() bool { return countItems(whole) < 60 })
	if err := errors.Join(own.DeleteTopic("items"), own.CreateTopic("items", 3, nil)); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the gap", func() bool { return stale.node.Ready() != nil })
	_, err := ask(stale, dagOf(byPrice))
	wantError(t, err, fault.Unavailable, "have a gap")
	_, err = ask(whole, dagOf(byPrice))
	wantError(t, err, fault.Unavailable, "shard 1")
}

func TestAllShardsChangeReleaseTogether(t *testing.T) {
	t.Parallel()
	yaml, _ := streamedShop(t)
	d := newDeployment(t, 2, yaml)
	nodes := d.startReady(0, 1)

	mend := d.publishBroken(2, 1)
	if err := nodes[0].node.Reload(t.Context()); err != nil || nodes[1].node.Reload(t.Context()) == nil {
		t.Fatalf("shard 0 gave %v, and shard 1 should have failed", err)
	}
	soon, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if release, err := nodes[0].AwaitNewest(soon); err == nil {
		t.Fatalf("a reload would answer with release %s", release)
	}
	deleteItems(t, nodes[0].node, 0, 20)
	for _, n := range nodes {
		eventually(t, "the deletes in the old release", func() bool { return countItems(n) == 40 })
		if got := must(ask(n, dagOf(byPrice))).Release; got != "000001" || n.Ready() != nil {
			t.Fatalf("release %s serves before every shard has it (%v)", got, n.Ready())
		}
	}

	mend()
	if err := nodes[1].node.Reload(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, n := range nodes {
		if got := must(ask(n, dagOf(byPrice))); got.Release != "000002" || len(got.Results.Out) != 40 {
			t.Fatalf("after the last reload, release %s serves %d items", got.Release, len(got.Results.Out))
		}
	}
	if release := must(nodes[0].AwaitNewest(t.Context())); release != "000002" {
		t.Fatalf("a reload would answer with release %s", release)
	}
	eventually(t, "the old release freed", func() bool { return len(nodes[0].node.Held())+len(nodes[1].node.Held()) == 2 })
}

func TestNodesChooseShardsAndCallUnderTokensAndTLS(t *testing.T) {
	t.Parallel()
	cert, key := testbin.Certificate(t)
	d := newDeployment(t, 2, shopTables+fmt.Sprintf("tls: {cert: %q, key: %q}", cert, key))
	d.tokens = auth.Tokens{Query: "reader", Admin: "owner"}

	nodes := d.startReady(discovery.AnyShard, discovery.AnyShard)
	if got := exported(t, nodes[0], "items"); len(got) != shopItems || countItems(nodes[1]) != shopItems {
		t.Errorf("%d rows were exported", len(got))
	}
	conn := must(client.Dial(nodes[0].Status().Members[0].RPC, client.Credentials{Token: "reader", TLS: must(trustInMembers(d.config()))}))
	defer conn.Close()
	wantError(t, conn.Call(t.Context(), wire.HeartbeatMethod, nil, nil), fault.Unauthorized, auth.AdminVariable)
	one := new(replicas)
	one.add(&member{conn: conn}, false, false)
	wantError(t, askOnce(t.Context(), new(caller), one), fault.Unauthorized, auth.AdminVariable)

	odd := d.start(0, func(cfg *config.Config) { cfg.Cluster.Shards = 3 })
	eventually(t, "a load that fails", func() bool { return odd.Status().Failure != nil })
	wantError(t, odd.Ready(), fault.Unavailable, "parts: 4, which 3 shards cannot share")
}
