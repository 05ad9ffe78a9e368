package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/store"
)

const (
	swapRounds = 8
	shortRound = 100 * time.Millisecond
)

// errBehind fails a load, since a table without its updates would show deleted rows.
var errBehind = errors.New("cannot catch up with its updates")

// swapTo loads a release beside the current one, and switches over to it.
func (l *loader) swapTo(ctx context.Context, manifest *store.Manifest) error {
	l.mu.AssertHeld()
	old := l.views.currentRelease()
	if sameRelease(manifest, old.manifest) && !old.damaged() {
		return nil
	}
	return l.load(ctx, manifest, old)
}

func sameRelease(a, b *store.Manifest) bool {
	return a.Release == b.Release && a.Created.Equal(b.Created)
}

// load makes a release the current one, with those of old's tables that it leaves unchanged.
// In a rolling swap, old no longer serves.
func (l *loader) load(ctx context.Context, manifest *store.Manifest, old *release) error {
	began := time.Now()
	l.loading.Store(int64(manifest.Release))
	next, err := l.opener.openRelease(l.demand.paced(ctx), manifest, old)
	if err != nil {
		return err
	}
	current, opened := l.views.currentRelease(), next.without(old)
	s := &swap{
		next: next, incoming: next.without(current), outgoing: current.without(next),
		views: l.views, gate: l.gate, streamTimeout: l.options.StreamTimeout,
	}
	l.incoming.Store(next)
	err = replaceState(ctx, ofSeveral{s, l.several}, swapRounds)
	l.incoming.Store(nil)
	if err != nil {
		closeTables(opened)
		return err
	}
	if l.views.keepsOld {
		l.views.dropKept(next.name) // no call can name an earlier release of the same number
	} else {
		closeTables(s.outgoing)
	}
	l.swaps.Add(1)
	if l.options.Role == Serving {
		took := time.Since(began).Round(time.Millisecond)
		l.logger.Info("serving", "release", next.name, "tables_loaded", len(opened), "took", took)
		l.tidy(ctx, old.manifest, next.manifest)
	}
	return nil
}

// tidy frees the disk of what neither the new release nor a rollback to the old needs.
func (l *loader) tidy(ctx context.Context, old, next *store.Manifest) {
	if old.Release == 0 {
		return
	}
	err := errors.Join(
		l.opener.checkpoints.keepTables(slices.Concat(sortedKeys(old.Tables), sortedKeys(next.Tables))),
		l.store.TrimCache(ctx, time.Now().Add(-time.Hour), old, next))
	if err != nil {
		l.logger.Warn("old files in data_dir could not be removed", "error", err)
	}
}

// swap is the replacement of one release's tables by another's. The incoming tables
// catch up from the log and the topics, since their schemas may differ from the outgoing.
type swap struct {
	next               *release
	incoming, outgoing []*liveTable

	views         *viewSet
	gate          sync.Locker
	streamTimeout time.Duration
}

func (s *swap) catchUp(ctx context.Context) (near bool, err error) {
	began := time.Now()
	for _, t := range s.incoming {
		if err := t.replay(ctx); err != nil {
			return false, err
		}
	}
	err = s.catchUpStreams(ctx)
	return time.Since(began) < shortRound, err
}

// finish holds the outgoing tables still, so that nothing which they have shown is
// missing from the tables that replace them.
func (s *swap) finish(ctx context.Context, held *lockSet) error {
	streamed, logged := byFeed(s.outgoing)
	held.lockTables(streamed...)
	if err := s.catchUpStreams(ctx); err != nil {
		return err
	}
	held.lockTables(logged...)
	held.lockTables(s.incoming...)

	// A batch that reaches the log after this replay waits at the gate, and so finds the
	// incoming tables even if no outgoing one has its table's name.
	held.lock(s.gate)
	for _, t := range s.incoming {
		if err := t.replayLocked(); err != nil {
			return err
		}
	}
	return nil
}

func (s *swap) switchOver() {
	s.views.publishRelease(s.next, s.incoming)
	for _, t := range s.outgoing {
		t.retired = !s.views.keepsOld
	}
}

// catchUpStreams waits for the incoming tables that follow a topic.
func (s *swap) catchUpStreams(ctx context.Context) error {
	streamed, _ := byFeed(s.incoming)
	var waiting errgroup.Group
	for _, t := range streamed {
		waiting.Go(func() error {
			err := t.reader.CatchUp(ctx, s.streamTimeout)
			if gap, ok := errors.AsType[*kafka.GapError](err); ok {
				return fmt.Errorf("table %s: %w", t.name, topicGapError(t.name, t.entry.Topic, gap))
			}
			if err != nil {
				return fmt.Errorf("table %s %w: %w", t.name, errBehind, err)
			}
			return nil
		})
	}
	return waiting.Wait()
}

func byFeed(tables []*liveTable) (streamed, logged []*liveTable) {
	for _, t := range tables {
		if t.reader != nil {
			streamed = append(streamed, t)
		} else {
			logged = append(logged, t)
		}
	}
	return streamed, logged
}
