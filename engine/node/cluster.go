package node

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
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

	// Identify says which store the node serves, before it holds a release of it.
	Identify(store.Identity)

	// Announce tells the other nodes which releases this one holds, and waits until they know.
	Announce(ctx context.Context)

	// StepOut takes the node out of service for a rolling swap, until the next Announce.
	// It fails with ErrNotYet while the cluster cannot spare the node.
	StepOut(ctx context.Context) error

	// CannotLoad tells the other nodes which release this one has failed to load, or "" once it has loaded one.
	CannotLoad(release string)

	// Fallback says what to do if some shard cannot load a release. It is zero if none has failed to.
	Fallback(release string) Fallback
}

// Fallback is how a cluster goes on when one of its shards cannot load the store's current release.
type Fallback struct {
	Release string // the one to serve instead; empty if no node holds any
	Wait    error  // why this node should not roll meanwhile; nil if its own shard is to try again

	Unsettled bool // no node holds another release, and it is for this node's shard to find one
}

// ErrNotYet is why a rolling swap has not begun.
var ErrNotYet = fault.New(fault.Unavailable, "the rolling swap is waiting")

// ErrNoSpare is an ErrNotYet that no other node's swap will end.
var ErrNoSpare = fmt.Errorf("%w: it needs a second replica", ErrNotYet)

// Sharded reports whether the view has only its own shard's share of a table.
func (v *View) Sharded(i int) bool { return v.release.tables[i].sharded }

// PinAgain adds a pin to a view that the caller has pinned.
func (v *View) PinAgain() { v.pins.Add(1) }

// Entry returns a table as the release has it.
func (v *View) Entry(i int) *store.Table { return &v.release.tables[i].entry }

// Dictionary returns the one that IDs is a snapshot of.
func (v *View) Dictionary() *ids.Dictionary { return v.release.dictionary }

// Progress says how far the updates of a kv table have come.
func (v *View) Progress(i int) index.Progress { return v.states[i].Progress() }

// AppendChanged appends the keys of a kv table's changes after the first so many.
func (v *View) AppendChanged(keys []ids.Handle, i, after int) []ids.Handle {
	return v.states[i].AppendChanged(keys, after)
}

// WordStats is the view's share of the statistics for the words of a text.
func (v *View) WordStats(i, field int, text string) table.WordStats {
	return v.states[i].WordStats(field, text)
}

// Stamp tells apart releases of one name from different stores.
func (v *View) Stamp() int64 { return v.release.manifest.Created.UnixNano() }

// Held names the releases that the node holds, oldest first.
func (n *Node) Held() []string { return n.views.names() }

// PinRelease returns the view of a release, or nil if the node does not hold it.
func (n *Node) PinRelease(name string) *View { return n.views.pinRelease(name) }

// Drop frees a release that the node has left behind, once its last request has ended.
func (n *Node) Drop(name string) { n.views.dropKept(name) }

// AnswerPeer runs a fragment of another cluster's request. The result is valid only during emit.
func (n *Node) AnswerPeer(ctx context.Context, req *query.Request, fragment *remote.FragmentRequest,
	emit func(*remote.FragmentResult) error,
) error {
	view, err := n.views.pinWhole()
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
		n.demand.note()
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
