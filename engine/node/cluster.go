package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"

	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

// Cluster is what a node must ask or tell the other nodes. Package proxy implements it.
//
// A node in a cluster keeps the releases that it has left behind, with their tables still
// following their streams, until the cluster drops them.
type Cluster interface {
	// Shard waits until it is settled which shard the node holds.
	Shard(ctx context.Context) (int, error)

	// Announce tells the other nodes which releases this one holds, and waits until they know.
	Announce(ctx context.Context)

	// StepOut takes the node out of service for a rolling swap, until the next Announce.
	// It fails with ErrNotYet while the cluster cannot spare the node.
	StepOut(ctx context.Context) error
}

// ErrNotYet is why a rolling swap has not begun.
var ErrNotYet = fault.New(fault.Unavailable, "the rolling swap is waiting")

// heldParts returns the parts of a table that belong on this node.
func (n *Node) heldParts(ctx context.Context, entry store.Table) ([]table.Part, error) {
	if !n.splits(entry) {
		return entry.Parts, nil
	}
	shards := n.Config.Cluster.Shards
	if len(entry.Parts)%shards != 0 {
		return nil, fmt.Errorf("it was built with parts: %d, which %d shards cannot share; build it again with a multiple of %[2]d", len(entry.Parts), shards)
	}
	shard, err := n.Cluster.Shard(ctx)
	return slices.DeleteFunc(slices.Clone(entry.Parts), func(p table.Part) bool { return p.Number%shards != shard }), err
}

func (n *Node) splits(entry store.Table) bool {
	return n.Cluster != nil && n.Config.Cluster.Shards > 1 && entry.Shard != "none"
}

// Sharded reports whether the view has only its own shard's share of a table.
func (v *View) Sharded(i int) bool { return v.release.tables[i].sharded }

// WordStats is the view's share of the statistics for the words of a text.
func (v *View) WordStats(i, field int, text string) table.WordStats {
	return v.states[i].WordStats(field, text)
}

// Stamp tells apart releases of one name from different stores.
func (v *View) Stamp() int64 { return v.release.manifest.Created.UnixNano() }

func (n *Node) keptViews() []*View {
	if kept := n.kept.Load(); kept != nil {
		return *kept
	}
	return nil
}

// Held names the releases that the node holds, oldest first.
func (n *Node) Held() []string {
	n.publishing.Lock()
	defer n.publishing.Unlock()
	names := []string{}
	for _, v := range n.allViews() {
		names = append(names, v.Release())
	}
	return names
}

func (n *Node) allViews() []*View {
	if current := n.current.Load(); current != nil {
		return append(slices.Clone(n.keptViews()), current)
	}
	return nil
}

// PinRelease returns the view of a release, or nil if the node does not hold it.
func (n *Node) PinRelease(name string) *View {
	for {
		v := n.current.Load()
		if v != nil && v.Release() != name {
			kept := n.keptViews()
			if i := slices.IndexFunc(kept, func(v *View) bool { return v.Release() == name }); i >= 0 {
				v = kept[i]
			} else {
				v = nil
			}
		}
		if v == nil || v.tryPin() {
			return v
		}
	}
}

// Drop frees a release that the node has left behind, once its last request has ended.
func (n *Node) Drop(name string) {
	n.dropViews(func(v *View) bool { return v.Release() == name && v != n.current.Load() })
}

func (n *Node) unload() { n.dropViews(func(*View) bool { return true }) }

func (n *Node) dropViews(unwanted func(*View) bool) {
	n.publishing.Lock()
	var dropped, kept []*View
	current, tables := n.current.Load(), map[*liveTable]bool{} // whether each is still in use
	for _, v := range n.allViews() {
		stays := !unwanted(v)
		for _, t := range v.release.tables {
			tables[t] = tables[t] || stays
		}
		if !stays {
			dropped = append(dropped, v)
		} else if v != current {
			kept = append(kept, v)
		}
	}
	n.kept.Store(&kept)
	if slices.Contains(dropped, current) {
		n.current.Store(nil)
	}
	n.publishing.Unlock()
	maps.DeleteFunc(tables, func(_ *liveTable, inUse bool) bool { return inUse })
	closeTables(slices.Collect(maps.Keys(tables)))
	for _, v := range dropped {
		v.Unpin()
	}
}

// mustRoll reports whether a release has tables to load for which there is no room.
func (n *Node) mustRoll(manifest *store.Manifest, old *release) bool {
	if n.Cluster == nil || n.Config.Swap != "rolling" || old.manifest.Release == 0 {
		return false
	}
	for name, entry := range manifest.Tables {
		if t := old.table(name); t == nil || !t.entry.ServesAs(entry) {
			return true
		}
	}
	return false
}

// roll unloads the node and loads a release or, if that fails, the old one again.
func (n *Node) roll(ctx context.Context, manifest, old *store.Manifest) error {
	if err := n.Cluster.StepOut(ctx); err != nil {
		return err
	}
	n.Logger.Info("unloading for a rolling swap", "release", releaseName(manifest.Release))
	n.unload()
	debug.FreeOSMemory()
	err := n.swapTo(ctx, manifest)
	if err == nil {
		n.tidy(ctx, old, manifest)
		return nil
	}
	err = errors.Join(err, n.swapTo(ctx, old))
	n.Cluster.Announce(ctx)
	return err
}

// AnswerPeer runs a fragment of another cluster's request. The result is valid only during emit.
func (n *Node) AnswerPeer(ctx context.Context, req *query.Request, fragment *remote.FragmentRequest,
	emit func(*remote.FragmentResult) error,
) error {
	view, err := n.Pin()
	if err != nil {
		return err
	}
	return n.RunFragment(ctx, req, view, fragment, func(r *remote.FragmentResult) error {
		r.Release = view.Release()
		return emit(r)
	})
}

// RunFragment runs part of another server's request on a view, which it unpins.
func (n *Node) RunFragment(ctx context.Context, req *query.Request, view table.View, fragment *remote.FragmentRequest,
	respond func(*remote.FragmentResult) error,
) (err error) {
	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
	if fragment.Kind == remote.Peer {
		n.asked.Store(true)
	}
	return n.runner.RunFragment(ctx, req, view, fragment, respond)
}

// AwaitNewest returns the current release, on which a node alone runs requests at once.
func (n *Node) AwaitNewest(context.Context) (string, error) {
	view, err := n.Pin()
	if err != nil {
		return "", err
	}
	defer view.Unpin()
	return view.Release(), nil
}
