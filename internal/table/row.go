package table

import "github.com/trawl/trawl/internal/base/value"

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
	Given      []bool // Patch: which of Fields to set; Vector is set unless nil
	ScoreGiven bool   // Patch: whether to set Score
	Entries    []Row  // Replace
}
