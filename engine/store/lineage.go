package store

import (
	"slices"
	"time"

	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/internal/table"
)

// Lineage is what the next build needs to tell a table's source from its updates. Nodes serve without it.
type Lineage struct {
	// Recipe is a digest of the files and settings of the last build from a source.
	Recipe string `json:"recipe,omitempty"`

	// SourceParts is what that build made of the source alone, once the table's parts hold updates too.
	SourceParts []table.Part `json:"source_parts,omitempty"`

	// Snapshotted is when updates were last folded into the parts.
	Snapshotted time.Time `json:"snapshotted,omitzero"`

	// Carried is the position up to which a build has folded updates in. Those are never replayed again.
	Carried position.Position `json:"carried,omitzero"`

	// LogLostAt is the time up to which the local log was found to lack updates that the parts hold.
	LogLostAt time.Time `json:"log_lost_at,omitzero"`
}

// PartsFromSource returns the parts that were made of the table's source alone, or nil if they are not known.
func (t Table) PartsFromSource() []table.Part {
	if t.Sourced && t.SourceParts == nil && t.Position.Equal(t.BuiltAt) {
		return t.Parts
	}
	return t.SourceParts
}

// HeldUntil returns the latest time of an update that the table's parts hold, or zero if that is not known.
func (t Table) HeldUntil() time.Time {
	p, latest := t.Position, t.Snapshotted
	if latest.IsZero() && p.Equal(t.RebuildsFrom()) {
		latest = slices.MaxFunc([]time.Time{t.Built, p.AsOf}, time.Time.Compare)
	}
	stamp := time.UnixMicro(p.Stamp).UTC() // which a wrong clock may have put in the future
	if p.Topic == "" && p.Stamp > 0 && (latest.IsZero() || stamp.Before(latest)) {
		return stamp
	}
	return latest
}

// RebuildsFrom returns the position from which a rebuild replays updates.
func (t Table) RebuildsFrom() position.Position {
	if t.Carried.Equal(position.Position{}) {
		return t.BuiltAt
	}
	return t.Carried
}

// IsSnapshotOf reports whether t is another table with nothing but more updates in its parts.
func (t Table) IsSnapshotOf(other Table) bool {
	later := t.Snapshotted.After(other.Snapshotted)
	t.Parts, t.Schema.Dim = other.Parts, other.Schema.Dim
	t.Position = other.Position
	t.Lineage = other.Lineage
	return later && same(t, other)
}
