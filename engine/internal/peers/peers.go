// Package peers joins a cluster to others: it finds their nodes through ZooKeeper, keeps up
// with their schemas, and sends them fragments of requests. Package dag makes the fragments.
package peers

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/trust"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/discovery"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/rpc/client"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
)

const (
	askEvery   = time.Second
	askTimeout = 3 * time.Second

	// firstListWithin is how long ZooKeeper has before a peer counts as out of reach.
	firstListWithin = 3 * time.Second
)

// Set is the peer clusters of a config. It implements remote.Peers.
type Set struct {
	clusters map[string]*cluster
	logger   *slog.Logger
	known    atomic.Pointer[table.Peers]

	mu        sync.Mutex // of those who change known, and of the clusters' troubles
	stop      context.CancelFunc
	asked     sync.WaitGroup // until each peer has been asked once
	following sync.WaitGroup
}

type cluster struct {
	name       string
	pool       *client.Pool
	directory  *discovery.Directory
	changed    chan struct{}
	schemaText []byte
	trouble    error

	fragments, catalogs client.Hedger // each with its own usual time

	otherProtocol atomic.Int64 // of a member that was passed over, or 0
}

// Follow starts to follow the peers, and waits for none of them.
func Follow(peers map[string]*config.Peer, logger *slog.Logger) (*Set, error) {
	s := &Set{clusters: map[string]*cluster{}, logger: logger}
	known := &table.Peers{Catalogs: map[string]*table.Catalog{}}
	for name, peer := range peers {
		login, err := credentials(peer)
		if err != nil {
			return nil, fmt.Errorf("peer cluster %s: %w", name, err)
		}
		known.Catalogs[name] = nil
		pool := client.NewPool(login)
		s.clusters[name] = &cluster{
			name: name, pool: pool, changed: make(chan struct{}, 1),
			fragments: client.Hedger{Pool: pool}, catalogs: client.Hedger{Pool: pool},
		}
	}
	s.known.Store(known)
	life, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.asked.Add(len(peers))
	for name, c := range s.clusters {
		c.directory = discovery.Follow(discovery.Options{
			Servers: peers[name].ZooKeeper, Cluster: peers[name].Name, Changed: c.setMembers,
		})
		s.following.Go(func() { s.keepUp(life, c) })
	}
	return s, nil
}

func credentials(peer *config.Peer) (c client.Credentials, err error) {
	c.Token = peer.Token
	if peer.TLS {
		c.RenewTLS = func() (*tls.Config, error) { return trust.Only(peer.CA) }
		c.TLS, err = c.RenewTLS()
	}
	return c, err
}

// setMembers takes ZooKeeper's list, and keeps the members that speak this node's protocol.
func (c *cluster) setMembers(members []discovery.Member) {
	// A ZooKeeper that has lost its data lists no one for a while, though they still serve.
	if len(members) > 0 {
		foreign := func(m discovery.Member) bool { return m.Protocol != wire.Protocol }
		if i := slices.IndexFunc(members, foreign); i >= 0 {
			c.otherProtocol.Store(int64(members[i].Protocol))
		}
		callable := slices.DeleteFunc(slices.Clone(members), foreign)
		_ = c.pool.SetAddresses(discovery.Addresses(callable)) // it keeps those that are sound
	}
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// keepUp asks for a peer's schemas now and then, and whenever its members change.
func (s *Set) keepUp(life context.Context, c *cluster) {
	asked := sync.OnceFunc(s.asked.Done)
	defer asked()
	for pause := firstListWithin; ; pause = askEvery {
		select {
		case <-c.changed:
		case <-time.After(pause):
		case <-life.Done():
			return
		}
		if err := s.refresh(life, c); life.Err() == nil {
			s.setTrouble(c, err)
		}
		asked()
	}
}

func (s *Set) refresh(ctx context.Context, c *cluster) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	reply, err := c.call(ctx, &c.catalogs, wire.PeerCatalogMethod, encodeCatalogCall())
	if err != nil {
		return err
	}
	text, schema := wire.Vector[byte](wire.Root(reply), catalogJSON), new(table.CatalogSchema)
	if len(text) > 0 && bytes.Equal(text, c.schemaText) {
		return nil
	}
	if err := json.Unmarshal(text, schema); err != nil {
		return fmt.Errorf("its schemas cannot be read: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	catalogs := maps.Clone(s.Known().Catalogs)
	catalogs[c.name] = schema.Catalog()
	c.schemaText = text
	s.known.Store(&table.Peers{Catalogs: catalogs})
	return nil
}

func (s *Set) setTrouble(c *cluster, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil && c.trouble == nil {
		s.logger.Warn("a peer cluster does not answer", "peer", c.name, "error", err)
	} else if err == nil && c.trouble != nil {
		s.logger.Info("a peer cluster answers again", "peer", c.name)
	}
	c.trouble = err
}

// call asks one node and, if that is slow or unavailable, another.
func (c *cluster) call(ctx context.Context, hedger *client.Hedger, method string, message []byte) ([]byte, error) {
	if c.pool.Len() == 0 {
		return nil, fault.New(fault.Unavailable, "no node is known: %v", c.whyNoNode())
	}
	reply, err := hedger.Call(ctx, func(ctx context.Context, conn *client.Conn) (reply []byte, err error) {
		err = conn.Call(ctx, method, message, func(received []byte) (bool, error) {
			reply = received
			return false, wire.Root(reply).ReplyErr()
		})
		// A frozen node stays connected, and listed, for many seconds.
		if reply == nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			conn.Eject()
		}
		return reply, err
	})
	if err != nil && fault.From(err).Code == fault.Unauthorized { // which is no fault of the request's sender
		err = fault.New(fault.Unavailable, "it refuses the token under peers.%s", c.name)
	}
	return reply, err
}

func (c *cluster) whyNoNode() error {
	if other := c.otherProtocol.Load(); other != 0 {
		return fmt.Errorf("its nodes speak protocol %d and this one %d; see docs/upgrading.md", other, wire.Protocol)
	}
	return cmp.Or(c.directory.Err(), errors.New("ZooKeeper lists none"))
}

// Known implements remote.Peers.
func (s *Set) Known() *table.Peers { return s.known.Load() }

// Prepare implements remote.Peers.
func (s *Set) Prepare(r *query.Request) (remote.PeerClient, error) {
	request, err := wire.EncodeQuery(r, 0)
	traceID := r.TraceID
	return func(ctx context.Context, name string, fragment *remote.FragmentRequest) (*remote.FragmentResult, error) {
		deadline, _ := ctx.Deadline()
		message := encodeCall(request, fragment, traceID, time.Until(deadline))
		reply, err := s.clusters[name].call(ctx, &s.clusters[name].fragments, wire.PeerRunMethod, message)
		if err != nil {
			return nil, err
		}
		return decodeResult(reply)
	}, err
}

// Settle waits the few seconds that it may take until each peer has been asked once.
func (s *Set) Settle() { s.asked.Wait() }

// Troubles has a sentence for each peer that did not answer when it was last asked.
func (s *Set) Troubles() (troubles []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(s.clusters)) {
		if err := s.clusters[name].trouble; err != nil {
			troubles = append(troubles, fmt.Sprintf("the peer cluster %s does not answer (%v)", name, err))
		}
	}
	return troubles
}

// Close ends the connections.
func (s *Set) Close() {
	s.stop()
	s.following.Wait()
	for _, c := range s.clusters {
		c.directory.Close()
		_ = c.pool.Close() // nothing is left to do about a connection that will not close
	}
}
