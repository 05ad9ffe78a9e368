package discovery

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

// follower is a directory, and the last that it has reported.
type follower struct {
	*Directory
	last   atomic.Pointer[[]Member]
	shrank atomic.Bool
}

func follow(t *testing.T, o Options) *follower {
	f := new(follower)
	f.last.Store(new([]Member))
	o.Changed = func(members []Member) {
		if before := f.last.Swap(&members); len(members) < len(*before) {
			f.shrank.Store(true)
		}
	}
	f.Directory = Follow(o)
	t.Cleanup(f.Close)
	return f
}

func (f *follower) String() string {
	var words []string
	for _, m := range *f.last.Load() {
		words = append(words, m.Name+m.Release)
	}
	return strings.Join(words, " ")
}

func TestMembers(t *testing.T) {
	t.Parallel()
	z := testbin.StartZooKeeper(t)
	cluster := func(name string) Options { return Options{Servers: []string{z.Address}, Cluster: name} }
	sees := func(f *follower, want string) { z.Await(func() bool { return f.String() == want }) }

	t.Run("come, change and go", func(t *testing.T) {
		o := cluster("plain")
		o.Servers = append(o.Servers, testbin.FreeAddress(t)) // one server is down
		client := follow(t, o)
		z.Await(func() bool { return client.Err() == nil }) // before the cluster has a folder
		a, b := follow(t, o), follow(t, o)
		a.Register(Member{Name: "a"})
		b.Register(Member{Name: "b"})
		sees(client, "a b")
		a.Register(Member{Name: "a", Release: "2"})
		b.Close()
		sees(client, "a2")
	})

	t.Run("spread over the shards, even when they start at once", func(t *testing.T) {
		var all []*follower
		for i := range 9 {
			all = append(all, follow(t, cluster("spread")))
			all[i].Register(Member{Name: fmt.Sprint(i), RPC: fmt.Sprint(i), Protocol: 2, Shard: AnyShard, Shards: 3})
		}
		var shards []int
		for _, f := range all {
			shard, _ := f.Shard(context.Background())
			shards = append(shards, shard)
		}
		if sorted := slices.Sorted(slices.Values(shards)); !slices.Equal(sorted, []int{0, 0, 0, 1, 1, 1, 2, 2, 2}) {
			t.Errorf("they chose %v", shards)
		}
		heir, i := follow(t, cluster("spread")), slices.Index(shards, 2)
		heir.Register(Member{Name: "heir", RPC: fmt.Sprint(i), Protocol: 2, Shard: AnyShard, Shards: 3})
		if shard, _ := heir.Shard(context.Background()); shard != 2 {
			t.Errorf("at the address of a replica of shard 2, a node chose %d", shard)
		}
	})

	t.Run("need the password to register, and not to be read", func(t *testing.T) {
		o := cluster("guarded")
		o.Username, o.Password = "trawl", "right"
		follow(t, o).Register(Member{Name: "a"})
		client := follow(t, cluster("guarded"))
		sees(client, "a")
		o.Password = "mistyped"
		for _, o := range []Options{o, cluster("guarded")} {
			for _, name := range []string{"b", "a"} { // a new entry, and the replacing of one
				stranger := follow(t, o)
				stranger.Register(Member{Name: name, Release: "2"})
				z.Await(func() bool { return strings.Contains(fmt.Sprint(stranger.Err()), "check cluster.auth") })
				stranger.Close()
			}
		}
		if client.String() != "a" {
			t.Errorf("the members are %s", client)
		}
	})

	t.Run("are read from afar, however long that takes", func(t *testing.T) {
		const count, latency = 12, callTimeout / 10
		near := follow(t, cluster("distant"))
		for i := range count {
			follow(t, cluster("distant")).Register(Member{Name: fmt.Sprint(i)})
		}
		z.Await(func() bool { return len(*near.last.Load()) == count })
		link := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "afar", testbin.FreeAddress(t), z.Address)
		_, err := link.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type": "latency", "attributes": {"latency": %d}}`, latency.Milliseconds())))
		if err := errors.Join(err, link.Start()); err != nil {
			t.Fatal(err)
		}
		defer link.Stop()
		sees(follow(t, Options{Servers: []string{link.Listen}, Cluster: "distant"}), near.String())
	})

	t.Run("outlast ZooKeeper and its data", func(t *testing.T) {
		o := cluster("lasting")
		o.SessionTimeout = time.Minute // the server grants less, but members are awaited as long
		client, a, b := follow(t, o), follow(t, o), follow(t, o)
		b.Register(Member{Name: "b"})
		for round, between := range []func(){func() {}, z.Wipe} {
			a.Register(Member{Name: "a"})
			sees(client, "a b")
			z.Kill()
			between()
			a.Register(Member{Name: "a", Release: fmt.Sprint(round)})
			z.Restart()
			sees(client, fmt.Sprintf("a%d b", round))
		}
		sees(follow(t, o), "a1 b")
		if client.shrank.Load() {
			t.Error("the client lost a member on the way")
		}
	})
}

func TestAServerThatNeverAnswersIsGivenUp(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	f := follow(t, Options{Servers: []string{silent.Addr().String()}, Cluster: "main", SessionTimeout: time.Hour})
	for range 2 {
		conn, err := silent.Accept()
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
	}
	if err := fmt.Sprint(f.Err()); !strings.Contains(err, "no answer in") {
		t.Errorf("the trouble is %s", err)
	}
}

func TestClientsPreferReadyMembers(t *testing.T) {
	members := []Member{{RPC: "a"}, {RPC: "b", Ready: true}}
	if some, none := Addresses(members), Addresses(members[:1]); !slices.Equal(some, []string{"b"}) || !slices.Equal(none, []string{"a"}) {
		t.Errorf("got %v and %v", some, none)
	}
}
