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
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/discovery"
	"github.com/trawl/trawl/internal/rpc"
	"github.com/trawl/trawl/internal/rpc/auth"
	"github.com/trawl/trawl/internal/rpc/client"
	"github.com/trawl/trawl/internal/table"
)

// Proxy is given to a node as its cluster, and then joins it to the others.
type Proxy interface {
	node.Cluster

	// Join adds the calls between nodes to a server that has yet to serve, and registers
	// the node with that server's address and the given one for HTTP.
	Join(n *node.Node, calls *rpc.Server, httpURL string) error

	// Leave tells clients and members to stop calling, and gives them time to.
	Leave()

	// Close ends the registration and the connections.
	Close()
}

type proxy struct {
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

// New makes the proxy of a node that holds a shard or, given -1, will choose one.
func New(cfg *config.Config, shard int, tokens auth.Tokens, logger *slog.Logger) (Proxy, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	host, _, _ = strings.Cut(host, ".")
	slots := int64(callsPerCore * runtime.GOMAXPROCS(0))
	p := &proxy{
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
	return p, nil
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

func (p *proxy) Join(n *node.Node, calls *rpc.Server, httpURL string) (err error) {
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
	p.node, p.directory = n, discovery.Follow(o)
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

func (p *proxy) Shard(ctx context.Context) (int, error) {
	select {
	case <-p.placed:
		return p.routes.Load().shard, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (p *proxy) Leave() {
	p.logger.Info("leaving the cluster", "in", p.cluster.Drain)
	drained := time.After(p.cluster.Drain)
	p.change(func() { p.self.Away = discovery.Draining })
	<-drained
}

func (p *proxy) Close() {
	p.stop()
	if p.directory != nil {
		p.directory.Close()
	}
	p.background.Wait()
}
