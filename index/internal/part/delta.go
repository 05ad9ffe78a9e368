package part

import (
	"fmt"
	"slices"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/internal/table"
)

// A delta is a part with the keys that updates have changed in all of a table's parts. It has no indexes, and one more
// section, of the keys that have no row now.
const deletedSection = "deleted"

// DeltaSchema returns the schema of the table's delta.
func (r *ResolvedSchema) DeltaSchema() (*ResolvedSchema, error) {
	s := &table.Schema{Kind: r.Kind, Fields: slices.Clone(r.Fields), Metric: r.Metric}
	for i := range s.Fields {
		s.Fields[i].Invert = false
	}
	return Resolve(s, r.layout, 1)
}

// AddDeleted adds a key of a delta that has no row.
func (w *Writer) AddDeleted(key string) {
	if w.deleted == nil {
		w.deleted = column.NewStringWriter(w.spools, 0)
	}
	w.deleted.Add(key)
}

// Deleted returns the keys of a delta that have no row. They lie in the mapped file.
func (p *Part) Deleted() ([]string, error) {
	if p.File.Section(deletedSection+".starts") == nil {
		return nil, nil
	}
	stored, err := OpenIDSection(p.File, deletedSection)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.Info.Path, err)
	}
	keys := make([]string, stored.Terms())
	stored.ReadTerms(0, keys)
	return keys, nil
}
