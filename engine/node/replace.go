package node

import (
	"context"
	"errors"
	"slices"

	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/pace"
)

// A replacement is the next state of some tables, prepared while they went on taking
// updates. It is a swap if it comes from a release, and a rewrite if from the tables themselves.
type replacement interface {
	// catchUp applies the updates so far, with the tables unlocked. It reports whether
	// they were so few that those which came meanwhile can be applied under lock.
	catchUp(ctx context.Context) (near bool, err error)

	// finish stops the updates with locks that it adds to held, and applies the last of them.
	finish(ctx context.Context, held *lockSet) error

	// switchOver makes the next state serve.
	switchOver()
}

// replaceState is the one way in which a table gets a state other than by updates.
// No update is missed, and none waits for longer than the last round. After an error
// the tables serve as before.
func replaceState(ctx context.Context, r replacement, mostRounds int) error {
	for range mostRounds {
		near, err := r.catchUp(ctx)
		if err != nil {
			return err
		}
		if near {
			break
		}
	}
	var held lockSet
	defer held.unlock()
	if err := r.finish(ctx, &held); err != nil {
		return err
	}
	r.switchOver()
	return nil
}

const (
	rewriteRounds = 16
	fewUpdates    = 256
)

var errRetired = errors.New("a newer release has replaced the table")

// rewrite replaces the states of tables by others with the same rows. Its user adds each
// table, gives the backlog its next state, calls replaceState, and in any case closes it.
type rewrite struct {
	backlogs []*backlog
	publish  func() // called with the tables locked and in their next states
}

// backlog collects the updates that a table takes while its next state is prepared.
type backlog struct {
	table   *liveTable
	rebases bool     // the changed rows are copied from the table, so no batches are kept
	batches []stored // guarded by table.mu, as updates is
	updates int      // since the last round

	// The table as it was when the backlog began. If it rebases, base moves on with each round.
	base     stateRef
	position position.Position
	order    orderNotes
	unfolded int64

	lastRound int  // how many updates it took
	hurries   bool // once rounds that give way to requests have stopped gaining on the updates

	next stateRef // after the switch over, the state that it replaced
}

func (b *backlog) add(batch stored, updates int) {
	if updates > 0 && !b.rebases {
		b.batches = append(b.batches, batch)
	}
	b.updates += updates
}

// round is what a table has taken since the round before.
type round struct {
	batches []stored
	updates int
	state   stateRef
}

func (b *backlog) takeLocked() round {
	b.table.mu.AssertHeld()
	r := round{b.batches, b.updates, b.table.state.clone()}
	b.batches, b.updates = nil, 0
	return r
}

// apply brings the next state up to a round's, and releases that. It gives way to requests if ctx is paced.
func (b *backlog) apply(ctx context.Context, r round) error {
	defer r.state.release()
	if !b.rebases {
		return applyAgain(ctx, &b.table.chunks, r.batches, &b.next)
	}
	err := b.next.advance(func(next *index.Snapshot) (*index.Snapshot, error) {
		return next.Rebase(b.base.snapshot, r.state.snapshot, func() { _ = pace.Step(ctx) })
	})
	b.base, r.state = r.state, b.base
	return err
}

// pacing returns the context for a round. The last must be quick, as what comes during it is applied under lock.
func (b *backlog) pacing(ctx context.Context, r round) context.Context {
	b.hurries = b.hurries || b.lastRound > 0 && 2*r.updates > b.lastRound
	if b.lastRound = r.updates; b.hurries || r.updates <= fewUpdates {
		return context.Background()
	}
	return ctx
}

func (r *rewrite) add(t *liveTable) (*backlog, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.retired {
		return nil, errRetired
	}
	b := &backlog{table: t, base: t.state.clone(), position: t.position, unfolded: t.unfolded.Load()}
	b.rebases, b.order = b.base.snapshot.ShouldRebase(), t.orderNotesLocked()
	t.backlogs = append(t.backlogs, b)
	r.backlogs = append(r.backlogs, b)
	return b, nil
}

func (r *rewrite) catchUp(ctx context.Context) (near bool, err error) {
	near = true
	for _, b := range r.backlogs {
		b.table.mu.Lock()
		taken := b.takeLocked()
		b.table.mu.Unlock()
		if err := b.apply(b.pacing(ctx, taken), taken); err != nil {
			return false, err
		}
		near = near && taken.updates <= fewUpdates
	}
	return near, nil
}

func (r *rewrite) finish(_ context.Context, held *lockSet) error {
	for _, b := range r.backlogs {
		held.lockTables(b.table)
		if b.table.retired {
			return errRetired
		}
		if err := b.apply(context.Background(), b.takeLocked()); err != nil {
			return err
		}
	}
	return nil
}

func (r *rewrite) switchOver() {
	for _, b := range r.backlogs {
		b.table.state, b.next = b.next, b.table.state
	}
	r.publish()
}

func (r *rewrite) close() {
	for _, b := range r.backlogs {
		b.table.mu.Lock()
		b.table.backlogs = slices.DeleteFunc(b.table.backlogs, func(other *backlog) bool { return other == b })
		b.table.mu.Unlock()
		b.base.release()
		if b.next.held() {
			b.next.release()
		}
	}
}
