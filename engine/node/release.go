package node

import (
	"context"
	"fmt"
	"maps"
	"reflect"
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
	tables     []*liveTable // by place in the catalog; shared with releases that agree on them
	dictionary *ids.Dictionary
}

func releaseName(number int) string { return store.Number(number).Name() }

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func (r *release) table(name string) *liveTable {
	if i := slices.Index(r.catalog.Names, name); i >= 0 {
		return r.tables[i]
	}
	return nil
}

// without returns the tables of r that other does not share.
func (r *release) without(other *release) []*liveTable {
	return slices.DeleteFunc(slices.Clone(r.tables), func(t *liveTable) bool {
		return t == nil || slices.Contains(other.tables, t)
	})
}

// noRelease stands before the first.
func noRelease() *release {
	return &release{manifest: new(store.Manifest), catalog: new(table.Catalog)}
}

// load opens what a manifest changes, beside the old release.
func (n *Node) load(ctx context.Context, manifest *store.Manifest, old *release) (*release, error) {
	catalog, err := n.loadCatalog(ctx, manifest, old)
	if err != nil {
		return nil, err
	}
	r := &release{
		name: releaseName(manifest.Release), manifest: manifest, catalog: catalog,
		tables: make([]*liveTable, len(catalog.Names)), dictionary: new(ids.Dictionary),
	}
	for i, name := range catalog.Names {
		if t := old.table(name); t != nil && t.entry.ServesAs(manifest.Tables[name]) {
			r.tables[i], r.dictionary = t, old.dictionary
		}
	}
	// Rows come first, so that the ids which filters test get neighbouring handles.
	for _, kind := range []table.Kind{table.KV, table.Dense, table.KVV} {
		for i, name := range catalog.Names {
			if r.tables[i] != nil || catalog.Schemas[i].Kind != kind {
				continue
			}
			if r.tables[i], err = n.loadTable(ctx, name, manifest.Tables[name], r.dictionary); err != nil {
				closeTables(r.without(old))
				return nil, fmt.Errorf("table %s: %w", name, err)
			}
		}
	}
	return r, nil
}

// loadCatalog keeps the old catalog if it can, because plans are cached by its address.
func (n *Node) loadCatalog(ctx context.Context, manifest *store.Manifest, old *release) (*table.Catalog, error) {
	if n.Only != "" {
		manifest = manifest.Clone()
		maps.DeleteFunc(manifest.Tables, func(name string, _ store.Table) bool { return name != n.Only })
	}
	sameSchema := func(a, b store.Table) bool { return reflect.DeepEqual(a.Schema, b.Schema) }
	if maps.EqualFunc(manifest.Tables, old.manifest.Tables, sameSchema) && maps.Equal(manifest.Models, old.manifest.Models) {
		return old.catalog, nil
	}
	catalog, err := n.store.Catalog(ctx, manifest)
	if err == nil {
		catalog.Stores = n.outside.stores.ByName
	}
	return catalog, err
}

func closeTables(tables []*liveTable) {
	for _, t := range tables {
		t.close()
	}
}
