package store

import (
	"maps"
	"slices"
	"time"

	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/table"
)

// Replaced is a schema that took a table's updates until a release changed it.
type Replaced struct {
	source.UpdateSchema
	Until time.Time `json:"until"`
}

// UpdateSchema returns what the table takes its updates to mean.
func (t Table) UpdateSchema() source.UpdateSchema {
	schema := source.UpdateSchemaOf(&t.Schema, t.Options)
	if t.Topic != "" && len(t.Feeds) > 0 { // in the local log, each record says whether it holds events
		schema.Feed = &t.Feeds[0]
	}
	return schema
}

// HistoryBefore returns the history of the table that replaces t at some time. A history only grows,
// in a rollback too, since the updates of every schema stay in the log or topic.
func (t Table) HistoryBefore(next Table, at time.Time) []Replaced {
	if was := t.UpdateSchema(); !same(was, next.UpdateSchema()) {
		return append(slices.Clip(t.History), Replaced{was, at})
	}
	return t.History
}

// Restored is a table with no source as a rollback to another schema left it. Later snapshots may lack fields
// that its updates have, so until the next build these parts and the updates after them are kept.
type Restored struct {
	Parts    []table.Part      `json:"parts"`
	Dim      int               `json:"dim,omitempty"`
	Position position.Position `json:"place"`
}

// stayLenient has the tables of a manifest of format 1 read their topics as they did, until the next release.
func (m *Manifest) stayLenient() {
	for name, t := range m.Tables {
		if t.Topic != "" {
			t.LenientUntil = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
			m.Tables[name] = t
		}
	}
}

// keepHistories gives each table of next what leads up to it.
func keepHistories(current, next *Manifest) {
	for name, t := range next.Tables {
		last, existed := current.Tables[name]
		if existed && last.Topic == t.Topic {
			t.LenientUntil = last.LenientUntil
		}
		if t.LenientUntil.After(next.Created) {
			t.LenientUntil = next.Created
		}
		if next.Tables[name] = t; !existed {
			continue
		}
		t.History = last.HistoryBefore(t, next.Created)
		rolledBack := next.Restores > 0 && (last.Restored != nil || !same(last.Schema, t.Schema))
		if rolledBack && !t.Sourced && t.Restored == nil {
			t.Restored = &Restored{t.Parts, t.Schema.Dim, t.Position}
		}
		next.Tables[name] = t
	}
}

// Dropped says that the messages of a topic were the updates of a table until it was dropped.
type Dropped struct {
	Topic string    `json:"topic"`
	At    time.Time `json:"at"`
}

// keepDropped does not count a rollback: the build that it undid must give the same table when it is run again.
func keepDropped(current, next *Manifest) {
	next.Dropped = maps.Clone(current.Dropped)
	for name, t := range current.Tables {
		if _, kept := next.Tables[name]; !kept && t.Topic != "" && next.Restores == 0 {
			next.Dropped = cloned(next.Dropped)
			next.Dropped[name] = Dropped{t.Topic, next.Created}
		}
	}
}

// withoutHistories leaves what commands choose. A history follows from that.
func withoutHistories(tables map[string]Table) map[string]Table {
	tables = cloned(tables)
	for name, t := range tables {
		t.History, t.Restored, t.LenientUntil = nil, nil, time.Time{}
		tables[name] = t
	}
	return tables
}
