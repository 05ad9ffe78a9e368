package node

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/dag"
	"github.com/trawl/trawl/engine/internal/invariants"
	"github.com/trawl/trawl/internal/base/pace"
)

// compactor does the background work that keeps memory bounded under updates: it folds
// tables (fold.go) and compacts the dictionary of ids (dictionary.go).
type compactor struct {
	life        context.Context
	logger      *slog.Logger
	loader      *loader
	opener      *opener
	checkpoints *checkpoints
	views       *viewSet
	demand      *demand

	// dictionaryMu is held to change the tables' dictionary, and read-held by a fold
	// from when it opens its parts under that dictionary until they serve.
	dictionaryMu invariants.RWMutex
}

// wait reports whether the node is still open after a pause.
func (c *compactor) wait(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-c.life.Done():
		return false
	}
}

// demand tells background work that requests are arriving.
type demand struct {
	asked  atomic.Bool
	runner *dag.Runner
}

// Asked implements pace.Demand.
func (d *demand) Asked() bool { return d.asked.Swap(false) }

// Backlog implements pace.Demand.
func (d *demand) Backlog() time.Duration { return d.runner.Backlog() }

// note reads first, so that cores do not contend for the flag's cache line.
func (d *demand) note() {
	if !d.asked.Load() {
		d.asked.Store(true)
	}
}

// paced returns a context for background work, which gives way to requests.
func (d *demand) paced(ctx context.Context) context.Context { return pace.With(ctx, d) }
