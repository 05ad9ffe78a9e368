package node

import (
	"context"
	"math/bits"
	"time"

	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/ids"
)

const (
	// The dictionary is renewed when a third of its handles are dead, and so many at least.
	fewestDead = 1 << 12

	renewCheckEvery = 5 * time.Second
)

func (n *Node) renewWhenDue() {
	var seen census
	for n.wait(renewCheckEvery) {
		if !n.dueToRenew(&seen) {
			continue
		}
		if err := n.renew(n.life); err != nil && n.life.Err() == nil {
			n.Logger.Warn("the ids of deleted rows could not be reclaimed", "error", err)
		}
	}
}

// census is when live handles were last counted. Handles die only in a fold or a
// swap, and counting reads every table, so it waits for one of those and for growth.
type census struct {
	dictionary *ids.Dictionary
	live       int
	release    string
	foldedAt   int64
}

func (n *Node) dueToRenew(last *census) bool {
	if len(n.keptViews()) > 0 {
		return false
	}
	view, err := n.Pin()
	if err != nil {
		return false
	}
	defer view.Unpin()
	now := census{dictionary: view.release.dictionary, release: view.Release()}
	for _, t := range view.release.tables {
		now.foldedAt = max(now.foldedAt, t.foldedAt.Load())
	}
	total := view.ids.Len()
	tooMany := func(live int) bool { return total-live >= max(fewestDead, total/3) }
	if now.dictionary == last.dictionary && now.release == last.release && (now.foldedAt == last.foldedAt || !tooMany(last.live)) {
		return false
	}
	used := make([]uint64, (total+63)/64)
	for _, state := range view.states {
		state.MarkHandles(used)
	}
	for _, word := range used {
		now.live += bits.OnesCount64(word)
	}
	*last = now
	return tooMany(now.live)
}

// renew moves every table to a new dictionary, which holds only the ids in use.
func (n *Node) renew(ctx context.Context) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	n.renewing.Lock()
	defer n.renewing.Unlock()
	old := n.current.Load()
	if old == nil || len(n.keptViews()) > 0 { // those may share its tables, and so its dictionary
		return nil
	}
	next := *old.release
	next.dictionary = new(ids.Dictionary)
	backlogs, states := make([]*backlog, len(next.tables)), make([]*index.Snapshot, len(next.tables))
	defer func() { // after a success, states holds the old ones
		for i, b := range backlogs {
			if b != nil {
				b.end()
			}
			if states[i] != nil {
				states[i].Release()
			}
		}
	}()
	var err error
	for i, t := range next.tables {
		if backlogs[i], err = t.startBacklog(); err != nil {
			return err
		}
		if states[i], err = backlogs[i].state.Rewarm(ctx, next.dictionary); err != nil {
			return err
		}
	}
	for i, b := range backlogs {
		if states[i], err = b.shorten(states[i]); err != nil {
			return err
		}
	}
	defer lockTables(next.tables)()
	for i, b := range backlogs {
		if states[i], err = step(states[i], b.updates); err != nil {
			return err
		}
	}
	for i, t := range next.tables {
		t.state, states[i], t.dictionary = states[i], t.state, next.dictionary
	}
	n.publish(&next, next.tables...)
	n.Logger.Info("reclaimed the ids of deleted rows", "before", old.ids.Len(), "after", n.current.Load().ids.Len())
	return nil
}
