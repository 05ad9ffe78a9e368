package store

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/internal/query/experiment"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/source/spec"
	"github.com/trawl/trawl/internal/table"
)

// Manifest is one release. The zero value is release 0, what an empty store holds.
type Manifest struct {
	Store    string            `json:"store,omitempty"` // the store's id: see StoreID
	Release  int               `json:"release"`
	Created  time.Time         `json:"created"`
	Cause    string            `json:"cause"`              // the command that published it
	Restores int               `json:"restores,omitempty"` // the release that a rollback took from
	Tables   map[string]Table  `json:"tables"`
	DAGs     map[string]string `json:"dags"` // JSON text, by name
	Models   map[string]Object `json:"models"`

	Experiments map[string]experiment.Experiment `json:"experiments,omitempty"`
	Aliases     table.Aliases                    `json:"aliases,omitempty"`

	// Numbering is nil if no one has numbered the ids of these very tables. Publish keeps one that fits them.
	Numbering Numbering `json:"numbering,omitempty"`

	// Dropped has, by name, the tables with a topic that a build has ever dropped. Publish keeps it.
	Dropped map[string]Dropped `json:"dropped,omitempty"`
}

// Table is one table of a release.
type Table struct {
	Schema  table.Schema   `json:"schema"`
	Options source.Options `json:"options"`         // how its values are read, in updates too
	Mode    string         `json:"mode"`            // memory or disk
	Shard   string         `json:"shard"`           // key or none
	Topic   string         `json:"topic,omitempty"` // of its stream; empty for the local log
	Sourced bool           `json:"sourced"`         // false if updates alone fill it

	// Envelope is the stream format of the topic, for all its messages, if they are not plain rows.
	Envelope string       `json:"envelope,omitempty"`
	Changes  spec.Changes `json:"changes,omitzero"`

	// Feeds is how it takes each stream of events that names it. With a Topic there is at most one, whose topic that is.
	Feeds []spec.Feed `json:"feeds,omitempty"`

	// History is the schemas that took its updates before this one, oldest first. Publish keeps it.
	History  []Replaced `json:"history,omitempty"`
	Restored *Restored  `json:"restored,omitempty"`

	// LenientUntil is zero unless its topic was read under format 1, which took a time such as 2024 for seconds. Messages
	// from before it are still read so. Publish keeps it.
	LenientUntil time.Time `json:"lenient_until,omitzero"`

	Built time.Time    `json:"built"`
	Parts []table.Part `json:"parts"` // all of them, by number, with no Path

	// SourceRows is how many rows or entries its last build from a source held.
	SourceRows int64 `json:"source_rows"`

	// Position is what the parts hold of the table's updates. BuiltAt is the Position of
	// its last build, where a rebuild starts again: a snapshot moves only Position.
	Position position.Position `json:"place"`
	BuiltAt  position.Position `json:"built_at"`

	Lineage
}

// Object is an immutable file of the store, named by its content.
type Object struct {
	SHA256 string `json:"sha256"`
	Bytes  int64  `json:"bytes"`
}

// ObjectOf returns the object that holds a part.
func ObjectOf(part table.Part) Object { return Object{part.Checksum, part.Bytes} }

// Size adds up the table's parts.
func (t Table) Size() (rows, entries, bytes int64) {
	for _, part := range t.Parts {
		rows = rows + part.Rows
		entries = entries + part.Entries
		bytes = bytes + part.Bytes
	}
	return rows, entries, bytes
}

// ServesAs reports whether a node that has loaded t may keep it in place of other.
func (t Table) ServesAs(other Table) bool {
	t.Built = other.Built
	t.BuiltAt = other.BuiltAt
	t.SourceRows = other.SourceRows
	t.Restored = other.Restored
	t.Lineage = other.Lineage
	return same(t, other)
}

// Clone returns the contents of m in maps that can be changed. It shares the slices in them.
func (m *Manifest) Clone() *Manifest {
	return &Manifest{
		Release: m.Release, Tables: cloned(m.Tables), DAGs: cloned(m.DAGs), Models: cloned(m.Models),
		Experiments: cloned(m.Experiments), Aliases: cloned(m.Aliases), Numbering: m.Numbering,
	}
}

func cloned[V any](from map[string]V) map[string]V {
	out := make(map[string]V, len(from))
	maps.Copy(out, from)
	return out
}

// Objects lists every object that the release needs, once each.
func (m *Manifest) Objects() []Object {
	all := slices.AppendSeq(m.Numbering.objects(), maps.Values(m.Models))
	for _, t := range m.Tables {
		for _, part := range slices.Concat(t.Parts, t.SourceParts) {
			all = append(all, ObjectOf(part))
		}
		if t.Restored != nil {
			for _, part := range t.Restored.Parts {
				all = append(all, ObjectOf(part))
			}
		}
	}
	slices.SortFunc(all, func(a, b Object) int { return strings.Compare(a.SHA256, b.SHA256) })
	return slices.Compact(all)
}

// Changes names what differs from another release, as the build command names it.
func (m *Manifest) Changes(from *Manifest) []string {
	return slices.Concat(changed("", withoutHistories(from.Tables), withoutHistories(m.Tables)),
		changed("dags/", from.DAGs, m.DAGs), changed("models/", from.Models, m.Models),
		changed("experiments/", from.Experiments, m.Experiments), changed("aliases/", from.Aliases, m.Aliases))
}

func changed[V any](prefix string, a, b map[string]V) (names []string) {
	both := cloned(a)
	maps.Copy(both, b)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if !sameEntry(a, b, name) {
			names = append(names, prefix+name)
		}
	}
	return names
}

func sameEntry[V any](a, b map[string]V, name string) bool {
	x, inA := a[name]
	y, inB := b[name]
	return inA == inB && same(x, y)
}
