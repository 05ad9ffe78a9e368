package build

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/config"
)

var errNoRelease = fault.New(fault.NotFound, "the store has no release yet; trawl build publishes one")

// Rollback publishes a release in which what is named, or else everything, is as it
// was in release to. Zero stands for the release before the last build or rollback.
func Rollback(ctx context.Context, cfg *config.Config, names []string, to int, force bool) (*Report, error) {
	s, err := store.Open(ctx, cfg.Store, cfg.DataDir)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	whole := len(names) == 0
	base, undone, target, err := rollbackEnds(ctx, s, to, whole)
	if err != nil {
		return nil, err
	}
	chosen, err := choose(names, append(contents(base), contents(target)...))
	if err != nil {
		return nil, err
	}
	for _, name := range chosen.tables.names {
		if _, ok := target.Tables[name]; !ok {
			return nil, fault.Bad("release %d has no table %s; to remove it, take it out of the config and build",
				target.Release, name)
		}
	}
	want := base.Clone()
	want.Cause = strings.Join(append([]string{"rollback"}, names...), " ") + fmt.Sprintf(" --to %d", target.Release)
	want.Restores, want.Numbering = target.Release, target.Numbering
	err = errors.Join(
		replace(want.Tables, chosen.tables, target.Tables, asItWas),
		replace(want.DAGs, chosen.dags, target.DAGs, asItWas),
		replace(want.Experiments, chosen.experiments, target.Experiments, asItWas),
		replace(want.Aliases, chosen.aliases, target.Aliases, asItWas),
		replace(want.Models, chosen.models, target.Models, asItWas))
	if err != nil {
		return nil, err
	}
	if undone != nil {
		keepSnapshots(want, base, undone.Changes(target))
	}
	// A whole release was accepted once, so nothing stands in the way back to it.
	g := (&guard{store: s, limits: cfg.Limits, force: force || whole, mendsTables: true}).withExternal(cfg)
	if !whole {
		if err := g.leftBehind(ctx, base, want, target); err != nil {
			return nil, err
		}
	}
	if len(want.Changes(base)) == 0 {
		g.warn("nothing changed: release %d holds the same; --to names an earlier one", target.Release)
	}
	return g.publish(ctx, base, want)
}

func asItWas[V any](_ string, entry V) (V, error) { return entry, nil }

// keepSnapshots leaves as they are the tables that only snapshots have changed, since their
// topics may no longer reach back to the restored release.
func keepSnapshots(want, base *store.Manifest, built []string) {
	for name, t := range base.Tables {
		if !slices.Contains(built, name) {
			want.Tables[name] = t
		}
	}
}

// rollbackEnds returns the current release and the one to restore and, if it had to look past snapshots, the
// release to undo. A whole rollback does without the current one's contents if its manifest is damaged.
func rollbackEnds(
	ctx context.Context, s *store.Store, to int, whole bool,
) (base, undone, target *store.Manifest, err error) {
	latest, err := s.Latest(ctx)
	switch {
	case err != nil:
		return nil, nil, nil, err
	case latest == 0:
		return nil, nil, nil, errNoRelease
	case to == latest:
		return nil, nil, nil, fault.Bad("release %d is the current one", to)
	}
	base, err = s.Read(ctx, latest)
	damaged := whole && errors.Is(err, store.ErrDamaged)
	if damaged {
		base = &store.Manifest{Release: latest}
	} else if err != nil {
		return nil, nil, nil, err
	}
	if to == 0 {
		undone, target, err = lastBuild(ctx, s, base)
	} else {
		target, err = s.Read(ctx, to)
	}
	if err != nil {
		return nil, nil, nil, err
	}
	if damaged {
		base.Store = target.StoreID()
	}
	if undone == base {
		undone = nil
	}
	return base, undone, target, nil
}

// lastBuild returns the newest release that no snapshot published, and the one before it.
func lastBuild(ctx context.Context, s *store.Store, current *store.Manifest) (build, before *store.Manifest, err error) {
	for build = current; build.Release > 1; build = before {
		before, err = s.Read(ctx, build.Release-1)
		if err != nil {
			return nil, nil, fmt.Errorf("cannot go back to before the last build: %w; --to names another release", err)
		}
		if !strings.HasPrefix(build.Cause, "snapshot") {
			return build, before, nil
		}
	}
	return nil, nil, fault.Bad("release 1 is the first build and the last, so there is none to go back to")
}
