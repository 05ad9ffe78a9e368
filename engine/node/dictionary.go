package node

import (
	"cmp"
	"context"
	"math/bits"
	"slices"
	"time"

	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/pace"
)

const (
	// The dictionary is compacted when a third of its handles are dead, and so many at least.
	fewestDead = 1 << 12

	dictionaryCheckEvery = 5 * time.Second
)

func (c *compactor) compactDictionaryWhenDue() {
	var last liveCount
	for c.wait(dictionaryCheckEvery) {
		if !c.dictionaryIsDue(&last) {
			continue
		}
		if err := c.compactDictionary(c.demand.paced(c.life)); err != nil && c.life.Err() == nil {
			c.logger.Warn("the ids of deleted rows could not be reclaimed", "error", err)
		}
	}
}

// liveCount is how many handles were live at least, and when. Counting reads every table, so it waits for a swap,
// or for a checkpoint and growth.
type liveCount struct {
	dictionary     *ids.Dictionary
	live           int
	release        string
	checkpointedAt int64
}

func (c *compactor) dictionaryIsDue(last *liveCount) bool {
	if len(c.views.keptViews()) > 0 {
		return false
	}
	view, err := c.views.pin()
	if err != nil {
		return false
	}
	defer view.Unpin()
	now := liveCount{dictionary: view.release.dictionary, release: view.Release()}
	for _, t := range view.release.tables {
		now.checkpointedAt = max(now.checkpointedAt, t.checkpointedAt.Load())
	}
	total := view.ids.Len()
	tooMany := func(live int) bool { return total-live >= max(fewestDead, total/3) }
	swapped := now.dictionary != last.dictionary || now.release != last.release
	if !swapped && (now.checkpointedAt == last.checkpointedAt || !tooMany(last.live)) {
		return false
	}
	// Any part of the count is a lower bound, which is mostly enough.
	used, ctx := make([]uint64, (total+63)/64), c.demand.paced(c.life)
	kept := c.keptIDs(view.release)
	for number := range uint32(kept.Len()) {
		h := kept.Handle(number)
		used[h/64] |= 1 << (h % 64)
	}
	for _, state := range slices.SortedFunc(slices.Values(view.states), cheapestToMark) {
		if !tooMany(now.live) {
			break
		}
		state.MarkHandles(ctx, used)
		now.live = 0
		for _, word := range used {
			now.live += bits.OnesCount64(word)
		}
	}
	*last = now
	return tooMany(now.live)
}

// keptIDs returns those that a compaction keeps, in use or not, as other shards may send their numbers.
func (c *compactor) keptIDs(r *release) loadedIDs {
	if c.opener.options.Cluster == nil {
		return loadedIDs{}
	}
	return r.ids
}

func cheapestToMark(a, b *index.Snapshot) int {
	return cmp.Compare(a.Stats().Entries, b.Stats().Entries)
}

// compactDictionary moves every table to a new dictionary, which holds only the ids in use.
func (c *compactor) compactDictionary(ctx context.Context) error {
	c.loader.mu.Lock()
	defer c.loader.mu.Unlock()
	c.dictionaryMu.Lock()
	defer c.dictionaryMu.Unlock()
	old := c.views.current.Load()
	if old == nil || len(c.views.keptViews()) > 0 { // those may share its tables, and so its dictionary
		return nil
	}
	next := *old.release
	next.dictionary = new(ids.Dictionary)
	next.ids = c.keptIDs(old.release)
	var err error
	if next.ids.Numbering, err = next.ids.Move(&old.ids, next.dictionary, func() error { return pace.Step(ctx) }); err != nil {
		return err
	}
	r := &rewrite{publish: func() {
		for _, t := range next.tables {
			t.dictionary = next.dictionary
		}
		c.views.publishRelease(&next, next.tables)
	}}
	defer r.close()
	for _, i := range loadOrder(next.catalog) {
		b, err := r.add(next.tables[i])
		if err != nil {
			return err
		}
		snapshot, err := b.base.snapshot.Rewarm(ctx, next.dictionary)
		if err != nil {
			return err
		}
		b.next = c.views.refs.adopt(snapshot)
	}
	if err := replaceState(ctx, ofSeveral{r, c.loader.several}, rewriteRounds); err != nil {
		return err
	}
	compacted := c.views.current.Load()
	c.logger.Info("reclaimed the ids of deleted rows", "before", old.ids.Len(), "after", compacted.ids.Len())
	return nil
}
