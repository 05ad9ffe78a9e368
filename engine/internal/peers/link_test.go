package peers

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/discovery"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/rpc"
	"github.com/trawl/trawl/internal/rpc/auth"
	"github.com/trawl/trawl/internal/rpc/client"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/wire"
)

var quiet = slog.New(slog.DiscardHandler)

// link is the way to a peer whose nodes have TLS and both tokens, and do as a test says.
type link struct {
	*testing.T
	zooKeeper *testbin.ZooKeeper
	tls       *config.TLS
}

func (l link) check(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

// host starts a node, which gives an empty result unless work fails.
func (l link) host(name string, work func(context.Context, *query.Request) error) {
	cfg := &config.Config{TLS: l.tls, Limits: limits.Default()}
	cfg.Limits.RequestBytes = 4096
	calls, err := rpc.Listen(rpc.Node{}, rpc.Options{Address: "127.0.0.1:0", Tokens: auth.Tokens{Query: "reader", Admin: "owner"}, Config: cfg, Logger: quiet})
	l.check(err)
	Serve(calls, Host{
		CatalogSchema: func() (*table.CatalogSchema, error) { return new(table.CatalogSchema), nil },
		Answer: func(ctx context.Context, r *query.Request, _ *remote.FragmentRequest, emit func(*remote.FragmentResult) error) error {
			return errors.Join(work(ctx, r), emit(new(remote.FragmentResult)))
		},
	})
	go func() { _ = calls.Serve(l.Context()) }()
	l.register(name, calls.Addr(), wire.Protocol)
}

func (l link) register(name, address string, protocol int) {
	directory := discovery.Follow(discovery.Options{Servers: []string{l.zooKeeper.Address}, Cluster: name, Changed: func([]discovery.Member) {}})
	directory.Register(discovery.Member{Name: address, RPC: address, Protocol: protocol, Ready: true})
	l.Cleanup(directory.Close)
}

// follow waits until it knows so many nodes of a peer, and returns what sends it a DAG.
func (l link) follow(peer config.Peer, nodes int) (*cluster, func(ctx context.Context, dag string) error) {
	peer.ZooKeeper = []string{l.zooKeeper.Address}
	set, err := Follow(map[string]*config.Peer{"far": &peer}, quiet)
	l.check(err)
	l.Cleanup(set.Close)
	l.zooKeeper.Await(func() bool { return set.clusters["far"].pool.Len() == nodes })
	return set.clusters["far"], func(ctx context.Context, dag string) error {
		call, err := set.Prepare(&query.Request{DAG: dag, TraceID: "abc"})
		if err == nil {
			_, err = call(ctx, "far", &remote.FragmentRequest{Kind: remote.Peer})
		}
		return err
	}
}

func TestTheLinkToAPeer(t *testing.T) {
	cert, key := testbin.Certificate(t)
	l := link{t, testbin.StartZooKeeper(t), &config.TLS{Cert: cert, Key: key}}
	trusting := func(name, token string) config.Peer {
		return config.Peer{Name: name, Token: token, TLS: true, CA: cert}
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	t.Run("needs its certificate and its admin token", func(t *testing.T) {
		l.host("guarded", func(context.Context, *query.Request) error { return nil })
		for peer, want := range map[*config.Peer]string{
			new(trusting("guarded", "reader")):           "refuses the token under peers.far",
			new(trusting("guarded", "")):                 "refuses the token under peers.far",
			{Name: "guarded", Token: "owner", TLS: true}: "certificate",
			{Name: "guarded", Token: "owner"}:            "127.0.0.1:",
		} {
			_, send := l.follow(*peer, 1)
			if err := send(ctx, "{}"); err == nil || fault.From(err).Code != fault.Unavailable || !strings.Contains(err.Error(), want) {
				t.Errorf("with %+v: got %v, want %q", peer, err, want)
			}
		}
		_, send := l.follow(trusting("guarded", "owner"), 1)
		if err := send(ctx, strings.Repeat(" ", 1<<20)); err != nil { // past request_bytes, which is for clients
			t.Error(err)
		}
	})

	t.Run("leads only to nodes of this protocol", func(t *testing.T) {
		l.register("mixed", testbin.FreeAddress(t), wire.Protocol+1)
		far, send := l.follow(trusting("mixed", "owner"), 0)
		l.zooKeeper.Await(func() bool { return strings.Contains(send(ctx, "{}").Error(), "its nodes speak protocol") })
		l.host("mixed", func(context.Context, *query.Request) error { return nil })
		l.zooKeeper.Await(func() bool { return send(ctx, "{}") == nil })
		if far.pool.Len() != 1 {
			t.Errorf("it leads to %d nodes", far.pool.Len())
		}
	})

	t.Run("carries the deadline, the trace id and cancellation", func(t *testing.T) {
		asking, giveUp := context.WithTimeout(ctx, 9*time.Second)
		defer giveUp()
		ended := make(chan *query.Request, 1)
		l.host("patient", func(ctx context.Context, r *query.Request) error {
			giveUp()
			<-ctx.Done()
			ended <- r
			return ctx.Err()
		})
		_, send := l.follow(trusting("patient", "owner"), 1)
		if err := send(asking, "{}"); err == nil || fault.From(err).Code != fault.Timeout {
			t.Errorf("got %v", err)
		}
		select {
		case r := <-ended:
			if r.TraceID != "abc" || r.Timeout <= 0 || r.Timeout > 9*time.Second {
				t.Errorf("the peer was given %+v", r)
			}
		case <-ctx.Done():
			t.Error("the peer went on working")
		}
	})

	t.Run("asks another node when one is slow", func(t *testing.T) {
		var calls atomic.Int64
		for range 2 {
			l.host("hedged", func(ctx context.Context, _ *query.Request) error {
				if calls.Add(1) == 1 {
					<-ctx.Done()
				}
				return ctx.Err()
			})
		}
		_, send := l.follow(trusting("hedged", "owner"), 2)
		if err := send(ctx, "{}"); err != nil || calls.Load() != 2 {
			t.Errorf("got %v after %d calls", err, calls.Load())
		}
	})

	t.Run("passes over a node that is connected but silent", func(*testing.T) {
		var reached atomic.Bool
		l.host("silent", func(ctx context.Context, _ *query.Request) error {
			reached.Store(true)
			<-ctx.Done()
			return ctx.Err()
		})
		far, send := l.follow(trusting("silent", "owner"), 1)
		l.zooKeeper.Await(func() (ejected bool) {
			brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
			defer cancel()
			connected := reached.Load()
			_ = send(brief, "{}")
			_ = far.pool.Try(ctx, func(conn *client.Conn) (bool, error) {
				ejected = connected && !conn.Healthy()
				return false, nil
			})
			return ejected
		})
	})
}
