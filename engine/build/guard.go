package build

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/trawl/trawl/dag"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/operators"
)

// guard stands between a change and the store. What it would refuse becomes a
// warning under --force.
type guard struct {
	store    *store.Store
	config   *config.Config
	limits   limits.Limits
	external External
	force    bool
	warnings []string

	mendsTables bool // the command makes or restores tables, as one does to replace damaged files
}

func (g *guard) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(g.warnings, warning) {
		g.warnings = append(g.warnings, warning)
	}
}

func (g *guard) refuse(format string, args ...any) error {
	if g.force {
		g.warn(format, args...)
		return nil
	}
	return fault.Bad("%s. Nothing was published; --force publishes it anyway", fmt.Sprintf(format, args...))
}

func (g *guard) check(ctx context.Context, current, next *store.Manifest) error {
	if err := g.dimensions(ctx, current, next); err != nil {
		return err
	}
	if next.Restores > 0 { // going back to fewer rows is what was asked for
		return errors.Join(g.dags(ctx, current, next), g.mismatches(ctx, current, next))
	}
	return errors.Join(g.drops(current, next), g.dags(ctx, current, next), g.mismatches(ctx, current, next),
		g.rows(current, next), g.switches(current, next))
}

func (g *guard) publish(ctx context.Context, base, want *store.Manifest) (*Report, error) {
	var previous *store.Manifest
	published, err := g.store.Publish(ctx, base, want, func(current, next *store.Manifest) error {
		previous = current
		if err := g.check(ctx, current, next); err != nil {
			return err
		}
		if g.mendsTables {
			g.store.DropDamagedNumbering(ctx, next)
		} else if current.Numbering == nil { // of an earlier format: to publish a DAG should not take reading every table
			return nil
		}
		return g.store.NumberIDs(ctx, current, next)
	})
	if err != nil {
		return nil, err
	}
	report := &Report{
		Release: store.Number(published.Release), Restores: store.Number(published.Restores), Changed: []string{},
		Warnings: g.warnings,
	}
	remaining := contents(published)
	for _, name := range published.Changes(previous) {
		if slices.Contains(remaining, name) {
			report.Changed = append(report.Changed, name)
		} else {
			report.Removed = append(report.Removed, name)
		}
	}
	return report, nil
}

func contents(m *store.Manifest) []string {
	return slices.Concat(namesOf(m.Tables, m.DAGs, m.Models), experimentNames(m.Experiments), aliasNames(m.Aliases))
}

// dags refuses each DAG or experiment that fails in next, unless it was forced in before.
func (g *guard) dags(ctx context.Context, current, next *store.Manifest) error {
	broken, err := g.brokenDAGs(ctx, next)
	if len(broken) == 0 {
		return errors.Join(err, g.experiments(current, next))
	}
	brokenBefore, err := g.brokenDAGs(ctx, current)
	objections := []error{err, g.experiments(current, next)}
	for _, name := range slices.Sorted(maps.Keys(broken)) {
		if brokenBefore[name] != nil && current.DAGs[name] == next.DAGs[name] {
			g.warn("the stored DAG %s is still broken: %v", name, broken[name])
		} else {
			objections = append(objections, g.refuse("the release breaks the stored DAG %s: %v", name, broken[name]))
		}
	}
	return errors.Join(objections...)
}

func (g *guard) brokenDAGs(ctx context.Context, m *store.Manifest) (map[string]error, error) {
	catalog, err := g.store.Catalog(ctx, m)
	if err != nil {
		return nil, err
	}
	g.external.addTo(catalog)
	broken := map[string]error{}
	for name, text := range m.DAGs {
		if err := dag.Check(operators.All(), catalog, g.limits, text); err != nil {
			broken[name] = err
		}
	}
	return broken, nil
}

// unchecked refuses a table whose updates could not be read.
func (g *guard) unchecked(ctx context.Context, name string, cause error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return g.refuse("table %s cannot be checked for updates that the build would lose: %v", name, cause)
}

// rows objects to each table whose parts lose more than half their rows or entries.
func (g *guard) rows(current, next *store.Manifest) error {
	var objections []error
	for _, name := range next.Changes(current) {
		last := current.Tables[name]
		t, kept := next.Tables[name]
		if kept && last.Restored != nil && !t.Sourced && t.Position.Equal(last.Restored.Position) {
			continue // it has been rewound, and replays what its snapshots held
		}
		_, before, _ := last.Size()
		_, after, _ := t.Size()
		if last.Sourced && t.Sourced {
			// What a snapshot added is replayed or carried over, and under --as-of the review has counted it.
			before, after = min(before, last.SourceRows), t.SourceRows
			if t.BuiltAt.Equal(last.BuiltAt) {
				before = last.SourceRows
			}
		}
		if kept && !rowsMayHalve(&t.Schema, after) {
			objections = append(objections, g.half(name, before, after))
		}
	}
	return errors.Join(objections...)
}

func (g *guard) half(name string, before, after int64) error {
	if 2*after >= before {
		return nil
	}
	return g.refuse("table %s goes from %d rows to %d, a loss of more than half", name, before, after)
}
