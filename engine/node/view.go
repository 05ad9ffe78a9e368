package node

import (
	"slices"
	"sync/atomic"

	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

// View is every table of one release at one moment. It stays valid, through any
// updates and swaps, until it is unpinned.
type View struct {
	pins    atomic.Int64 // one is the viewSet's, until it replaces or drops the view
	refs    *refCount
	release *release
	states  []*index.Snapshot // by index in the catalog
	ids     ids.Snapshot
}

// newView returns a view with one pin, in which the changed tables, which the caller has
// locked, are as they are now, and the rest as they are in old.
func newView(refs *refCount, r *release, old *View, changed ...*liveTable) *View {
	v := &View{refs: refs, release: r, states: make([]*index.Snapshot, len(r.tables))}
	for i, t := range r.tables {
		switch {
		case slices.Contains(changed, t):
			v.states[i] = t.state.snapshot
		case r == old.release:
			v.states[i] = old.states[i]
		default:
			v.states[i] = old.states[slices.Index(old.release.tables, t)]
		}
		v.states[i].Retain()
	}
	v.ids = r.dictionary.Snapshot().Numbered(r.ids.Numbering)
	v.pins.Store(1)
	refs.Add(1)
	return v
}

// Pin returns the current view, which the caller must unpin.
func (n *Node) Pin() (*View, error) { return n.views.pin() }

// tryPin fails at zero, when the view is being freed and a newer one has replaced it.
func (v *View) tryPin() bool {
	pins := v.pins.Load()
	return pins > 0 && v.pins.CompareAndSwap(pins, pins+1)
}

// Unpin implements table.View.
func (v *View) Unpin() {
	pins := v.pins.Add(-1)
	if pins > 0 {
		return
	}
	if pins < 0 {
		panic("node: a view was unpinned more often than pinned")
	}
	for _, state := range v.states {
		state.Release()
	}
	v.refs.Add(-1)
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

// Find returns the index in the catalog of the table that has a name or an alias.
func (v *View) Find(name string) (int, error) {
	i := v.Catalog().Index(name)
	if i < 0 {
		return 0, notFound("table", name, v.release.manifest.TableNames())
	}
	return i, nil
}

func notFound(what, name string, known []string) error {
	return fault.New(fault.NotFound, "%v", fault.Unknown(what, name, known))
}
