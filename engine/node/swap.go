package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/pace"
)

const (
	pollEvery = 500 * time.Millisecond

	// A release that failed is tried again after firstRetry, then ever less often.
	firstRetry, lastRetry = 2 * time.Second, 5 * time.Minute
)

// Failure is why the store's current release does not serve.
type Failure struct {
	Release string    `json:"release,omitempty"` // empty if the store could not be read
	Error   string    `json:"error"`
	At      time.Time `json:"at"`
}

// Reload loads the store's current release now, and returns when it serves. If ctx
// ends first, the load goes on.
func (n *Node) Reload(ctx context.Context) error {
	if n.Role == Guest {
		return n.loadCurrent(ctx)
	}
	done := make(chan error, 1)
	for reloads := n.reloads; ; reloads = nil {
		select {
		case reloads <- done:
		case err := <-done:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-n.life.Done():
			return errClosed
		}
	}
}

// Ready returns nil once the node holds a release, and until then the reason.
func (n *Node) Ready() error {
	if n.current.Load() != nil {
		return nil
	}
	return n.whyNotReady()
}

func (n *Node) whyNotReady() error {
	loading, failure := int(n.loading.Load()), n.failure.Load()
	switch {
	case n.life.Err() != nil:
		return errClosed
	case loading != 0 && (failure == nil || failure.Release != releaseName(loading)):
		return fault.New(fault.Unavailable, "release %s is loading and catching up with its updates", releaseName(loading))
	case failure != nil: // also while it is tried again
		return fault.New(fault.Unavailable, "%s", failure.Error)
	}
	return fault.New(fault.Unavailable, "the node is starting")
}

func (n *Node) followReleases() {
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	tried, retry, retryAt := -1, firstRetry, time.Time{}
	for asker := chan error(nil); ; {
		latest, err := n.store.Latest(n.life)
		if err != nil || latest != tried {
			retry = firstRetry
		}
		if asker != nil || err != nil || latest != tried || (n.failure.Load() != nil && time.Now().After(retryAt)) {
			err = n.loadCurrent(n.life)
			tried, retryAt, retry = latest, time.Now().Add(retry), min(2*retry, lastRetry)
			if errors.Is(err, ErrNotYet) || errors.Is(err, errBehind) { // nothing is wrong with the release
				retryAt, retry = time.Time{}, firstRetry
			}
		}
		if asker != nil {
			asker <- err
		}
		select {
		case asker = <-n.reloads:
		case <-poll.C:
			asker = nil
		case <-n.life.Done():
			return
		}
	}
}

// loadCurrent swaps to the store's current release, and records why if it cannot.
func (n *Node) loadCurrent(ctx context.Context) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	defer n.loading.Store(0)
	failure := new(Failure)
	manifest, err := n.wantedManifest(ctx)
	if err == nil && manifest.Release == 0 {
		err = ErrNoRelease
	} else if err == nil {
		failure.Release = releaseName(manifest.Release)
		if err = n.swapTo(ctx, manifest); err != nil && !errors.Is(err, ErrNotYet) {
			err = fmt.Errorf("release %s failed to load: %w", failure.Release, err)
		}
	}
	if err == nil {
		n.failure.Store(nil)
		if n.Cluster != nil {
			n.Cluster.Announce(ctx)
		}
		return nil
	}
	if !errors.Is(err, ErrNoRelease) && !errors.Is(err, ErrNotYet) {
		n.failedLoads.Add(1)
	}
	failure.Error, failure.At = err.Error(), time.Now().UTC()
	if before := n.failure.Swap(failure); n.Role == Serving && ctx.Err() == nil && (before == nil || before.Error != failure.Error) {
		n.Logger.Warn(failure.Error)
	}
	return err
}

func (n *Node) wantedManifest(ctx context.Context) (*store.Manifest, error) {
	if n.Release != 0 {
		return n.store.Read(ctx, n.Release)
	}
	return n.store.Current(ctx)
}

