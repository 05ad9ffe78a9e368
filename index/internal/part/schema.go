package part

import (
	"cmp"
	"fmt"
	"math"
	"time"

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

// ResolvedSchema is a table's schema, with its names looked up.
type ResolvedSchema struct {
	*table.Schema
	PartCount    int
	VersionField int         // -1 if there is none
	ttlField     int         // likewise
	TextFields   []int       // the fields that have a word index
	VectorSpec   vector.Spec // without Dim
}

func Resolve(s *table.Schema, parts int) (*ResolvedSchema, error) {
	if parts < 1 || parts > mostParts {
		return nil, fault.Bad("parts is %d; it must be from 1 to %d", parts, mostParts)
	}
	r := &ResolvedSchema{Schema: s, PartCount: parts, VersionField: s.Field(s.Version), ttlField: -1}
	if s.Version != "" && r.VersionField < 0 {
		return nil, fault.Unknown("version field", s.Version, s.FieldNames())
	}
	if s.TTL != nil {
		if r.ttlField = s.Field(s.TTL.Field); r.ttlField < 0 {
			return nil, fault.Unknown("ttl field", s.TTL.Field, s.FieldNames())
		}
	}
	for i, f := range s.Fields {
		if r.inverts(i) && f.Type == value.Text {
			r.TextFields = append(r.TextFields, i)
		}
	}
	if s.Kind != table.Dense {
		return r, nil
	}
	var err error
	r.VectorSpec = vector.Spec{M: s.ANN.M, EfConstruction: s.ANN.EfConstruction, Lists: s.ANN.Lists}
	if r.VectorSpec.Metric, err = vector.ParseMetric(string(cmp.Or(s.Metric, table.Cosine))); err != nil {
		return nil, err
	}
	if r.VectorSpec.Kind, err = vector.ParseKind(cmp.Or(s.ANN.Type, "none")); err != nil {
		return nil, err
	}
	return r, r.specOf(s.Dim).Check()
}

func (r *ResolvedSchema) inverts(field int) bool { return r.Kind == table.KV && r.Fields[field].Invert }

// HasInverted reports whether predicates on a field can be read off an index. That of a text knows only words.
func (r *ResolvedSchema) HasInverted(field int) bool {
	return r.inverts(field) && r.Fields[field].Type != value.Text
}

func (r *ResolvedSchema) specOf(dim int) vector.Spec {
	spec := r.VectorSpec
	spec.Dim = dim
	return spec
}

// GivenVersion returns the version among some fields, if there is one.
func (r *ResolvedSchema) GivenVersion(fields []value.Value) (int64, bool) {
	if r.VersionField < 0 || r.VersionField >= len(fields) || fields[r.VersionField].IsNull() {
		return NoVersion, false
	}
	return fields[r.VersionField].Int(), true
}

func (r *ResolvedSchema) VersionOf(fields []value.Value) int64 {
	version, _ := r.GivenVersion(fields)
	return version
}

// Expiry tells which rows are older than a table's ttl. Those with no time never are.
type Expiry struct {
	field  int // -1 if nothing expires
	cutoff int64
}

func (r *ResolvedSchema) ExpiryAt(now time.Time) Expiry {
	if r.ttlField < 0 || now.IsZero() {
		return Expiry{field: -1}
	}
	return Expiry{r.ttlField, now.Add(-r.TTL.After).UnixMicro()}
}

func (e Expiry) passed(v value.Value) bool { return !v.IsNull() && v.Int() < e.cutoff }

func (e Expiry) Drops(row *table.Row) bool { return e.field >= 0 && e.passed(row.Fields[e.field]) }

func CheckID(what, id string) error {
	if len(id) == 0 || len(id) > ids.MaxBytes {
		return fault.Bad("a %s has %d bytes; an id must have from 1 to %d", what, len(id), ids.MaxBytes)
	}
	return nil
}

// CheckRow refuses what would make a file unreadable. The sources have checked the rest.
func (r *ResolvedSchema) CheckRow(row *table.Row) error {
	if len(row.Fields) != len(r.Fields) {
		return fmt.Errorf("a row has %d fields, and its table %d", len(row.Fields), len(r.Fields))
	}
	if r.Kind == table.KVV {
		return CheckID("value", row.Value)
	}
	return nil
}

// CheckVector sets *dim if it is still 0.
func CheckVector(v []float32, dim *int) error {
	if len(v) == 0 || len(v) > vector.MaxDim {
		return fault.Bad("a vector has %d numbers; it must have from 1 to %d", len(v), vector.MaxDim)
	}
	if *dim = cmp.Or(*dim, len(v)); len(v) != *dim {
		return fault.Bad("a vector has %d numbers, but those of the table have %d", len(v), *dim)
	}
	return nil
}

// ByScore is the one order for the entries of a list.
func ByScore(a, b table.Row) int {
	if a.Score != b.Score {
		return cmp.Compare(b.Score, a.Score)
	}
	return ids.Compare(a.Value, b.Value)
}
