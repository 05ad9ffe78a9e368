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
	base := view.release.manifest
	want := base.Clone()
	want.Cause = "snapshot"
	for _, t := range view.release.tables {
		want.Tables[t.name], err = snapshotWriter{n.store}.write(ctx, t, base.Tables[t.name])
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", t.name, err)
		}
	}
	outcome := &Snapshotted{Release: view.Release(), Tables: append([]string{}, want.Changes(base)...)}
	if len(outcome.Tables) == 0 {
		return outcome, nil
	}
	published, err := n.store.Publish(ctx, base, want, nil)
	if err != nil {
		return nil, err
	}
	outcome.Release = releaseName(published.Release)
	return outcome, nil
}

// snapshotWriter folds live tables into parts of the store.
type snapshotWriter struct{ store *store.Store }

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
