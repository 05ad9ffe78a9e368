// Package node serves releases: it loads their tables, keeps them fresh with updates,
// swaps in new releases, and runs queries. Not a stable API.
//
// A Node joins four parts, each with a lock of its own:
//
//   - viewSet holds the immutable Views. A request pins one by count, and takes no lock.
//   - loader follows the store, has the opener open each release, and swaps to it. In a
//     cluster, its follower takes turns with the other nodes (roll.go).
//   - updater checks a caller's batch, and writes it to the log or the table's topic. A batch of
//     events (events.go) goes to all the tables of its stream, through the eventLog.
//   - compactor folds tables and compacts the dictionary of ids.
//
// A liveTable changes in two ways, and each publishes a View. Updates come through
// applyLocked, from the log (replay.go) or a topic (stream.go). A swap, a fold and a
// compaction of the dictionary come through replaceState.
//
// health.go says whether the node is ready, and why not. datadir.go keeps it to one store.
//
// locks.go ranks the locks. The order is checked under -race or -tags invariants.
package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/trawl/trawl/dag"
	"github.com/trawl/trawl/engine/internal/invariants"
	"github.com/trawl/trawl/engine/internal/served"
	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/operators"
)

var errClosed = fault.New(fault.Unavailable, "the node has been closed")

// Role is how a node uses its data_dir.
type Role uint8

const (
	// Serving owns the data_dir, follows releases and streams, and folds updates.
	Serving Role = iota

	// OneShot loads the current release once, with every update acknowledged so far. It
	// holds no lock, so it can run beside a serving node.
	OneShot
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

	// Purpose is what a one-shot node is for. NamedDataDir says that its data_dir was given by a flag, and so must exist.
	Purpose      Purpose
	NamedDataDir bool

	// Release, unless 0, is the one that a one-shot node loads instead of the current one.
	Release int

	// OnDisk maps every table and warms none, for tables that outgrow this machine.
	OnDisk bool

	// Only, unless empty, is the one table to load, or after store.EventsPrefix the stream whose tables are.
	Only string

	// AcceptLoss has a one-shot node load its tables across gaps in their updates, for PublishLoss.
	AcceptLoss bool

	// StreamTimeout is how long a load waits for a topic that cannot be read, before it
	// fails. A serving node then tries again.
	StreamTimeout time.Duration
}

// Node is an open deployment, safe for concurrent use.
type Node struct {
	Options
	Served *served.Log // nil in a one-shot node

	store    *store.Store
	log      wal.Log
	topics   *topics
	external *external
	runner   *dag.Runner
	demand   demand

	views     *viewSet
	loader    *loader
	updater   *updater
	compactor *compactor

	stop       context.CancelFunc
	background sync.WaitGroup
	close      func() error
}

