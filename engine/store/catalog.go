package store

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/trees"
)

// Catalog returns what a release's DAGs are compiled against, with its tables in
// name order.
func (s *Store) Catalog(ctx context.Context, m *Manifest) (*table.Catalog, error) {
	catalog := &table.Catalog{Names: slices.Sorted(maps.Keys(m.Tables)), Models: map[string]table.Model{}}
	catalog.DAGs, catalog.Aliases = m.DAGs, m.Aliases
	for _, name := range catalog.Names {
		catalog.Schemas = append(catalog.Schemas, new(m.Tables[name].Schema))
	}
	for name, object := range m.Models {
		data, err := s.Bytes(ctx, object)
		if err == nil {
			catalog.Models[name], err = trees.Parse(data)
		}
		if err != nil {
			return nil, fmt.Errorf("model %s: %w", name, err)
		}
	}
	return catalog, nil
}
