// Package node serves releases: it loads their tables, keeps them fresh with updates,
// swaps in new releases, and runs queries.
//
// Readers take no lock. Each change to a table publishes an immutable View, which a
// request pins by reference count. Writers take locks in this order: Node.changing,
// Node.renewing, liveTable.mu, Node.arriving, Node.publishing.
package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/dag"
	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/operators"
)

// Role is how a node uses its data_dir.
type Role uint8

const (
	// Serving owns the data_dir, follows releases and streams, and folds updates.
	Serving Role = iota

	// Guest loads the current release once, with every update acknowledged so far. It
	// holds no lock, so it can run beside a serving node.
	Guest
)

// Options describes a node. Only Config is needed.
type Options struct {
	Config *config.Config
	Role   Role
	Logger *slog.Logger

	// Cluster, unless nil, makes a serving node a replica of one shard of Config.Cluster.
	Cluster Cluster

	// Describe, unless nil, adds to the status that StatusAt reads from the node's data_dir.
	Describe func(*Status)

	// Observer, unless nil, hears how long the operators of some requests take.
	Observer dag.Observer

	// Release, unless 0, is the one that a guest loads in place of the current one.
	Release int

	// OnDisk maps every table and warms none, for tables that outgrow this machine.
	OnDisk bool

	// Only, unless empty, is the one table to load.
	Only string

	// StreamPatience is how long a load waits for a topic that cannot be read. Then a
	// serving node goes on without it, and a guest fails.
	StreamPatience time.Duration
}

// Node is an open deployment, safe for concurrent use.
type Node struct {
	Options
	store       *store.Store
	log         wal.Log
	runner      *dag.Runner
	outside     *outside
	filters     *index.FilterCache
	checkpoints *checkpoints
	deadLetters *deadLetters // nil in a guest

	current    atomic.Pointer[View]    // nil until a release serves
	kept       atomic.Pointer[[]*View] // of earlier releases, in a cluster
	coming     atomic.Pointer[release] // while one catches up
	loading    atomic.Int64            // the release being loaded, or 0
	failure    atomic.Pointer[Failure]
	reloads    chan chan error
	changing   sync.Mutex   // held to replace the release or its dictionary
	renewing   sync.RWMutex // read-held to open a table that must keep its dictionary
	arriving   sync.RWMutex // held from a swap's last replay until it is published
	publishing sync.Mutex

	swaps, failedLoads atomic.Int64
	asked              atomic.Bool // set by each request, and cleared by work that gives way to them

	topicsMu sync.Mutex
	topics   map[string]*kafka.Topic

	life       context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
	close      func() error
}

// Open starts a node. A guest has its release when Open returns. A serving node loads
// in the background, and stays up if there is nothing to load: see Ready and Reload.
func Open(ctx context.Context, o Options) (*Node, error) {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	releases, err := store.Open(ctx, o.Config.Store, o.Config.DataDir)
	if err != nil {
		return nil, err
	}
	outside, err := openOutside(o)
	if err != nil {
		return nil, errors.Join(err, releases.Close())
	}
	n := &Node{
		Options: o, outside: outside, store: releases, log: wal.Guest(o.Config.DataDir),
		runner:      dag.New(operators.All(), dag.Options{Observer: o.Observer, Limits: o.Config.Limits, Peers: outside.peers}),
		filters:     index.NewCache(index.CacheOptions{}),
		checkpoints: newCheckpoints(o.Config.DataDir),
		reloads:     make(chan chan error), topics: map[string]*kafka.Topic{},
	}
	n.life, n.stop = context.WithCancel(context.Background())
	n.close = sync.OnceValue(n.shutDown)
	if o.Role == Guest {
		n.StreamPatience = cmp.Or(n.StreamPatience, 5*time.Second)
		err = n.loadCurrent(ctx)
	} else {
		n.StreamPatience = cmp.Or(n.StreamPatience, 30*time.Second)
		err = n.startServing()
	}
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) startServing() error {
	owner, err := wal.Own(n.Config.DataDir)
	if err != nil {
		return err
	}
	n.log, n.deadLetters = owner, newDeadLetters(n.Config.DataDir)
	if err := n.checkpoints.clearScratch(); err != nil {
		return err
	}
	if err := owner.Share(host{n}); err != nil {
		n.Logger.Warn("while this node runs, query, push and export need --server, and snapshot and gc cannot read its log", "error", err)
	}
	n.background.Go(n.followReleases)
	// Vector indexes fold slowly, and must not keep the other tables waiting.
	n.background.Go(func() { n.foldWhenDue(table.Dense) })
	n.background.Go(func() { n.foldWhenDue(table.KV, table.KVV) })
	n.background.Go(n.renewWhenDue)
	return nil
}

// host is the node as the guests of its log meet it.
type host struct{ *Node }

func (h host) Appended(name string, record wal.Record) error {
	return h.advance(name, record, nil)
}

func (h host) Describe() ([]byte, error) {
	s := h.Status()
	if h.Options.Describe != nil {
		h.Options.Describe(&s)
	}
	return json.Marshal(s)
}

// Close stops the node and gives up its data_dir. Views that are pinned stay valid.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	n.stop()
	n.background.Wait()
	n.unload()
	n.runner.Close()
	n.topicsMu.Lock()
	defer n.topicsMu.Unlock()
	for _, topic := range n.topics {
		topic.Close()
	}
	return errors.Join(n.log.Close(), n.store.Close(), n.outside.close())
}

// topic returns the client of a topic, which outlives the tables that use it.
func (n *Node) topic(name string) (*kafka.Topic, error) {
	n.topicsMu.Lock()
	defer n.topicsMu.Unlock()
	if topic := n.topics[name]; topic != nil {
		return topic, nil
	}
	if n.life.Err() != nil {
		return nil, errClosed
	}
	topic, err := kafka.Open(n.Config.Kafka, name)
	if err == nil {
		n.topics[name] = topic
	}
	return topic, err
}

// wait reports whether the node is still open after a pause.
func (n *Node) wait(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-n.life.Done():
		return false
	}
}
