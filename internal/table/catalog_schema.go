package table

import (
	"maps"
	"slices"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
)

// FeatureStore is an external feature store, whose schema is that of a kv table.
type FeatureStore struct {
	Schema *Schema

	// Fetch waits on the network. It gives a column for each field, null where there is no value.
	Fetch func(c *Call, keys []ids.Handle, fields []int) ([]value.Column, error)
}

// Peers is what is known of other clusters at one moment. It never changes.
type Peers struct {
	Catalogs map[string]*Catalog // nil for a peer that has never answered
}

// CatalogSchema is as much of a catalog as it takes to compile nodes that run elsewhere.
type CatalogSchema struct {
	Tables map[string]*Schema  `json:"tables,omitempty"`
	Stores map[string]*Schema  `json:"stores,omitempty"`
	Models map[string][]string `json:"models,omitempty"` // their features

	Aliases Aliases `json:"aliases,omitempty"`
}

// Describe returns the schema of a catalog, or nil if that is nil.
func (c *Catalog) Describe() *CatalogSchema {
	if c == nil {
		return nil
	}
	s := &CatalogSchema{Tables: map[string]*Schema{}, Stores: map[string]*Schema{}, Models: map[string][]string{}}
	s.Aliases = maps.Clone(c.Aliases)
	for i, name := range c.Names {
		s.Tables[name] = c.Schemas[i]
	}
	for name, store := range c.Stores {
		s.Stores[name] = store.Schema
	}
	for name, model := range c.Models {
		s.Models[name] = model.Features()
	}
	return s
}

// Catalog returns a catalog to compile against but not to run on, or nil if the schema is nil.
func (s *CatalogSchema) Catalog() *Catalog {
	if s == nil {
		return nil
	}
	c := &Catalog{Stores: map[string]FeatureStore{}, Models: map[string]Model{}, Aliases: s.Aliases}
	for _, name := range slices.Sorted(maps.Keys(s.Tables)) {
		if schema := s.Tables[name]; schema != nil {
			c.Names, c.Schemas = append(c.Names, name), append(c.Schemas, schema)
		}
	}
	for name, schema := range s.Stores {
		c.Stores[name] = FeatureStore{Schema: schema}
	}
	for name, features := range s.Models {
		c.Models[name] = describedModel{features: features}
	}
	return c
}

// describedModel knows its features, and cannot predict.
type describedModel struct {
	Model
	features []string
}

func (m describedModel) Features() []string { return m.features }

// Coder takes any type: the cluster that has the model checks it.
func (describedModel) Coder(int, value.Type) (func(value.Value) float64, error) { return nil, nil }
