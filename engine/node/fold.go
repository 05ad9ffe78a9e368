package node

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/pace"
	"github.com/trawl/trawl/internal/table"
)

const (
	// Besides when its index asks, a table is folded after so many updates or so long
	// with any, which bounds the replay of a restart, and regularly if it has a ttl.
	foldAfterUpdates = 500_000
	foldAfter        = 10 * time.Minute
	expireEvery      = time.Hour

	// A table rests so many times as long as its last fold worked, counting the rests within it.
	foldRest       = 4
	foldRetryAfter = 30 * time.Second
)

var errRetired = errors.New("a newer release has replaced the table")

// backlog collects the updates that a table takes while its next state is prepared.
type backlog struct {
	table   *liveTable
	updates []table.Update // guarded by table.mu

	// The table as it was when the backlog began.
	state    *index.Snapshot
	place    position.Position
	unfolded int64
}

// startBacklog must be followed by end.
func (t *liveTable) startBacklog() (*backlog, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.retired {
		return nil, errRetired
	}
	b := &backlog{table: t, state: t.state, place: t.place, unfolded: t.unfolded.Load()}
	b.state.Retain()
	t.backlogs = append(t.backlogs, b)
	return b, nil
}

func (b *backlog) end() {
	b.table.mu.Lock()
	b.table.backlogs = slices.DeleteFunc(b.table.backlogs, func(other *backlog) bool { return other == b })
	b.table.mu.Unlock()
	b.state.Release()
}

// shorten applies the backlog to the next state until little is left, with the table
// unlocked. Like step, it trades its reference.
func (b *backlog) shorten(next *index.Snapshot) (_ *index.Snapshot, err error) {
	const few, mostRounds = 256, 16
	for range mostRounds {
		b.table.mu.Lock()
		updates := b.updates
		b.updates = nil
		b.table.mu.Unlock()
		if next, err = step(next, updates); err != nil || len(updates) <= few {
			break
		}
	}
	return next, err
}

// foldWhenDue also folds the tables of a release that is catching up, so that a long
// replay takes bounded memory and need not start over after a restart.
func (n *Node) foldWhenDue(kinds ...table.Kind) {
	for n.wait(time.Second) {
		var tables []*liveTable
		if view := n.current.Load(); view != nil {
			tables = view.release.tables
		}
		if coming := n.coming.Load(); coming != nil {
			tables = slices.Concat(tables, coming.tables)
		}
		for _, t := range tables {
			if slices.Contains(kinds, t.entry.Schema.Kind) && t.dueToFold() {
				t.foldAndRest()
			}
		}
	}
}

func (t *liveTable) dueToFold() bool {
	unfolded, age := t.unfolded.Load(), time.Since(time.Unix(0, t.foldedAt.Load()))
	switch {
	case time.Now().Before(t.restUntil):
		return false
	case t.entry.Schema.TTL != nil && age >= expireEvery:
		return true
	case unfolded == 0:
		return false
	case unfolded >= foldAfterUpdates || age >= foldAfter:
		return true
	}
	state, _, err := t.retain()
	if err != nil {
		return false
	}
	defer state.Release()
	return state.Stats().ShouldFold
}

func (t *liveTable) foldAndRest() {
	began, ctx := time.Now(), t.node.paced(t.life)
	err := t.fold(ctx)
	slept := pace.Slept(ctx)
	t.restUntil = time.Now().Add(foldRest*(time.Since(began)-slept) - slept)
	if err == nil {
		t.warnings.set("fold", "")
	} else if !errors.Is(err, errRetired) && t.life.Err() == nil {
		t.warn("fold", "updates could not be folded, so memory and the time to restart grow: %v", err)
		t.restUntil = t.restUntil.Add(foldRetryAfter)
	}
}

// fold writes the table with its updates as new parts, checkpoints them, and serves
// from them. Updates go on meanwhile.
func (t *liveTable) fold(ctx context.Context) error {
	t.folding.Lock()
	defer t.folding.Unlock()
	b, err := t.startBacklog()
	if err != nil {
		return err
	}
	defer b.end()
	began := time.Now()
	scratch, err := t.node.checkpoints.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	built, err := b.state.Fold(ctx, index.FoldOptions{Output: index.Output{Dir: scratch, Now: began, Workers: max(1, runtime.GOMAXPROCS(0)/4)}})
	if err != nil {
		return err
	}
	c := &checkpoint{Base: t.base(), Place: b.place, Dim: built.Dim, Parts: built.Parts}
	if err := t.node.checkpoints.write(t.name, c, scratch); err != nil {
		return err
	}
	if err := t.serveFolded(ctx, c, b); err != nil {
		return err
	}
	t.unfolded.Add(-b.unfolded)
	t.foldedAt.Store(time.Now().UnixNano())
	t.node.Logger.Info("folded", "table", t.name, "updates", b.unfolded, "expired", built.Expired, "took", time.Since(began).Round(time.Millisecond))
	return nil
}

func (t *liveTable) serveFolded(ctx context.Context, c *checkpoint, b *backlog) error {
	t.node.renewing.RLock()
	defer t.node.renewing.RUnlock()
	next, err := t.open(ctx, c.Parts, c.Dim)
	if err != nil {
		return err
	}
	if next, err = b.shorten(next); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if next, err = step(next, b.updates); err != nil {
		return err
	}
	if t.retired {
		next.Release()
		return errRetired
	}
	t.state.Release()
	t.state = next
	t.node.publish(nil, t)
	return nil
}
