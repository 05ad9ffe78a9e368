package part

import (
	"fmt"
	"math"

	"github.com/trawl/trawl/index/vector"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

const (
	mostParts = math.MaxUint16
	// NoVersion is the version of a row that has none. Any other beats it.
	NoVersion = math.MinInt64
)

// ResolvedSchema is a table's schema, with its names looked up and its layout chosen.
type ResolvedSchema struct {
	*table.Schema
	layout       Layout
	PartCount    int
	VersionField int // -1 if there is none
	TTLField     int // likewise

	// In a table by date.
	DateField int // -1 in any other
	table.Timeline
	kept *Expiry // what is past keep; nil if nothing is

	// What the layout decides.
	ManyPerKey    bool        // whether a key has entries, told apart by their values, rather than one row
	indexesFields bool        // whether the fields that ask for an index get one
	TextFields    []int       // those that have a word index
	VectorSpec    vector.Spec // without Dim
}

// Resolve checks and resolves the schema of a table that has so many parts.
func Resolve(s *table.Schema, layout Layout, parts int) (*ResolvedSchema, error) {
	if parts < 1 || parts > mostParts {
		return nil, fault.Bad("parts is %d; it must be from 1 to %d", parts, mostParts)
	}
	r := &ResolvedSchema{Schema: s, layout: layout, PartCount: parts, VersionField: s.Field(s.Version), TTLField: -1}
	if s.Version != "" && r.VersionField < 0 {
		return nil, fault.Unknown("version field", s.Version, s.FieldNames())
	}
	if s.TTL != nil {
		r.TTLField = s.Field(s.TTL.Field)
		if r.TTLField < 0 {
			return nil, fault.Unknown("ttl field", s.TTL.Field, s.FieldNames())
		}
	}
	if err := r.resolvePartition(); err != nil {
		return nil, err
	}
	if err := layout.resolve(r); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *ResolvedSchema) inverts(field int) bool { return r.indexesFields && r.Fields[field].Invert }

// HasInverted reports whether predicates on a field can be read off an index. That of a text knows only words.
func (r *ResolvedSchema) HasInverted(field int) bool {
	return r.inverts(field) && r.Fields[field].Type != value.Text
}

// GivenVersion returns the version among some fields, if there is one.
func (r *ResolvedSchema) GivenVersion(fields []value.Value) (int64, bool) {
	if r.VersionField < 0 || r.VersionField >= len(fields) || fields[r.VersionField].IsNull() {
		return NoVersion, false
	}
	return fields[r.VersionField].Int(), true
}

// VersionOf returns the version among some fields, or NoVersion.
func (r *ResolvedSchema) VersionOf(fields []value.Value) int64 {
	version, _ := r.GivenVersion(fields)
	return version
}

// CheckID refuses a key or value that is empty or too long.
func CheckID(what, id string) error {
	if len(id) == 0 || len(id) > ids.MaxBytes {
		return fault.Bad("a %s has %d bytes; an id must have from 1 to %d", what, len(id), ids.MaxBytes)
	}
	return nil
}

// CheckFields refuses a row that does not have the table's number of fields.
func (r *ResolvedSchema) CheckFields(row *table.Row) error {
	if len(row.Fields) != len(r.Fields) {
		return fmt.Errorf("a row has %d fields, and its table %d", len(row.Fields), len(r.Fields))
	}
	return nil
}

// CheckRow refuses what would make a file unreadable; the sources have checked the rest. It returns the table's dim
// after the row, which the first vector decides.
func (r *ResolvedSchema) CheckRow(row *table.Row, dim int) (int, error) {
	if err := r.CheckFields(row); err != nil {
		return dim, err
	}
	return r.layout.checkRow(row, dim)
}
