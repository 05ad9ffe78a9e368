package table

import (
	"context"

	"github.com/trawl/trawl/internal/base/value"
)

// Row is a checked row of a kv or dense table, or an entry of a kvv table.
type Row struct {
	Key    string
	Value  string        // kvv
	Score  float64       // kvv
	Vector []float32     // dense
	Fields []value.Value // one for each field of the schema, of its type or null
}

// Op is what an update does.
type Op uint8

// The values of _op.
const (
	Upsert Op = iota
	Patch
	Delete // in a kvv table, of the whole list when Value is empty
	Replace
)

// Update is one checked change to a table.
type Update struct {
	Op Op
	Row
	Given      []bool   // Patch: which of Fields to set; Vector is set unless nil
	ScoreGiven bool     // Patch: whether to set Score
	Entries    *Entries // Replace

	// Adding, unless nil, makes an upsert add to its entry, unless that has had the EventID lately. It goes by Given.
	Adding  *Adding
	EventID string

	// MessageID names the message that a node made of an event, which a retry may have stored twice.
	MessageID string

	// Captured marks a database's change event. As a patch it adds a row that is not there, and a table with a
	// version takes it. As a delete with no version it lets the row's own version win again, as in a replay.
	Captured bool

	// Inserted marks a captured insert. Its row is new, so it wins over an earlier delete whatever their versions.
	Inserted bool

	// Unordered marks an update from a topic. Nodes differ in its order among those of the topic's other partitions.
	Unordered bool

	// Time is when it was stored, in microseconds since 1970. A table's ttl and where judge it as of then.
	Time int64
}

// Adding says how events change an entry of a table that has no counts. What does not add up is the newest event's.
type Adding struct {
	Sums      []bool // by field
	SumsScore bool

	// Where an entry has the time of its newest event. With neither, the last to come is the newest.
	TimeField   int // or -1
	ScoreIsTime bool
}

// Applied is the reply to a batch of updates.
type Applied struct {
	Updates        int      `json:"applied"`
	IgnoredColumns []string `json:"ignored_columns,omitempty"` // that the table does not have, in name order
	NotFound       int      `json:"not_found,omitempty"`       // patches of rows or entries that were not there
}

// ApplyFunc takes a batch of JSON Lines for the table, or the stream of events, that has a name.
type ApplyFunc func(ctx context.Context, name string, lines []byte) (Applied, error)
