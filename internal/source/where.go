package source

import (
	"errors"
	"sync"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/cell"
	"github.com/trawl/trawl/internal/source/spec"
	"github.com/trawl/trawl/internal/table"
)

// NewRowTest returns a table's where as a test of a row at a time, or nil if it has none.
// The test is safe for concurrent use. A row that it cannot judge fails.
func NewRowTest(schema *table.Schema, where string, lim limits.Limits) (func(row *table.Row, now int64) bool, error) {
	if err := spec.CheckWhere(schema, where, lim); err != nil || where == "" {
		return nil, err
	}
	type tester struct {
		filter *spec.Filter
		values []value.Value
	}
	s := newShape(schema)
	testers := &sync.Pool{New: func() any {
		filter, _ := spec.NewFilter(where, s.columns, lim) // it has been checked
		return &tester{filter, make([]value.Value, len(s.columns))}
	}}
	return func(row *table.Row, now int64) bool {
		t := testers.Get().(*tester)
		defer testers.Put(t)
		t.values[0] = value.OfString(row.Key)
		if s.value >= 0 {
			t.values[s.value] = value.OfString(row.Value)
		}
		if s.score >= 0 {
			t.values[s.score] = value.OfFloat(row.Score)
		}
		copy(t.values[s.fields:], row.Fields)
		t.filter.SetNow(now)
		passes, _ := t.filter.Test(t.values)
		return passes
	}, nil
}

// errLeftOut marks a row that fails where and names no row, so that it stands for no update.
var errLeftOut = errors.New("where leaves the row out")

// failsWhere reads only the columns of where. As in a source, a row that is left out cannot be bad in others.
func (d *Decoder) failsWhere(cells []cell.Cell) bool {
	if d.where == nil || d.readRecord(cells, d.where.Columns()) != nil {
		return false
	}
	if d.Now != 0 {
		d.where.SetNow(d.Now)
	}
	passes, err := d.where.Test(d.record.Values)
	return err == nil && !passes
}

// removal returns the delete that stands for an unreadable upsert which fails where. An event that
// fails it stands for nothing.
func (d *Decoder) removal(cells []cell.Cell) (table.Update, error) {
	u, err := d.delete(cells)
	if err != nil || d.shape.value >= 0 && u.Value == "" || d.shape.schema.Counting != nil {
		return table.Update{}, errLeftOut
	}
	return u, nil
}
