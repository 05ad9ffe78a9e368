package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/table"
)

// errRollFailed marks a failure for which the node has left service.
var errRollFailed = errors.New("the rolling swap failed")

// mostStepsBack bounds the search for a release that loads, during which no new one is noticed. gc keeps so many.
const mostStepsBack = 4

// follower takes a node from release to release in step with its cluster.
// All but stranded run under the loader's lock.
type follower struct {
	*loader
	cluster Cluster

	checked *store.Manifest // whose files were found whole, while it waits for its turn to roll
}

// advance swaps to the store's current release. If some shard cannot load that, the node
// first takes the release that the others serve, and gives up no table for the new one.
func (f *follower) advance(ctx context.Context, manifest *store.Manifest) error {
	name := releaseName(manifest.Release)
	fallback := f.cluster.Fallback(name)
	wentBack := f.goBack(ctx, fallback.Release)
	current := f.views.currentRelease()
	leftBehind := current.name != name && !f.lacks(name) // loading it again would take room for a third
	if fallback.Wait != nil && (leftBehind || mustRoll(f.options, manifest, current)) {
		return cmp.Or(wentBack, fallback.Wait)
	}
	err := f.swap(ctx, manifest)
	switch {
	case err == nil:
		f.cluster.CannotLoad("")
	case errors.Is(err, ErrNoSpare) || !errors.Is(err, ErrNotYet):
		f.cluster.CannotLoad(name)
		if len(f.views.names()) == 0 && wentBack == nil && !failsOnUpdates(err) {
			wentBack = f.fallBack(ctx, manifest)
		}
	}
	return errors.Join(err, wentBack)
}

// failsOnUpdates reports whether a load failed on its log or topic, which an earlier release would need too.
func failsOnUpdates(err error) bool { return errors.Is(err, errGap) || errors.Is(err, errBehind) }

// cannotRead is advance for a release whose manifest could not be read.
func (f *follower) cannotRead(ctx context.Context) error {
	latest, err := f.store.Latest(ctx)
	if err != nil || latest == 0 {
		return nil //nolint:nilerr // the caller has the same error, and there is no release to speak of
	}
	f.cluster.CannotLoad(releaseName(latest))
	return f.fallBack(ctx, &store.Manifest{Release: latest})
}

// fallBack takes the release that the others serve in place of one that this node cannot load. If they have none, as
// when all have just started, it takes the newest earlier one that loads and that no rollback undid, and they follow.
func (f *follower) fallBack(ctx context.Context, failed *store.Manifest) error {
	f.cluster.Announce(ctx) // which also brings their answers
	fallback := f.cluster.Fallback(releaseName(failed.Release))
	if !fallback.Unsettled {
		return f.goBack(ctx, fallback.Release)
	}
	numbers, err := f.store.Releases(ctx)
	earlier, _ := slices.BinarySearch(numbers, failed.Release)
	newest := cmp.Or(failed.Restores, failed.Release)
	for _, number := range slices.Backward(numbers[max(0, earlier-mostStepsBack):earlier]) {
		if number > newest {
			continue
		}
		if err = f.goBack(ctx, releaseName(number)); err == nil || failsOnUpdates(err) {
			break
		}
		if tried, unread := f.store.Read(ctx, number); unread == nil {
			newest = cmp.Or(tried.Restores, number)
		}
	}
	return err
}

// stranded reports whether the other nodes have fallen back on a release that this one lacks.
func (f *follower) stranded(latest int) bool {
	return f.lacks(f.cluster.Fallback(releaseName(latest)).Release)
}

func (f *follower) lacks(name string) bool {
	return name != "" && !slices.Contains(f.views.names(), name)
}

func (f *follower) goBack(ctx context.Context, name string) error {
	if !f.lacks(name) {
		return nil
	}
	var number store.Number
	if err := number.UnmarshalText([]byte(name)); err != nil {
		return err
	}
	manifest, err := f.store.Read(ctx, int(number))
	if err == nil && f.identity == nil {
		err = f.admit(ctx, manifest)
	}
	if err == nil {
		err = f.swap(ctx, manifest)
	}
	if err != nil {
		return fmt.Errorf("going back to release %s: %w", name, err)
	}
	f.cluster.Announce(ctx)
	return nil
}

func (f *follower) swap(ctx context.Context, manifest *store.Manifest) error {
	if old := f.views.currentRelease(); mustRoll(f.options, manifest, old) {
		return f.roll(ctx, manifest, old)
	}
	return f.swapTo(ctx, manifest)
}

// mustRoll reports whether a release has tables to load for which there is no room.
func mustRoll(o *Options, manifest *store.Manifest, old *release) bool {
	if o.Config.Swap != "rolling" || old.manifest.Release == 0 {
		return false
	}
	for name := range manifest.Tables {
		if old.unchanged(name, manifest) == nil { // a damaged one is mended in place, which needs no spare replica
			return true
		}
	}
	return false
}

// roll unloads the tables that a release changes, and loads it or, if that fails, the old one again.
func (f *follower) roll(ctx context.Context, manifest *store.Manifest, old *release) error {
	unchanged := old.sharedWith(manifest)
	if err := f.checkFiles(ctx, manifest, unchanged); err != nil {
		return err
	}
	if err := f.cluster.StepOut(ctx); err != nil {
		return err
	}
	f.checked = nil
	f.logger.Info("unloading for a rolling swap",
		"release", releaseName(manifest.Release), "tables_unloaded", len(old.without(unchanged)))
	f.views.dropAllBut(unchanged)
	debug.FreeOSMemory()
	err := f.load(ctx, manifest, unchanged)
	if err != nil {
		err = fmt.Errorf("%w: %w", errRollFailed, errors.Join(err, f.load(ctx, old.manifest, unchanged)))
	}
	f.cluster.Announce(ctx)
	closeTables(unchanged.without(f.views.currentRelease()))
	return err
}

// checkFiles fetches and verifies the files to load, so that a node does not leave service for one that is missing.
func (f *follower) checkFiles(ctx context.Context, manifest *store.Manifest, unchanged *release) error {
	if f.checked != nil && sameRelease(f.checked, manifest) {
		return nil
	}
	ctx = f.demand.paced(ctx)
	for _, name := range sortedKeys(manifest.Tables) {
		if unchanged.table(name) != nil {
			continue
		}
		if err := f.checkTable(ctx, manifest, name); err != nil {
			return fmt.Errorf("table %s: %w", name, err)
		}
	}
	for i, t := range manifest.Numbering {
		if !f.opener.loads(manifest, i) {
			continue
		}
		if err := f.verify(ctx, []table.Part{t.IDsFile()}); err != nil {
			return fmt.Errorf("the ids of table %s: %w", t.Name, err)
		}
	}
	f.checked = manifest
	return nil
}

func (f *follower) checkTable(ctx context.Context, manifest *store.Manifest, name string) error {
	held, err := f.opener.heldParts(ctx, manifest.Tables[name])
	if err != nil {
		return err
	}
	files := slices.Clone(held)
	for _, p := range numbersFor(manifest.Numbering.PartsOf(name), held) {
		files = append(files, p.File())
	}
	return f.verify(ctx, files)
}

func (f *follower) verify(ctx context.Context, files []table.Part) error {
	files, err := f.store.Fetch(ctx, files)
	for _, file := range files {
		err = errors.Join(err, index.Verify(ctx, file))
	}
	return err
}
