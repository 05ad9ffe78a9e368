package store

import (
	"slices"
	"time"

	"github.com/trawl/trawl/internal/source"
)

// Replaced is a schema that took a table's updates until a release changed it.
type Replaced struct {
	source.UpdateSchema
	Until time.Time `json:"until"`
}

// UpdateSchema returns what the table takes its updates to mean.
func (t Table) UpdateSchema() source.UpdateSchema { return source.UpdateSchemaOf(&t.Schema, t.Options) }

// keepHistories gives each table of next the history that leads up to it. A history only grows,
// in a rollback too, since the updates of every schema stay in the log or topic.
func keepHistories(current, next *Manifest) {
	for name, t := range next.Tables {
		last, existed := current.Tables[name]
		if !existed {
			continue
		}
		t.History = last.History
		if was := last.UpdateSchema(); !same(was, t.UpdateSchema()) {
			t.History = append(slices.Clip(t.History), Replaced{was, next.Created})
		}
		next.Tables[name] = t
	}
}

// withoutHistories leaves what commands choose. A history follows from that.
func withoutHistories(tables map[string]Table) map[string]Table {
	tables = cloned(tables)
	for name, t := range tables {
		t.History = nil
		tables[name] = t
	}
	return tables
}
