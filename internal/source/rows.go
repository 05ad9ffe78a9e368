package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/spec"
	"github.com/trawl/trawl/internal/table"
)

// Rows reads the checked rows of a table, each valid until the callback returns.
// What needs other rows, such as duplicates and versions, is left to the caller.
func (in Input) Rows(ctx context.Context, schema *table.Schema, each func(*table.Row, Origin) error) (Report, error) {
	s, shape := in.newScan(), newShape(schema)
	l := newLayout(shape.columns, &s.columns)
	var row table.Row
	s.parser.FormatsScore = formatsScore(schema, in.Options)
	s.report.Dim = schema.Dim
	err := s.records(ctx, l, func(record *Record) error {
		row = shape.row(record)
		record.Timed = record.Timed && !in.Options.LastWins
		if empty := shape.firstEmpty(record); empty >= 0 {
			if unseen := s.columns.Unseen(l.positions[empty]); unseen != nil {
				return s.refuse(fmt.Errorf("%w: %w", shape.emptyError(empty), unseen))
			}
			return s.refuse(shape.emptyError(empty))
		}
		if err := shape.checkVector(row.Vector, s.report.Dim); err != nil {
			return s.refuse(err)
		}
		if schema.Counting != nil {
			exported, err := checkSourceEvent(schema, &row, time.Now().UnixMicro())
			if err != nil {
				return s.refuse(err)
			}
			s.report.Exported = s.report.Exported || exported
		}
		s.report.Dim = len(row.Vector)
		s.report.Rows++
		return each(&row, record.Origin)
	})
	return s.report, err
}

// formatsScore reports whether a table's time_format can only be meant for its score.
func formatsScore(schema *table.Schema, o Options) bool {
	isTime := func(f table.Field) bool { return f.Type == value.Time }
	return o.TimeFormat != "" && !slices.ContainsFunc(schema.Fields, isTime)
}

// shape is the columns of a schema, and where each part of a row is among them.
type shape struct {
	schema               *table.Schema
	columns              []Column
	value, score, vector int // positions in columns, or -1
	fields               int // the position of the first
}

func newShape(schema *table.Schema) *shape {
	s := &shape{schema: schema, columns: spec.ColumnsOf(schema), value: -1, score: -1, vector: -1}
	s.fields = len(s.columns) - len(schema.Fields)
	for i := 1; i < s.fields; i++ { // the key is first
		switch s.columns[i].Role {
		case ID:
			s.value = i
		case Score:
			s.score = i
		case Vector:
			s.vector = i
		}
	}
	return s
}

// row borrows from the record.
func (s *shape) row(record *Record) table.Row {
	row := table.Row{Key: record.Values[0].Str(), Vector: record.Vector, Fields: record.Values[s.fields:]}
	if s.value >= 0 {
		row.Value, row.Score = record.Values[s.value].Str(), 1
	}
	if s.score >= 0 {
		row.Score = record.Values[s.score].Float()
	}
	return row
}

// firstEmpty finds a column that a whole row needs and the record lacks, or -1.
func (s *shape) firstEmpty(record *Record) int {
	for i := range s.fields {
		if record.Values[i].IsNull() && (i != s.vector || record.Vector == nil) {
			return i
		}
	}
	return -1
}

var errNoID = errors.New("the id is empty")

func (s *shape) emptyError(column int) error {
	if s.columns[column].Role == ID {
		return fmt.Errorf("column %q: %w", s.columns[column].Name, errNoID)
	}
	what := [...]string{Score: "score", Vector: "vector"}[s.columns[column].Role]
	return fmt.Errorf("column %q: the %s is empty", s.columns[column].Name, what)
}

// checkVector takes any length while dim is 0.
func (s *shape) checkVector(vector []float32, dim int) error {
	switch {
	case vector == nil:
	case dim != 0 && len(vector) != dim:
		return fmt.Errorf("column %q: the vector has %d numbers, but the table's have %d",
			s.schema.Vector, len(vector), dim)
	case s.schema.Metric == table.Cosine && !slices.ContainsFunc(vector, func(f float32) bool { return f != 0 }):
		return fmt.Errorf("column %q: the vector is all zeros, so it has no cosine with any other", s.schema.Vector)
	}
	return nil
}
