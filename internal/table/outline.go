package table

import (
	"maps"
	"slices"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
)

// Store is an outside feature store, whose schema is that of a kv table.
type Store struct {
	Schema *Schema

	// Fetch waits on the network. It gives a column for each field, null where there is no value.
	Fetch func(c *Call, keys []ids.Handle, fields []int) ([]value.Column, error)
}

// Peers is what is known of other clusters at one moment. It never changes.
type Peers struct {
	Catalogs map[string]*Catalog // nil for a peer that has never answered
}

// Outline is as much of a catalog as it takes to compile nodes that run elsewhere.
type Outline struct {
	Tables map[string]*Schema  `json:"tables,omitempty"`
	Stores map[string]*Schema  `json:"stores,omitempty"`
	Models map[string][]string `json:"models,omitempty"` // their features
}

// Outline describes a catalog, or is nil if that is.
func (c *Catalog) Outline() *Outline {
	if c == nil {
		return nil
	}
	o := &Outline{Tables: map[string]*Schema{}, Stores: map[string]*Schema{}, Models: map[string][]string{}}
	for i, name := range c.Names {
		o.Tables[name] = c.Schemas[i]
	}
	for name, store := range c.Stores {
		o.Stores[name] = store.Schema
	}
	for name, model := range c.Models {
		o.Models[name] = model.Features()
	}
	return o
}

// Catalog returns a catalog to compile against but not to run on, or nil if the outline is.
func (o *Outline) Catalog() *Catalog {
	if o == nil {
		return nil
	}
	c := &Catalog{Stores: map[string]Store{}, Models: map[string]Model{}}
	for _, name := range slices.Sorted(maps.Keys(o.Tables)) {
		if schema := o.Tables[name]; schema != nil {
			c.Names, c.Schemas = append(c.Names, name), append(c.Schemas, schema)
		}
	}
	for name, schema := range o.Stores {
		c.Stores[name] = Store{Schema: schema}
	}
	for name, features := range o.Models {
		c.Models[name] = outlinedModel{features: features}
	}
	return c
}

// outlinedModel knows its features, and cannot predict.
type outlinedModel struct {
	Model
	features []string
}

func (m outlinedModel) Features() []string { return m.features }
