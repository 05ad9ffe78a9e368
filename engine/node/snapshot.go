package node

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/fault"
)

// Snapshotted is the outcome of a snapshot.
type Snapshotted struct {
	Release string   `json:"release"`
	Tables  []string `json:"tables"` // that changed; with none, nothing was published
}

// Snapshot publishes the tables, with their updates so far, as a release.
func (n *Node) Snapshot(ctx context.Context) (*Snapshotted, error) {
	if n.Cluster != nil {
		return nil, fault.Bad("a snapshot needs a node that holds every part")
	}
	view, err := n.Pin()
	if err != nil {
		return nil, err
	}
	defer view.Unpin()
	closeMarks(ctx, n.log, view.release.tables) // which a node that was killed has left open
	writer := snapshotWriter{n.store}
	return writer.publish(ctx, view.release, "snapshot", view.release.tables, writer.write)
}

// snapshotWriter folds live tables into parts of the store.
type snapshotWriter struct{ store *store.Store }

// publish writes some of a release's tables anew, and publishes those that have changed.
func (w snapshotWriter) publish(ctx context.Context, r *release, cause string, tables []*liveTable,
	write func(context.Context, *liveTable, store.Table) (store.Table, error),
) (_ *Snapshotted, err error) {
	want := r.manifest.Clone()
	want.Cause = cause
	for _, t := range tables {
		if want.Tables[t.name], err = write(ctx, t, want.Tables[t.name]); err != nil {
			return nil, fmt.Errorf("table %s: %w", t.name, err)
		}
	}
	outcome := &Snapshotted{Release: r.name, Tables: append([]string{}, want.Changes(r.manifest)...)}
	if len(outcome.Tables) == 0 {
		return outcome, nil
	}
	published, err := w.store.Publish(ctx, r.manifest, want, func(current, next *store.Manifest) error {
		return w.store.NumberIDs(ctx, current, next)
	})
	if err != nil {
		return nil, err
	}
	outcome.Release = releaseName(published.Release)
	return outcome, nil
}

// write stores a table as it is now, and returns its entry with the new parts.
func (w snapshotWriter) write(ctx context.Context, t *liveTable, entry store.Table) (store.Table, error) {
	if err := t.streamGap(); err != nil {
		return entry, err
	}
	expired := t.expiryTime(ctx)
	state, at, err := t.retain()
	if err != nil {
		return entry, err
	}
	defer state.release()
	if at.Equal(entry.Position) && !entry.Schema.Expires() {
		return entry, nil
	}
	scratch, err := w.store.Scratch()
	if err != nil {
		return entry, err
	}
	defer os.RemoveAll(scratch)
	output := index.Output{Dir: scratch, Now: expired}
	built, err := state.snapshot.Fold(ctx, index.FoldOptions{Output: output, RefreshWords: true})
	if err != nil {
		return entry, err
	}
	if err := w.store.PutParts(ctx, slices.DeleteFunc(slices.Clone(built.Parts), among(t.entry.Parts))); err != nil {
		return entry, err
	}
	for i := range built.Parts {
		built.Parts[i].Path = ""
	}
	if at.Equal(entry.Position) && reflect.DeepEqual(built.Parts, entry.Parts) {
		return entry, nil // nothing has expired
	}
	page, err := t.log.Read(t.name, entry.Position)
	if err != nil {
		return entry, err
	}
	if page.Lacks(entry.Position) {
		entry.LogLostAt = entry.HeldUntil()
	}
	entry.SourceParts = entry.PartsFromSource()
	entry.Snapshotted = time.Now().UTC()
	entry.Parts, entry.Schema.Dim = built.Parts, built.Dim
	entry.Position = at
	return entry, nil
}
