package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/engine/server"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/trust"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/discovery"
	"github.com/trawl/trawl/internal/rpc"
	"github.com/trawl/trawl/internal/rpc/auth"
	"github.com/trawl/trawl/internal/rpc/client"
	"github.com/trawl/trawl/internal/wire"
)

// Options describes a node of a cluster.
type Options struct {
	Node   node.Options // with a Logger, and a Config that has a cluster section
	Shard  int          // or discovery.AnyShard, to take the one with the fewest replicas
	Tokens auth.Tokens
}

// Proxy wraps a node that holds one shard, and is a node.Querier for all shards.
type Proxy struct {
	node        *node.Node
	settings    *config.Cluster
	credentials client.Credentials
	membership  *membership
	cluster     *cluster
	requests    limits.InProgress
}

// Open opens a node, and the proxy that wraps it. The node joins its cluster in Serve.
func Open(ctx context.Context, o Options) (*Proxy, error) {
	cfg := o.Node.Config
	if o.Tokens.Admin == "" && o.Tokens.Query != "" {
		return nil, fault.Bad("the nodes of a cluster call each other with %s, so set it beside %s",
			auth.AdminVariable, auth.QueryVariable)
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	host, _, _ = strings.Cut(host, ".")
	self := discovery.Member{
		Name: host + "-" + strings.ToLower(rand.Text()[:8]), Protocol: wire.Protocol,
		Shard: o.Shard, Shards: cfg.Cluster.Shards, Zone: cfg.Cluster.Zone, Releases: []string{},
	}
	p := &Proxy{settings: cfg.Cluster}
	p.credentials.Token = o.Tokens.Admin
	if p.credentials.TLS, err = trustInMembers(cfg); err != nil {
		return nil, err
	}
	p.credentials.RenewTLS = func() (*tls.Config, error) { return trustInMembers(cfg) }
	roster := newRoster(self)
	p.cluster = &cluster{name: self.Name, shards: self.Shards, routes: &roster.routes, words: newWordsCache()}
	p.membership = newMembership(roster, cfg.Cluster, p.credentials, o.Node.Logger)
	o.Node.Cluster = p.membership
	o.Node.Describe = p.describe
	if p.node, err = node.Open(ctx, o.Node); err != nil {
		p.membership.close()
		return nil, err
	}
	p.cluster.life, p.cluster.stop = context.WithCancel(context.Background())
	p.cluster.responder = newResponder(p.node, p.cluster)
	return p, nil
}

// trustInMembers says which certificates other members may show, or is nil without TLS.
func trustInMembers(cfg *config.Config) (*tls.Config, error) {
	if cfg.TLS == nil {
		return nil, nil
	}
	return trust.SystemAnd(cfg.TLS.Cert, cfg.Cluster.CA)
}

// Node returns the node that the proxy wraps.
func (p *Proxy) Node() *node.Node { return p.node }

// Serve joins the cluster at the servers' addresses, and runs the servers. When ctx ends,
// it tells clients and members to stop calling, and answers for cluster.drain more.
func (p *Proxy) Serve(ctx context.Context, web *server.Server, calls *rpc.Server) error {
	if err := p.join(web, calls); err != nil {
		return err
	}
	left, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	unwatch := context.AfterFunc(ctx, func() {
		p.membership.leave()
		stop()
	})
	defer unwatch()
	return web.ServeWith(left, calls)
}

func (p *Proxy) join(web *server.Server, calls *rpc.Server) error {
	// Fragments carry DAGs, so the query token alone must not do: see inline_dags.
	calls.HandleShardCalls(auth.Query|auth.Admin, p.cluster.responder.handle)
	calls.Handle(wire.HeartbeatMethod, auth.Query|auth.Admin, p.membership.heartbeats.handle)
	web.ServePeers(calls)
	return p.membership.join(p.node, calls.Addr(), web.URL())
}

// Close closes the node, and ends the registration and the connections.
func (p *Proxy) Close() error {
	defer p.membership.close()
	p.cluster.stop()
	return p.node.Close()
}

// Ready returns nil while a replica of every shard serves one release, and otherwise the reason.
func (p *Proxy) Ready() error {
	if err := p.membership.roster.refusal(); err != nil {
		return err
	}
	if r := p.cluster.routes.Load(); r.release != "" {
		return cmp.Or(p.node.Ready(), r.unready)
	}
	return p.whyNoRelease()
}

func (p *Proxy) whyNoRelease() error {
	if p.cluster.routes.Load().shard == discovery.AnyShard {
		return fault.New(fault.Unavailable, "the node needs ZooKeeper to choose its shard, or else --shard")
	}
	return cmp.Or(p.node.Ready(), fault.New(fault.Unavailable, "the node is changing its release"))
}

// AwaitNewest returns the newest release that the node holds, once every shard has it.
func (p *Proxy) AwaitNewest(ctx context.Context) (string, error) {
	const timeout, lookEvery = 30 * time.Second, 20 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		serving := p.cluster.routes.Load().release
		newest, err := p.node.AwaitNewest(ctx)
		if err != nil || serving == newest {
			return newest, err
		}
		select {
		case <-time.After(lookEvery):
		case <-ctx.Done():
			return "", fault.New(fault.Unavailable,
				"release %s is loaded here, but not yet on every shard, so %s still serves", newest, serving)
		}
	}
}

// Status is the node's, with the cluster added.
func (p *Proxy) Status() node.Status {
	s := p.node.Status()
	p.describe(&s)
	return s
}

func (p *Proxy) describe(s *node.Status) {
	c, roster := p.cluster, p.membership.roster
	r := c.routes.Load()
	s.Release = r.release
	s.Ready = s.Ready && r.ready() && roster.refusal() == nil
	s.Members = roster.list()
	s.Cluster = &node.ClusterStatus{
		Name: p.settings.Name, Member: c.name, Shard: r.shard, Shards: c.shards,
		Calls: c.caller.calls.Load(), SecondTries: c.caller.secondTries.Load(),
		BytesSent: c.caller.sent.Load(), BytesReceived: c.caller.received.Load(),
		Served: c.served.Load(), Shed: c.shed.Load(),
	}
	troubles, joined := roster.troubles()
	if !joined { // so Open may not have returned yet
		return
	}
	if serving := p.node.PinRelease(r.release); serving != nil { // which need not be the node's newest
		serving.Describe(s)
		serving.Unpin()
	}
	if err := p.Ready(); err != nil {
		troubles = slices.Compact(append([]string{err.Error()}, troubles...))
		if len(s.Unready) == 0 {
			s.Unready = []string{err.Error()}
		}
	}
	s.Cluster.Troubles = troubles
}
