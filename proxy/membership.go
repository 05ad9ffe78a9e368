package proxy

import (
	"context"
	"log/slog"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/discovery"
	"github.com/trawl/trawl/internal/rpc/client"
)

// membership is this server's part in its cluster, from joining to leaving. It implements node.Cluster.
type membership struct {
	settings   *config.Cluster
	logger     *slog.Logger
	roster     *roster
	heartbeats *heartbeats
	directory  *discovery.Directory // nil until it has joined
	assigned   chan struct{}        // closed once it has joined and has a shard

	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

func newMembership(r *roster, settings *config.Cluster, c client.Credentials, logger *slog.Logger) *membership {
	life, stop := context.WithCancel(context.Background())
	return &membership{
		settings: settings, logger: logger, roster: r, assigned: make(chan struct{}), life: life, stop: stop,
		heartbeats: &heartbeats{roster: r, credentials: c, logger: logger, life: life},
	}
}

// join registers a node whose servers listen at these addresses.
func (ms *membership) join(n *node.Node, rpcAddress, httpURL string) error {
	rpcAt, httpAt, err := advertised(ms.settings.Advertise, rpcAddress, httpURL)
	if err != nil {
		return err
	}
	o := discovery.Options{
		Servers: ms.settings.ZooKeeper, Cluster: ms.settings.Name, SessionTimeout: ms.settings.SessionTimeout,
		Logger: ms.logger, Changed: ms.heartbeats.setListed,
	}
	if auth := ms.settings.Auth; auth != nil {
		o.Username, o.Password = auth.Username, auth.Password
		o.PreviousPassword = auth.PreviousPassword
	}
	ms.directory = ms.roster.join(rpcAt, httpAt, n.Held, o)
	ms.running.Go(func() { ms.keepUp(n) })
	return nil
}

// advertised returns the addresses at which others reach a server that listens at these.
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

// leave tells clients and members to stop calling, and gives them time to.
func (ms *membership) leave() {
	ms.logger.Info("leaving the cluster", "in", ms.settings.Drain)
	drained := time.After(ms.settings.Drain)
	ms.roster.editOwn(func(self *node.Member) { self.Away = discovery.Draining })
	<-drained
}

func (ms *membership) close() {
	ms.stop()
	if ms.directory != nil {
		ms.directory.Close()
	}
	ms.heartbeats.running.Wait()
	ms.running.Wait()
}

// Shard implements node.Cluster.
func (ms *membership) Shard(ctx context.Context) (int, error) {
	select {
	case <-ms.assigned:
		return ms.roster.routes.Load().shard, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// Identify implements node.Cluster.
func (ms *membership) Identify(id store.Identity) { ms.roster.claim(id) }

// Announce implements node.Cluster.
func (ms *membership) Announce(ctx context.Context) {
	if _, err := ms.Shard(ctx); err == nil {
		ms.roster.editOwn(stepIn)
		ms.heartbeats.beatAll(ctx)
	}
}

// linger is how long a release is kept after the last member has stopped running
// requests on it. One that outlasts that starts again on the new release.
const linger = 2 * time.Second

// keepUp waits for the node's shard, and then drops the releases that no member needs.
func (ms *membership) keepUp(n *node.Node) {
	shard, err := ms.directory.Shard(ms.life)
	if err != nil {
		return
	}
	ms.roster.editOwn(func(self *node.Member) { self.Shard = shard })
	close(ms.assigned)
	ms.logger.Info("joined",
		"cluster", ms.settings.Name, "member", ms.roster.own().Name, "shard", shard, "shards", ms.settings.Shards)
	var lastNeeded map[string]time.Time
	for {
		select {
		case <-time.After(heartbeatEvery):
		case <-ms.life.Done():
			return
		}
		status := n.Status()
		ms.roster.editOwn(func(self *node.Member) { takeStatus(self, status) })
		lastNeeded = ms.dropUnneeded(n, lastNeeded)
	}
}

func (ms *membership) dropUnneeded(n *node.Node, before map[string]time.Time) map[string]time.Time {
	lastNeeded := map[string]time.Time{}
	self, members := ms.roster.own(), ms.roster.list()
	for _, release := range n.Held() {
		needed := slices.ContainsFunc(members, func(m node.Member) bool {
			return m.Release == release && m.ServesWith(self.Member) && !m.Unreachable
		})
		lastNeeded[release] = before[release]
		// While a shard is down, the last release that it is known to load is kept for its return.
		if needed || release == ms.roster.routes.Load().whole || before[release].IsZero() {
			lastNeeded[release] = time.Now()
		} else if time.Since(before[release]) > linger+heartbeatEvery {
			n.Drop(release)
		}
	}
	return lastNeeded
}

// takeStatus has the other members and the clients avoid a node whose tables cannot answer.
func takeStatus(self *node.Member, s node.Status) {
	self.Lag = streamLag(s)
	switch failing := s.Release != "" && !s.Ready; {
	case failing && self.Away == "":
		self.Away = discovery.Failing
	case !failing && self.Away == discovery.Failing:
		self.Away = ""
	}
}

func streamLag(s node.Status) (lag int64) {
	for _, t := range s.Tables {
		if t.Stream != nil {
			lag += t.Stream.Lag
		}
	}
	return lag
}