// Open starts a node. A one-shot node has its release when Open returns. A serving node
// loads in the background, and stays up if there is nothing to load: see Ready and Reload.
func Open(ctx context.Context, o Options) (*Node, error) {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	releases, err := store.Open(ctx, o.Config.Store, o.Config.DataDir)
	if err != nil {
		return nil, err
	}
	if o.Role == Serving {
		if err := refuseForeignDataDir(ctx, o.Config, releases); err != nil {
			return nil, errors.Join(err, releases.Close())
		}
	}
	external, err := openExternal(o)
	if err != nil {
		return nil, errors.Join(err, releases.Close())
	}
	log, err := openLog(o)
	if err != nil {
		return nil, errors.Join(err, external.close(), releases.Close())
	}
	n := &Node{Options: o, store: releases, log: log, external: external, topics: newTopics(o.Config)}
	n.runner = dag.New(operators.All(), dag.Options{
		Observer: o.Observer, Limits: o.Config.Limits, Shares: o.Config.Shares, Peers: external.peers,
		Logs: o.Role == Serving,
	})
	n.close = sync.OnceValue(n.shutDown)
	if owner, serving := log.(*wal.Owner); serving {
		n.StreamTimeout = cmp.Or(n.StreamTimeout, 30*time.Second)
		n.assemble(newDeadLetters(o.Config.DataDir))
		err = n.startServing(owner)
	} else {
		n.StreamTimeout = cmp.Or(n.StreamTimeout, 5*time.Second)
		n.assemble(nil)
		err = n.loader.loadCurrent(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func openLog(o Options) (wal.Log, error) {
	if o.Role == OneShot {
		return wal.Unlocked(o.Config.DataDir), nil
	}
	return wal.Own(o.Config.DataDir)
}

// assemble makes the node's parts, and gives each what it needs.
func (n *Node) assemble(letters *deadLetters) {
	life, stop := context.WithCancel(context.Background())
	n.stop, n.demand.runner = stop, n.runner
	n.views = &viewSet{keepsOld: n.Cluster != nil, refs: new(refCount)}
	checkpoints := newCheckpoints(n.Config.DataDir)
	opener := &opener{
		options: &n.Options, life: life, store: n.store, checkpoints: checkpoints, topics: n.topics,
		external: n.external, filters: index.NewCache(index.CacheOptions{}), refs: n.views.refs,
		deps: tableDeps{log: n.log, store: n.store, logger: n.Logger, deadLetters: letters, publish: n.views.publishTable},
	}
	n.updater = &updater{config: n.Config, log: n.log, views: n.views, gate: invariants.RWMutex{Rank: rankGate}}
	several := &invariants.Mutex{Rank: rankSeveral}
	n.updater.events = &eventLog{log: n.log, views: n.views, several: several}
	n.loader = &loader{
		options: &n.Options, life: life, logger: n.Logger, store: n.store, opener: opener, views: n.views,
		demand: &n.demand, gate: &n.updater.gate, several: several, reloads: make(chan chan error),
		mu: invariants.Mutex{Rank: rankLoader},
	}
	if n.Cluster != nil {
		n.loader.follower = &follower{loader: n.loader, cluster: n.Cluster}
	}
	n.views.whyEmpty = n.loader.whyNotReady
	n.compactor = &compactor{
		life: life, logger: n.Logger, loader: n.loader, opener: opener, checkpoints: checkpoints, views: n.views,
		demand: &n.demand, dictionaryMu: invariants.RWMutex{Rank: rankDictionary},
	}
}

func (n *Node) startServing(owner *wal.Owner) (err error) {
	if n.Served, err = served.Open(n.Config, n.Logger); err != nil {
		return err
	}
	if err := n.compactor.checkpoints.clearScratch(); err != nil {
		return err
	}
	if err := owner.Share(logHost{n}); err != nil {
		n.Logger.Warn("while this node runs, query, push and export need --server, "+
			"and snapshot and gc cannot read its log", "error", err)
	}
	n.background.Go(n.loader.follow)
	n.background.Go(func() { healthWatcher{n.views, owner}.run(n.loader.life) })
	// Vector indexes fold slowly, and must not keep the other tables waiting.
	n.background.Go(func() { n.compactor.foldWhenDue(table.Dense) })
	n.background.Go(func() { n.compactor.foldWhenDue(table.KV, table.KVV) })
	n.background.Go(n.compactor.compactDictionaryWhenDue)
	return nil
}

// logHost is the node as other processes meet it through its log's socket.
type logHost struct{ node *Node }

func (h logHost) Appended(name string, record wal.Record) error {
	_, err := h.node.updater.applyRecord(name, record, nil)
	if t := h.node.views.currentRelease().table(name); t != nil {
		t.markLog(h.node.loader.life)
	}
	return err
}

func (h logHost) Describe() ([]byte, error) {
	s := h.node.Status()
	if h.node.Describe != nil {
		h.node.Describe(&s)
	}
	return json.Marshal(s)
}

// Reload loads the store's current release now, and returns when it serves. If ctx
// ends first, a serving node's load goes on.
func (n *Node) Reload(ctx context.Context) error {
	if n.Role == OneShot {
		return n.loader.loadCurrent(ctx)
	}
	return n.loader.reload(ctx)
}

// Releases describes the releases in the node's store, newest first.
func (n *Node) Releases(ctx context.Context) ([]store.Summary, error) {
	return n.store.Summaries(ctx)
}

// Close stops the node and gives up its data_dir. Views that are pinned stay valid.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	n.stop()
	n.background.Wait()
	closeMarks(context.Background(), n.log, marked(n.views.currentRelease().tables))
	n.views.dropAllBut(noRelease())
	n.runner.Close()
	if n.Served != nil {
		n.Served.Close()
	}
	n.topics.close()
	return errors.Join(n.log.Close(), n.store.Close(), n.external.close())
}
