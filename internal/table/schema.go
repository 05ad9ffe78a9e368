// Package table is what operators know of tables: their schemas, and the few batch
// calls that read them. A local index and a remote shard answer the same calls.
package table

import (
	"slices"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
)

// Kind is the shape of a table.
type Kind string

// The kinds.
const (
	KV    Kind = "kv"
	KVV   Kind = "kvv"
	Dense Kind = "dense"
)

// Metric is how a dense table compares vectors.
type Metric string

// The metrics.
const (
	Cosine Metric = "cosine"
	Dot    Metric = "dot"
	L2     Metric = "l2"
)

// Schema is all that a table's files depend on, with defaults filled in. Releases
// store it as JSON.
type Schema struct {
	Kind   Kind    `json:"kind"`
	Fields []Field `json:"fields,omitempty"`

	// The source columns, which updates and exports use too.
	Key      string   `json:"key"`
	KeyParts []string `json:"key_parts,omitempty"` // of a key of several columns; Key is then their names joined
	Value    string   `json:"value,omitempty"`
	Score    string   `json:"score,omitempty"`
	Vector   string   `json:"vector,omitempty"`

	Duplicates string `json:"duplicates"`        // last, first, error, sum or max
	Version    string `json:"version,omitempty"` // a field
	TTL        *TTL   `json:"ttl,omitempty"`
	Keep       int    `json:"keep,omitempty"` // 0 keeps all

	Counting *Counting `json:"counting,omitempty"` // unless nil, it has set TTL and the last of Fields

	Partition *Partitioning `json:"partition,omitempty"` // of a kv table by date

	Dim    int    `json:"dim,omitempty"` // 0 while the table has never held a vector
	Metric Metric `json:"metric,omitempty"`
	ANN    ANN    `json:"ann,omitzero"`
}

// Field is one field of a row or entry.
type Field struct {
	Name   string     `json:"name"`
	Type   value.Type `json:"type"`
	Column string     `json:"column"`
	Split  string     `json:"split,omitempty"`
	Invert bool       `json:"invert,omitempty"`

	Language string `json:"language,omitempty"` // of a text: how its words are stemmed and folded
}

// TTL says which rows have expired.
type TTL struct {
	Field string        `json:"field"`
	After time.Duration `json:"after_ns"`
}

// ANN is a dense table's index. A zero number leaves the choice to the index.
type ANN struct {
	Type           string `json:"type"` // hnsw or ivf; empty for none
	M              int    `json:"m,omitempty"`
	EfConstruction int    `json:"ef_construction,omitempty"`
	Lists          int    `json:"lists,omitempty"`
}

// Field returns the index of a field in Fields, or -1.
func (s *Schema) Field(name string) int {
	return slices.IndexFunc(s.Fields, func(f Field) bool { return f.Name == name })
}

// KeyColumns lists the columns of the key.
func (s *Schema) KeyColumns() []string {
	if s.KeyParts != nil {
		return s.KeyParts
	}
	return []string{s.Key}
}

// Declared returns the first of the given types that a field of the column has, or Null.
func (s *Schema) Declared(column string, types ...value.Type) value.Type {
	for _, t := range types {
		if slices.ContainsFunc(s.Fields, func(f Field) bool { return f.Column == column && f.Type == t }) {
			return t
		}
	}
	return value.Null
}

// FindField is Field with an error that names the table and the nearest field.
func (s *Schema) FindField(table, name string) (int, error) {
	if i := s.Field(name); i >= 0 && i < len(s.Readable()) {
		return i, nil
	}
	return 0, fault.Unknown(table+" field", name, s.FieldNames())
}

// FieldNames lists the fields that requests may read.
func (s *Schema) FieldNames() []string {
	names := make([]string, len(s.Readable()))
	for i, f := range s.Readable() {
		names[i] = f.Name
	}
	return names
}
