package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/engine/internal/invariants"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/base/fault"
)

const (
	pollEvery = 500 * time.Millisecond

	// So often the current release is compared with the one of its number that was loaded.
	compareEvery = 2 * time.Second

	// A release that failed is tried again after firstRetry, then ever less often.
	firstRetry, lastRetry = 2 * time.Second, 5 * time.Minute

	// A node with a damaged table is out of service, so it waits no longer than this.
	lastRetryIfDamaged = 4 * time.Second
)

// ErrNoRelease is why a node over an empty store does not serve.
var ErrNoRelease = fault.New(fault.Unavailable, "the store has no release yet: run `trawl build`")

// Failure is why the store's current release does not serve.
type Failure struct {
	Release string    `json:"release,omitempty"` // empty if the store could not be read
	Error   string    `json:"error"`
	At      time.Time `json:"at"`

	NoRelease bool `json:"no_release,omitempty"` // the store was read, and is empty
}

// loader keeps the store's current release serving.
type loader struct {
	options *Options
	life    context.Context
	logger  *slog.Logger
	store   *store.Store
	opener  *opener
	views   *viewSet
	demand  *demand
	gate    sync.Locker // holds back the updates that reach the log
	several *invariants.Mutex
	reloads chan chan error

	follower *follower // nil outside a cluster

	mu       invariants.Mutex // held to replace the current release or its dictionary
	identity store.Identity   // of the store that it serves; guarded by mu

	incoming    atomic.Pointer[release] // while one catches up
	loading     atomic.Int64            // the release being loaded, or 0
	failure     atomic.Pointer[Failure]
	swaps       atomic.Int64
	failedLoads atomic.Int64
}

// reload has follow load the current release now, and waits for the outcome.
func (l *loader) reload(ctx context.Context) error {
	done := make(chan error, 1)
	reloads := l.reloads
	for {
		select {
		case reloads <- done:
			reloads = nil
		case err := <-done:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-l.life.Done():
			return errClosed
		}
	}
}

func (l *loader) whyNotReady() error {
	loading, failure := int(l.loading.Load()), l.failure.Load()
	switch {
	case l.life.Err() != nil:
		return errClosed
	case loading != 0 && (failure == nil || failure.Release != releaseName(loading)):
		return fault.New(fault.Unavailable, "release %s is loading and catching up with its updates", releaseName(loading))
	case failure != nil: // also while it is tried again
		return fault.New(fault.Unavailable, "%s", failure.Error)
	}
	return fault.New(fault.Unavailable, "the node is starting")
}

// troubles says which tables of a release that is catching up cannot read their topics.
func (l *loader) troubles() (troubles []string) {
	incoming := l.incoming.Load()
	if incoming == nil {
		return nil
	}
	streamed, _ := byFeed(incoming.tables)
	for _, t := range streamed {
		if s := t.reader.Status(); s.Error != "" {
			troubles = append(troubles, fmt.Sprintf("table %s cannot read the topic %q: %s", t.name, s.Topic, s.Error))
		}
	}
	return troubles
}

// liveTables returns the tables of the current release and of one that is catching up.
func (l *loader) liveTables() []*liveTable {
	tables := l.views.currentRelease().tables
	if incoming := l.incoming.Load(); incoming != nil {
		return slices.Concat(tables, incoming.tables)
	}
	return tables
}

// follow loads each new release, and tries a failed one again, until the node closes.
func (l *loader) follow() {
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	var (
		tried   = releaseSeen{number: -1}
		retry   = firstRetry
		retryAt time.Time
		caller  chan error // of reload, if one waits
	)
	for {
		latest, err := l.look(tried)
		changed := err != nil || latest.number != tried.number || latest.fingerprint != tried.fingerprint
		tried = latest
		if changed {
			retry = firstRetry
		}
		damaged := l.views.currentRelease().damaged()
		if damaged && time.Until(retryAt) > lastRetryIfDamaged {
			retryAt = time.Now().Add(lastRetryIfDamaged)
		}
		unsettled := damaged || l.failure.Load() != nil || (l.follower != nil && l.follower.stranded(latest.number))
		if changed || caller != nil || (unsettled && time.Now().After(retryAt)) {
			err = l.loadCurrent(l.life)
			retryAt = time.Time{}
			if !onlyWaits(err) { // a wait keeps the pause, or replicas that fail in turns would never slow down
				retryAt = time.Now().Add(retry)
				retry = min(2*retry, lastRetry)
			}
		}
		if caller != nil {
			caller <- err
		}
		select {
		case caller = <-l.reloads:
		case <-poll.C:
			caller = nil
		case <-l.life.Done():
			return
		}
	}
}

// onlyWaits reports whether a load may be tried again at once: nothing is wrong with the release, and the try cost
// no service.
func onlyWaits(err error) bool {
	return (errors.Is(err, ErrNotYet) || errors.Is(err, errBehind)) && !errors.Is(err, errRollFailed)
}

// releaseSeen is the store's current release at one time.
type releaseSeen struct {
	number      int
	fingerprint string
	at          time.Time
}

// look finds the current release. The same number may be another store's, or that of one restored and built on.
func (l *loader) look(last releaseSeen) (releaseSeen, error) {
	number, err := l.store.Latest(l.life)
	if err != nil || number == 0 {
		return releaseSeen{}, err
	}
	if number == last.number && time.Since(last.at) < compareEvery {
		return last, nil
	}
	fingerprint, _ := l.store.Fingerprint(l.life, number) // a load fails in the same way, and is retried ever less often
	return releaseSeen{number, fingerprint, time.Now()}, nil
}

// loadCurrent swaps to the store's current release, and records why if it cannot.
func (l *loader) loadCurrent(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.loading.Store(0)
	manifest, err := l.wantedManifest(ctx)
	if err != nil && l.follower != nil {
		err = errors.Join(err, l.follower.cannotRead(ctx))
	}
	if err != nil {
		return l.fail(ctx, "", err)
	}
	if manifest.Release == 0 {
		return l.fail(ctx, "", ErrNoRelease)
	}
	err = l.admit(ctx, manifest)
	if err == nil && l.follower != nil {
		err = l.follower.advance(ctx, manifest)
	} else if err == nil {
		err = l.swapTo(ctx, manifest)
	}
	if err != nil {
		name := releaseName(manifest.Release)
		if !errors.Is(err, ErrNotYet) {
			err = fmt.Errorf("release %s failed to load: %w", name, err)
		}
		return l.fail(ctx, name, err)
	}
	l.failure.Store(nil)
	if cluster := l.options.Cluster; cluster != nil {
		cluster.Announce(ctx)
	} else if l.options.Role == Serving {
		closeMarks(ctx, l.opener.deps.log, l.views.currentRelease().tables)
	}
	return nil
}

func (l *loader) wantedManifest(ctx context.Context) (*store.Manifest, error) {
	if l.options.Release != 0 {
		return l.store.Read(ctx, l.options.Release)
	}
	return l.store.Current(ctx)
}

// fail records why a release does not serve, logs it if it is news, and returns it.
func (l *loader) fail(ctx context.Context, name string, err error) error {
	if !errors.Is(err, ErrNoRelease) && !errors.Is(err, ErrNotYet) {
		l.failedLoads.Add(1)
	}
	failure := &Failure{Release: name, Error: err.Error(), At: time.Now().UTC(), NoRelease: errors.Is(err, ErrNoRelease)}
	before := l.failure.Swap(failure)
	news := before == nil || before.Error != failure.Error
	if news && l.options.Role == Serving && ctx.Err() == nil {
		l.logger.Warn(failure.Error)
	}
	return err
}
