// Package proxy makes a node one of a cluster. The node that receives a request runs its
// whole DAG, through a view that asks the owning shards for rows, lists, vectors and the
// best of a search. Programs use it through trawl serve.
//
// ZooKeeper says who the members are. What they hold, and whether they answer, is learnt
// from greetings between them, so routing and swaps go on while ZooKeeper is away.
package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/semaphore"

	"github.com/trawl/trawl/engine/monitor"
	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/engine/server"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/discovery"
	"github.com/trawl/trawl/internal/rpc"
	"github.com/trawl/trawl/internal/rpc/auth"
	"github.com/trawl/trawl/internal/rpc/client"
	"github.com/trawl/trawl/internal/table"
)

// Options describes a node of a cluster.
type Options struct {
	Node   node.Options // its Config has a cluster section
	Shard  int          // or discovery.AnyShard, to take the one with the fewest replicas
	Tokens auth.Tokens
}

// Proxy wraps a node that holds one shard, and is a node.Querier for all shards.
type Proxy struct {
	config      *config.Config
	cluster     *config.Cluster
	logger      *slog.Logger
	callLog     *monitor.CallLog
	credentials client.Credentials
	name        string

	node      *node.Node
	directory *discovery.Directory
	placed    chan struct{} // closed once the node has joined and has a shard

	mu     sync.Mutex
	self   node.Member
	told   discovery.Member   // what the others were last told of this node
	peers  map[string]*peer   // of this shard count, by name
	others []discovery.Member // of other counts
	routes atomic.Pointer[routes]

	budget    budget
	latencies [kinds]latency
	words     *otter.Cache[wordsKey, *table.WordStats]

	requests      atomic.Int64 // under way
	reads, chains *semaphore.Weighted
	traffic       traffic

	life       context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open opens a node, and the proxy that wraps it. The node joins its cluster in Serve.
func Open(ctx context.Context, o Options) (*Proxy, error) {
	cfg, shard, tokens, logger := o.Node.Config, o.Shard, o.Tokens, o.Node.Logger
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	host, _, _ = strings.Cut(host, ".")
	slots := int64(callsPerCore * runtime.GOMAXPROCS(0))
	p := &Proxy{
		config: cfg, cluster: cfg.Cluster, logger: logger, name: host + "-" + strings.ToLower(rand.Text()[:8]),
		credentials: client.Credentials{Token: cmp.Or(tokens.Admin, tokens.Query)},
		callLog:     monitor.NewCallLog(logger, cfg.Monitoring.SlowRequest),
		placed:      make(chan struct{}), peers: map[string]*peer{}, words: newWordsCache(),
		reads: semaphore.NewWeighted(slots), chains: semaphore.NewWeighted(slots),
	}
	if p.credentials.TLS, err = trust(cfg); err != nil {
		return nil, err
	}
	p.self.Member = discovery.Member{Name: p.name, Shard: shard, Shards: p.cluster.Shards, Zone: p.cluster.Zone, Releases: []string{}}
	p.routes.Store(&routes{shard: shard})
	p.life, p.stop = context.WithCancel(context.Background())
	o.Node.Cluster, o.Node.Describe = p, p.describe
	if p.node, err = node.Open(ctx, o.Node); err != nil {
		return nil, err
	}
	return p, nil
}

// Node returns the node that the proxy wraps.
func (p *Proxy) Node() *node.Node { return p.node }

// Serve joins the cluster at the servers' addresses, and runs the servers. When ctx ends,
// it tells clients and members to stop calling, and answers for cluster.drain more.
func (p *Proxy) Serve(ctx context.Context, web *server.Server, calls *rpc.Server) error {
	if err := p.join(calls, web.URL()); err != nil {
		return err
	}
	web.ServePeers(calls)
	left, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() {
		p.leave()
		stop()
	})()
	return web.ServeWith(left, calls)
}

// trust says which certificates other nodes may show, or is nil without TLS.
func trust(cfg *config.Config) (*tls.Config, error) {
	if cfg.TLS == nil {
		return nil, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	for _, path := range []string{cfg.TLS.Cert, cfg.Cluster.CA} {
		if path == "" {
			continue
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if !roots.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%s holds no PEM certificate", path)
		}
	}
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, nil
}

func (p *Proxy) join(calls *rpc.Server, httpURL string) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.self.RPC, p.self.URL, err = advertised(p.cluster.Advertise, calls.Addr(), httpURL); err != nil {
		return err
	}
	// Pieces carry DAGs, so the query token alone must not do: see inline_dags.
	calls.Handle(callMethod, auth.Query|auth.Admin, p.handleCall)
	calls.Handle(greetMethod, auth.Query|auth.Admin, p.handleGreeting)
	o := discovery.Options{
		Servers: p.cluster.ZooKeeper, Cluster: p.cluster.Name, SessionTimeout: p.cluster.SessionTimeout,
		Logger: p.logger, Changed: p.setMembers,
	}
	if auth := p.cluster.Auth; auth != nil {
		o.Username, o.Password = auth.Username, auth.Password
	}
	p.directory = discovery.Follow(o)
	p.directory.Register(p.self.Member)
	p.background.Go(p.keepUp)
	return nil
}

// advertised returns the addresses at which others reach a node that listens at these.
func advertised(given, rpcAddress, httpURL string) (rpcAt, httpAt string, err error) {
	host, port, _ := net.SplitHostPort(rpcAddress)
	web, err := url.Parse(httpURL)
	if err != nil {
		return "", "", err
	}
	if givenHost, givenPort, unsplit := net.SplitHostPort(given); unsplit == nil {
		host, port = givenHost, givenPort
	} else if given != "" {
		host = strings.Trim(given, "[]")
	} else if net.ParseIP(host).IsUnspecified() {
		host, err = os.Hostname()
	}
	if given != "" || net.ParseIP(web.Hostname()).IsUnspecified() {
		web.Host = net.JoinHostPort(host, web.Port())
	}
	return net.JoinHostPort(host, port), web.String(), err
}

func (p *Proxy) Shard(ctx context.Context) (int, error) {
	select {
	case <-p.placed:
		return p.routes.Load().shard, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (p *Proxy) leave() {
	p.logger.Info("leaving the cluster", "in", p.cluster.Drain)
	drained := time.After(p.cluster.Drain)
	p.change(func() { p.self.Away = discovery.Draining })
	<-drained
}

// Close closes the node, and ends the registration and the connections.
func (p *Proxy) Close() error {
	err := p.node.Close()
	p.stop()
	if p.directory != nil {
		p.directory.Close()
	}
	p.background.Wait()
	return err
}
