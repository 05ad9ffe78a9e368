package index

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
	// noVersion is the version of a row that has none. Any other beats it.
	noVersion = math.MinInt64
)

// rules is a table's schema, with its names looked up.
type rules struct {
	*table.Schema
	partCount    int
	versionField int         // -1 if there is none
	ttlField     int         // likewise
	texts        []int       // the fields that have a word index
	spec         vector.Spec // without Dim
}

func newRules(s *table.Schema, parts int) (*rules, error) {
	if parts < 1 || parts > mostParts {
		return nil, fault.Bad("parts is %d; it must be from 1 to %d", parts, mostParts)
	}
	r := &rules{Schema: s, partCount: parts, versionField: s.Field(s.Version), ttlField: -1}
	if s.Version != "" && r.versionField < 0 {
		return nil, fault.Unknown("version field", s.Version, s.FieldNames())
	}
	if s.TTL != nil {
		if r.ttlField = s.Field(s.TTL.Field); r.ttlField < 0 {
			return nil, fault.Unknown("ttl field", s.TTL.Field, s.FieldNames())
		}
	}
	for i, f := range s.Fields {
		if r.inverts(i) && f.Type == value.Text {
			r.texts = append(r.texts, i)
		}
	}
	if s.Kind != table.Dense {
		return r, nil
	}
	var err error
	r.spec = vector.Spec{M: s.ANN.M, EfConstruction: s.ANN.EfConstruction, Lists: s.ANN.Lists}
	if r.spec.Metric, err = vector.ParseMetric(string(cmp.Or(s.Metric, table.Cosine))); err != nil {
		return nil, err
	}
	if r.spec.Kind, err = vector.ParseKind(cmp.Or(s.ANN.Type, "none")); err != nil {
		return nil, err
	}
	return r, r.specOf(s.Dim).Check()
}

func (r *rules) inverts(field int) bool { return r.Kind == table.KV && r.Fields[field].Invert }

// hasInverted reports whether predicates on a field can be read off an index. That of a text knows only words.
func (r *rules) hasInverted(field int) bool {
	return r.inverts(field) && r.Fields[field].Type != value.Text
}

func (r *rules) specOf(dim int) vector.Spec {
	spec := r.spec
	spec.Dim = dim
	return spec
}

// givenVersion returns the version among some fields, if there is one.
func (r *rules) givenVersion(fields []value.Value) (int64, bool) {
	if r.versionField < 0 || r.versionField >= len(fields) || fields[r.versionField].IsNull() {
		return noVersion, false
	}
	return fields[r.versionField].Int(), true
}

func (r *rules) version(fields []value.Value) int64 {
	version, _ := r.givenVersion(fields)
	return version
}

// expiry tells which rows are older than a table's ttl. Those with no time never are.
type expiry struct {
	field  int // -1 if nothing expires
	cutoff int64
}

func (r *rules) expiryAt(now time.Time) expiry {
	if r.ttlField < 0 || now.IsZero() {
		return expiry{field: -1}
	}
	return expiry{r.ttlField, now.Add(-r.TTL.After).UnixMicro()}
}

func (e expiry) passed(v value.Value) bool { return !v.IsNull() && v.Int() < e.cutoff }

func (e expiry) drops(row *table.Row) bool { return e.field >= 0 && e.passed(row.Fields[e.field]) }

func checkID(what, id string) error {
	if len(id) == 0 || len(id) > ids.MaxBytes {
		return fault.Bad("a %s has %d bytes; an id must have from 1 to %d", what, len(id), ids.MaxBytes)
	}
	return nil
}

// checkRow refuses what would make a file unreadable. The sources have checked the rest.
func (r *rules) checkRow(row *table.Row) error {
	if len(row.Fields) != len(r.Fields) {
		return fmt.Errorf("a row has %d fields, and its table %d", len(row.Fields), len(r.Fields))
	}
	if r.Kind == table.KVV {
		return checkID("value", row.Value)
	}
	return nil
}

// checkVector sets *dim if it is still 0.
func checkVector(v []float32, dim *int) error {
	if len(v) == 0 || len(v) > vector.MaxDim {
		return fault.Bad("a vector has %d numbers; it must have from 1 to %d", len(v), vector.MaxDim)
	}
	if *dim = cmp.Or(*dim, len(v)); len(v) != *dim {
		return fault.Bad("a vector has %d numbers, but those of the table have %d", len(v), *dim)
	}
	return nil
}

// byScore is the one order for the entries of a list.
func byScore(a, b table.Row) int {
	if a.Score != b.Score {
		return cmp.Compare(b.Score, a.Score)
	}
	return ids.Compare(a.Value, b.Value)
}
