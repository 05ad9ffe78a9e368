package build

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/trawl/trawl/dag"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/operators"
)

// drops objects to a build that takes away what callers use, as one does that is run with
// another project's config, or where the folder of DAGs is missing.
func (g *guard) drops(current, next *store.Manifest) error {
	var tables, dags error
	isAlias := func(name string) bool { return next.Aliases[name] != "" }
	if gone := slices.DeleteFunc(dropped(current.Tables, next.Tables), isAlias); 2*len(gone) > len(current.Tables) {
		tables = g.refuse("the release drops %d of the store's %d tables (%s), as the config of another store would",
			len(gone), len(current.Tables), strings.Join(gone, ", "))
	}
	if gone := dropped(current.DAGs, next.DAGs); len(gone) > 0 && len(gone) == len(current.DAGs) {
		dags = g.refuse("the release drops every stored DAG (%s), as if the folder that dags names were missing",
			strings.Join(gone, ", "))
	}
	return errors.Join(tables, dags)
}

func dropped[V any](before, after map[string]V) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(before)), func(name string) bool {
		_, kept := after[name]
		return kept
	})
}

// dimensions objects to vectors that change their length in one of two tables that a stored DAG reads.
// No check of the DAG finds that where a vector travels as a column.
func (g *guard) dimensions(ctx context.Context, current, next *store.Manifest) error {
	var objections []error
	before, after := withSwitched(current, next)
	for _, pair := range partedVectors(before, after) {
		users, err := g.dagsReading(ctx, next, pair[:])
		if err != nil {
			return err
		}
		if changed, other := pair[0], pair[1]; len(users) > 0 {
			objections = append(objections, g.refuse("the vectors of %s go from dim %d to %d, and those of %s do not, "+
				"though the stored DAG %s reads both; build them together", changed,
				before.Tables[changed].Schema.Dim, after.Tables[changed].Schema.Dim, other, strings.Join(users, ", ")))
		}
	}
	return errors.Join(objections...)
}

// partedVectors pairs each table whose dim changes with those that had the same dim, and no longer have.
func partedVectors(current, next *store.Manifest) (pairs [][2]string) {
	names := slices.Sorted(maps.Keys(next.Tables))
	for _, changed := range names {
		from, to := current.Tables[changed].Schema.Dim, next.Tables[changed].Schema.Dim
		if from == 0 || to == 0 || from == to {
			continue
		}
		for _, other := range names {
			before, after := current.Tables[other].Schema, next.Tables[other].Schema
			unknown := before.Kind == table.Dense && before.Dim == 0 && !current.Tables[other].Sourced // updates set it
			if after.Kind == table.Dense && after.Dim != to && (before.Dim == from || unknown) {
				pairs = append(pairs, [2]string{changed, other})
			}
		}
	}
	return pairs
}

// leftBehind objects to a rollback of one of two tables of vectors that have both been built since, if a stored
// DAG reads both. Vectors of two trainings have the same dim, and their products mean nothing.
func (g *guard) leftBehind(ctx context.Context, current, next, target *store.Manifest) error {
	var restored, left []string
	for _, name := range slices.Sorted(maps.Keys(current.Tables)) {
		now, then := current.Tables[name], target.Tables[name]
		switch {
		case now.Schema.Dim == 0 || now.Schema.Dim != then.Schema.Dim || now.Built.Equal(then.Built):
		case now.Sourced && sameParts(now.Parts, then.Parts): // its source was read again, with the same vectors
		case next.Tables[name].Built.Equal(then.Built):
			restored = append(restored, name)
		default:
			left = append(left, name)
		}
	}
	var objections []error
	for _, name := range restored {
		for _, other := range left {
			if current.Tables[name].Schema.Dim != current.Tables[other].Schema.Dim {
				continue
			}
			users, err := g.dagsReading(ctx, next, []string{name, other})
			if err != nil {
				return err
			}
			if len(users) > 0 {
				objections = append(objections, g.refuse("the vectors of %s go back to release %d, and those of %s do "+
					"not, though the stored DAG %s reads both; roll them back together",
					name, target.Release, other, strings.Join(users, ", ")))
			}
		}
	}
	return errors.Join(objections...)
}

// dagsReading names the sound DAGs of a release that need every one of some tables.
func (g *guard) dagsReading(ctx context.Context, m *store.Manifest, tables []string) ([]string, error) {
	whole, err := g.store.Catalog(ctx, m)
	if err != nil {
		return nil, err
	}
	g.external.addTo(whole)
	fails := func(catalog *table.Catalog, name string) bool {
		return dag.Check(operators.All(), catalog, g.limits, m.DAGs[name]) != nil
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(m.DAGs)), func(name string) bool { return fails(whole, name) })
	for _, left := range tables {
		without, i := *whole, whole.Index(left)
		without.Names = slices.Delete(slices.Clone(whole.Names), i, i+1)
		without.Schemas = slices.Delete(slices.Clone(whole.Schemas), i, i+1)
		names = slices.DeleteFunc(names, func(name string) bool { return !fails(&without, name) })
	}
	return names, nil
}
