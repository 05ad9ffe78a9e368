package node

import (
	"maps"
	"slices"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

// release is a loaded manifest. It never changes, though its tables do.
type release struct {
	name       string
	manifest   *store.Manifest
	catalog    *table.Catalog
	tables     []*liveTable // by index in the catalog; shared with releases that agree on them
	dictionary *ids.Dictionary
	ids        loadedIDs
}

func releaseName(number int) string { return store.Number(number).Name() }

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func (r *release) table(name string) *liveTable {
	if i := slices.Index(r.catalog.Names, name); i >= 0 {
		return r.tables[i]
	}
	return nil
}

func (r *release) has(t *liveTable) bool { return slices.Contains(r.tables, t) }

// without returns the tables of r that other does not share.
func (r *release) without(other *release) []*liveTable {
	return slices.DeleteFunc(slices.Clone(r.tables), func(t *liveTable) bool {
		return t == nil || other.has(t)
	})
}

// unchanged returns the table of a name, unless a manifest changes or lacks it.
func (r *release) unchanged(name string, manifest *store.Manifest) *liveTable {
	t := r.table(name)
	if entry, listed := manifest.Tables[name]; t == nil || !listed || !t.entry.ServesAs(entry) {
		return nil
	}
	return t
}

// sharedWith returns r with only the tables that a manifest can serve as they are.
func (r *release) sharedWith(manifest *store.Manifest) *release {
	shared := *r
	shared.tables = make([]*liveTable, len(r.tables))
	for i, name := range r.catalog.Names {
		if t := r.unchanged(name, manifest); t != nil && !t.damaged() {
			shared.tables[i] = t
		}
	}
	return &shared
}

// noRelease stands before the first.
func noRelease() *release {
	return &release{manifest: new(store.Manifest), catalog: new(table.Catalog)}
}

// loadOrder lists tables in the order in which their ids get handles. Rows come first, so that the ids which filters
// test get neighbouring ones.
func loadOrder(catalog *table.Catalog) (order []int) {
	for _, kind := range []table.Kind{table.KV, table.Dense, table.KVV} {
		for i, schema := range catalog.Schemas {
			if schema.Kind == kind {
				order = append(order, i)
			}
		}
	}
	return order
}
