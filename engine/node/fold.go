package node

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/pace"
	"github.com/trawl/trawl/internal/table"
)

const (
	// A table is checkpointed after so many updates or so long with any, which bounds the replay of a
	// restart. It is folded then if much has changed, and also when its index asks or its rows may have expired.
	foldAfterUpdates = 500_000
	foldAfter        = 10 * time.Minute
	expireEvery      = time.Hour

	// A table rests so many times as long as its last fold worked, counting the rests within it.
	foldRest       = 4
	foldRetryAfter = 30 * time.Second
)

// foldWhenDue also folds the tables of a release that is catching up, so that a long
// replay takes bounded memory and need not start over after a restart.
func (c *compactor) foldWhenDue(kinds ...table.Kind) {
	for c.wait(time.Second) {
		for _, t := range c.loader.liveTables() {
			if slices.Contains(kinds, t.entry.Schema.Kind) && dueToFold(t) {
				c.foldAndRest(t)
			}
		}
	}
}

func dueToFold(t *liveTable) bool {
	unfolded, age := t.unfolded.Load(), time.Since(time.Unix(0, t.checkpointedAt.Load()))
	switch {
	case time.Now().Before(t.restUntil):
		return false
	case dueToExpire(t):
		return true
	case unfolded == 0:
		return false
	case unfolded >= foldAfterUpdates && t.entry.Schema.Counting == nil || age >= foldAfter:
		return true
	}
	state, _, err := t.retain()
	if err != nil {
		return false
	}
	defer state.release()
	// A fold rewrites every row of a table with counts, which costs about as much as to replay as many events.
	stats := state.snapshot.Stats()
	return stats.ShouldFold || unfolded >= max(foldAfterUpdates, stats.Entries)
}

func dueToExpire(t *liveTable) bool {
	return t.entry.Schema.Expires() && time.Since(time.Unix(0, t.foldedAt.Load())) >= expireEvery
}

func (c *compactor) foldAndRest(t *liveTable) {
	began, ctx := time.Now(), c.demand.paced(t.life)
	var err error
	if dueToExpire(t) || !c.tryDelta(ctx, t) {
		err = c.fold(ctx, t)
	}
	slept := pace.Slept(ctx)
	t.restUntil = time.Now().Add(foldRest*(time.Since(began)-slept) - slept)
	if err == nil {
		t.warnings.set("fold", "")
	} else if !errors.Is(err, errRetired) && t.life.Err() == nil {
		t.warn("fold", "updates could not be folded, so memory and the time to restart grow: %v", err)
		t.restUntil = t.restUntil.Add(foldRetryAfter)
	}
}

// fold writes a table with its updates as new parts, checkpoints them, and serves from
// them. Updates go on meanwhile.
func (c *compactor) fold(ctx context.Context, t *liveTable) error {
	expired := t.expiryTime(ctx)
	t.folding.Lock()
	defer t.folding.Unlock()
	r := &rewrite{publish: func() { c.views.publishTable(t) }}
	defer r.close()
	b, err := r.add(t)
	if err != nil {
		return err
	}
	began := time.Now()
	built, err := c.writeCheckpoint(b, func(dir string) (*index.Built, error) {
		output := index.Output{Dir: dir, Now: expired, Workers: max(1, runtime.GOMAXPROCS(0)/4)}
		return b.base.snapshot.Fold(ctx, index.FoldOptions{Output: output, SharesFiles: true})
	})
	if err != nil {
		return err
	}

	c.dictionaryMu.RLock()
	defer c.dictionaryMu.RUnlock()
	b.next, err = c.opener.openFiles(ctx, t, built, nil)
	if err != nil {
		return err
	}
	if err := replaceState(ctx, r, rewriteRounds); err != nil {
		return err
	}
	t.unfolded.Add(-b.unfolded)
	t.foldedAt.Store(time.Now().UnixNano())
	t.checkpointedAt.Store(t.foldedAt.Load())
	took := time.Since(began).Round(time.Millisecond)
	c.logger.Info("folded", "table", t.name, "updates", b.unfolded, "expired", built.Expired, "took", took)
	return nil
}

// tryDelta checkpoints a table by a delta if little has changed, and reports whether it has. If that fails, a fold
// either mends the cause or reports it.
func (c *compactor) tryDelta(ctx context.Context, t *liveTable) bool {
	t.folding.Lock()
	defer t.folding.Unlock()
	r := new(rewrite)
	defer r.close()
	b, err := r.add(t)
	return err == nil && b.base.snapshot.SuitsDelta(ctx) && c.saveDelta(ctx, b) == nil
}

// saveDelta writes only the rows that differ from the parts'. The table goes on serving them from its overlay.
func (c *compactor) saveDelta(ctx context.Context, b *backlog) error {
	began, t := time.Now(), b.table
	_, err := c.writeCheckpoint(b, func(dir string) (*index.Built, error) { return b.base.snapshot.WriteDelta(ctx, dir) })
	if err != nil {
		return err
	}
	t.unfolded.Add(-b.unfolded)
	t.checkpointedAt.Store(time.Now().UnixNano())
	took := time.Since(began).Round(time.Millisecond)
	c.logger.Info("saved a delta", "table", t.name, "updates", b.unfolded, "took", took)
	return nil
}

// writeCheckpoint has the state at which a backlog began written to a folder, and keeps that. The parts that it
// returns have their lasting paths.
func (c *compactor) writeCheckpoint(b *backlog, write func(dir string) (*index.Built, error)) (*index.Built, error) {
	scratch, err := c.checkpoints.scratch()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	built, err := write(scratch)
	if err != nil {
		return nil, err
	}
	base := checkpointBase(&b.table.entry, b.table.held)
	written := &checkpoint{Base: base, Position: b.position, Dim: built.Dim, Parts: built.Parts, Delta: built.Delta, Order: b.order}
	err = c.checkpoints.write(b.table.name, written, scratch)
	built.Parts = written.Parts
	return built, err
}
