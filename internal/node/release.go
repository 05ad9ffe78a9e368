package node

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/trawl/trawl/internal/ids"
	"github.com/trawl/trawl/internal/store"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/trees"
)

// release is a loaded manifest. It never changes, though its tables do.
type release struct {
	name       string
	manifest   *store.Manifest
	catalog    *table.Catalog
	tables     []*liveTable // by place in the catalog; shared with releases that agree on them
	dictionary *ids.Dictionary
}

func releaseName(number int) string { return fmt.Sprintf("%06d", number) }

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
	catalog := &table.Catalog{Models: map[string]table.Model{}}
	for _, name := range sortedKeys(manifest.Tables) {
		if n.Only == "" || n.Only == name {
			schema := manifest.Tables[name].Schema
			catalog.Names, catalog.Schemas = append(catalog.Names, name), append(catalog.Schemas, &schema)
		}
	}
	if slices.Equal(catalog.Names, old.catalog.Names) && reflect.DeepEqual(catalog.Schemas, old.catalog.Schemas) &&
		maps.Equal(manifest.Models, old.manifest.Models) {
		return old.catalog, nil
	}
	for name, object := range manifest.Models {
		if old.manifest.Models[name] == object {
			catalog.Models[name] = old.catalog.Models[name]
			continue
		}
		data, err := n.store.Bytes(ctx, object)
		if err == nil {
			catalog.Models[name], err = trees.Parse(data)
		}
		if err != nil {
			return nil, fmt.Errorf("model %s: %w", name, err)
		}
	}
	return catalog, nil
}

func closeTables(tables []*liveTable) {
	for _, t := range tables {
		t.close()
	}
}
