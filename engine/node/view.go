package node

import (
	"slices"
	"sync/atomic"

	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

// ErrNoRelease is why a node over an empty store does not serve.
var ErrNoRelease = fault.New(fault.Unavailable, "the store has no release yet: run `trawl build`")

var errClosed = fault.New(fault.Unavailable, "the node has been closed")

// View is every table of one release at one moment. It stays valid, through any
// updates and swaps, until it is unpinned.
type View struct {
	pins    atomic.Int64 // one is the node's, while the view is current
	release *release
	states  []*index.Snapshot // by place in the catalog
	ids     ids.Snapshot
}

// Pin returns the current view, which the caller must unpin.
func (n *Node) Pin() (*View, error) {
	for {
		v := n.current.Load()
		if v == nil {
			return nil, n.whyNotReady()
		}
		if v.tryPin() {
			return v, nil
		}
	}
}

// tryPin fails at zero, when the view is being freed and a newer one has its place.
func (v *View) tryPin() bool {
	pins := v.pins.Load()
	return pins > 0 && v.pins.CompareAndSwap(pins, pins+1)
}

// Unpin implements table.View.
func (v *View) Unpin() {
	if v.pins.Add(-1) == 0 {
		for _, state := range v.states {
			state.Release()
		}
	}
}

// Catalog implements table.View.
func (v *View) Catalog() *table.Catalog { return v.release.catalog }

// IDs implements table.View.
func (v *View) IDs() ids.Snapshot { return v.ids }

// Rows implements table.View.
func (v *View) Rows(i int) table.Rows { return v.states[i].Rows() }

// Lists implements table.View.
func (v *View) Lists(i int) table.Lists { return v.states[i].Lists() }

// Vectors implements table.View.
func (v *View) Vectors(i int) table.Vectors { return v.states[i].Vectors() }

// Remote implements table.View.
func (v *View) Remote(int) bool { return false }

// Release returns the name of the view's release.
func (v *View) Release() string { return v.release.name }

// DAG returns the JSON of a stored DAG.
func (v *View) DAG(name string) (string, error) {
	text, ok := v.release.manifest.DAGs[name]
	if !ok {
		return "", notFound("stored DAG", name, sortedKeys(v.release.manifest.DAGs))
	}
	return text, nil
}

// Find returns the place of a table.
func (v *View) Find(name string) (int, error) {
	i := slices.Index(v.Catalog().Names, name)
	if i < 0 {
		return 0, notFound("table", name, sortedKeys(v.release.manifest.Tables))
	}
	return i, nil
}

func notFound(what, name string, known []string) error {
	return fault.New(fault.NotFound, "%v", fault.Unknown(what, name, known))
}

// publish makes a view in which the given tables, which the caller has locked, are as
// they are now, and the rest as they were. With no next release the current one stays,
// and a table that does not serve in it changes nothing.
func (n *Node) publish(next *release, locked ...*liveTable) {
	n.publishing.Lock()
	old, kept := n.current.Load(), slices.Clone(n.keptViews())
	var replaced []*View
	for i, v := range kept {
		if next == nil && slices.Contains(v.release.tables, locked[0]) {
			kept[i], replaced = newView(v.release, v, locked), append(replaced, v)
		}
	}
	if next == nil && old != nil && slices.Contains(old.release.tables, locked[0]) {
		next = old.release
	}
	switch {
	case next == nil || old == nil:
	case n.Cluster != nil && next.name != old.Release():
		kept = append(kept, old)
	default:
		replaced = append(replaced, old)
	}
	n.kept.Store(&kept) // first, so that a release is never in neither place
	if next != nil {
		n.current.Store(newView(next, old, locked))
	}
	n.publishing.Unlock()
	for _, v := range replaced {
		v.Unpin()
	}
}

func newView(r *release, old *View, locked []*liveTable) *View {
	v := &View{release: r, states: make([]*index.Snapshot, len(r.tables))}
	for i, t := range r.tables {
		switch {
		case slices.Contains(locked, t):
			v.states[i] = t.state
		case r == old.release:
			v.states[i] = old.states[i]
		default:
			v.states[i] = old.states[slices.Index(old.release.tables, t)]
		}
		v.states[i].Retain()
	}
	v.ids = r.dictionary.Snapshot()
	v.pins.Store(1)
	return v
}