func (n *Node) swapTo(ctx context.Context, manifest *store.Manifest) error {
	old := noRelease()
	if view := n.current.Load(); view != nil {
		old = view.release
	}
	if manifest.Release == old.manifest.Release && manifest.Created.Equal(old.manifest.Created) {
		return nil
	}
	if n.mustRoll(manifest, old) {
		return n.roll(ctx, manifest, old.manifest)
	}
	began := time.Now()
	n.loading.Store(int64(manifest.Release))
	next, err := n.load(n.paced(ctx), manifest, old)
	if err != nil {
		return err
	}
	coming, going := next.without(old), old.without(next)
	if err := n.handOver(ctx, next, coming, going); err != nil {
		closeTables(coming)
		return err
	}
	if n.Cluster == nil {
		closeTables(going)
	}
	n.swaps.Add(1)
	if n.Role == Serving {
		n.Logger.Info("serving", "release", next.name, "tables_loaded", len(coming), "took", time.Since(began).Round(time.Millisecond))
		n.tidy(ctx, old.manifest, next.manifest)
	}
	return nil
}

// paced returns a context for background work, which gives way to requests.
func (n *Node) paced(ctx context.Context) context.Context {
	return pace.With(ctx, func() bool { return n.asked.Swap(false) })
}

// handOver catches the coming tables up and publishes their release. The going ones
// take updates until the last stretch and are held still for it, so that nothing which
// they have shown is missing from the tables that replace them.
func (n *Node) handOver(ctx context.Context, next *release, coming, going []*liveTable) error {
	n.coming.Store(next)
	defer n.coming.Store(nil)
	if err := n.drawNear(ctx, coming); err != nil {
		return err
	}
	streamed, logged := byFeed(going)
	defer lockTables(streamed)()
	if err := n.catchUpStreams(ctx, coming); err != nil {
		return err
	}
	defer lockTables(slices.Concat(logged, coming))()

	// A batch that reaches the log after this replay waits to be applied, and so finds
	// the new tables even if no old one has its table's name.
	n.arriving.Lock()
	defer n.arriving.Unlock()
	for _, t := range coming {
		if err := t.replayLocked(); err != nil {
			return err
		}
	}
	n.publish(next, coming...)
	for _, t := range going {
		t.retired = n.Cluster == nil
	}
	return nil
}

// drawNear catches tables up, over and over, until that takes little time.
func (n *Node) drawNear(ctx context.Context, tables []*liveTable) error {
	const shortRound, mostRounds = 100 * time.Millisecond, 8
	for round, took := 0, shortRound; took >= shortRound && round < mostRounds; round++ {
		began := time.Now()
		for _, t := range tables {
			if err := t.replay(ctx); err != nil {
				return err
			}
		}
		if err := n.catchUpStreams(ctx, tables); err != nil {
			return err
		}
		took = time.Since(began)
	}
	return nil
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

// errBehind fails a load, since a table without its updates would show deleted rows.
var errBehind = errors.New("cannot catch up with its updates")

// catchUpStreams waits for those of the tables that follow a topic.
func (n *Node) catchUpStreams(ctx context.Context, tables []*liveTable) error {
	streamed, _ := byFeed(tables)
	var waiting errgroup.Group
	for _, t := range streamed {
		waiting.Go(func() error {
			if err := t.reader.CatchUp(ctx, n.StreamPatience); err != nil {
				return fmt.Errorf("table %s %w: %w", t.name, errBehind, err)
			}
			return nil
		})
	}
	return waiting.Wait()
}

func lockTables(tables []*liveTable) (unlock func()) {
	for _, t := range tables {
		t.mu.Lock()
	}
	return func() {
		for _, t := range tables {
			t.mu.Unlock()
		}
	}
}

// tidy frees the disk of what neither the new release nor a rollback to the old needs.
func (n *Node) tidy(ctx context.Context, old, next *store.Manifest) {
	if old.Release == 0 {
		return
	}
	err := errors.Join(
		n.checkpoints.keepTables(slices.Concat(sortedKeys(old.Tables), sortedKeys(next.Tables))),
		n.store.TrimCache(ctx, time.Now().Add(-time.Hour), old, next))
	if err != nil {
		n.Logger.Warn("old files in data_dir could not be removed", "error", err)
	}
}
