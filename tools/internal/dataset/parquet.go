package dataset

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
	"github.com/parquet-go/parquet-go"

	"github.com/trawl/trawl/internal/base/value"
)

// column is a column of the file, and what a row puts in it.
type column struct {
	node  parquet.Node
	value func(p *page, r *row) parquet.Value
}

var (
	textNode   = parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
	numberNode = parquet.Leaf(parquet.DoubleType)
)

// text gives null for none.
func text(s string) parquet.Value {
	if s == "" {
		return parquet.NullValue()
	}
	return parquet.ByteArrayValue([]byte(s))
}

func (w *writer) fixedColumns() map[string]column {
	return map[string]column{
		"request": {parquet.Int(64), func(*page, *row) parquet.Value { return parquet.Int64Value(int64(w.report.Requests)) }},
		"time": {parquet.Timestamp(parquet.Microsecond), func(p *page, _ *row) parquet.Value {
			if p.time.IsZero() {
				return parquet.NullValue()
			}
			return parquet.Int64Value(p.time.UnixMicro())
		}},
		"trace_id": {textNode, func(p *page, _ *row) parquet.Value { return text(p.traceID) }},
		"user":     {textNode, func(p *page, _ *row) parquet.Value { return text(p.user) }},
		"release":  {textNode, func(p *page, _ *row) parquet.Value { return text(p.release) }},
		"variant":  {textNode, func(p *page, _ *row) parquet.Value { return text(p.variant) }},
		"item":     {textNode, func(_ *page, r *row) parquet.Value { return text(r.item) }},
		"position": {parquet.Int(64), func(_ *page, r *row) parquet.Value { return parquet.Int64Value(r.position) }},
		"score":    {numberNode, func(_ *page, r *row) parquet.Value { return parquet.DoubleValue(r.score) }},
		"label":    {numberNode, func(_ *page, r *row) parquet.Value { return parquet.DoubleValue(r.label) }},
	}
}

// featureColumn holds text, or else the numbers that a model is given.
func featureColumn(name string, isText bool) column {
	node := numberNode
	if isText {
		node = textNode
	}
	return column{node, func(_ *page, r *row) parquet.Value {
		switch v := r.features[name]; {
		case v.IsNull():
			return parquet.NullValue()
		case isText:
			return parquet.ByteArrayValue([]byte(v.Str()))
		case v.Type() == value.Bool && v.Bool():
			return parquet.DoubleValue(1)
		default:
			return parquet.DoubleValue(v.Float())
		}
	}}
}

// writer makes the file, which takes the place of an earlier one only when it is whole.
type writer struct {
	report  *Report
	file    *renameio.PendingFile
	parquet *parquet.GenericWriter[any]
	columns []column // in the schema's order
}

// newWriter is told each feature, and whether it is text.
func newWriter(report *Report, isText map[string]bool) (*writer, error) {
	const groupRows = 1 << 18
	// It holds users' ids, as the served log does.
	file, err := renameio.NewPendingFile(report.Out, renameio.WithTempDir(filepath.Dir(report.Out)),
		renameio.WithPermissions(0o600))
	if err != nil {
		return nil, fmt.Errorf("--out: %w", err)
	}
	w := &writer{report: report, file: file}
	report.Features = slices.Sorted(maps.Keys(isText))
	columns, group := w.fixedColumns(), parquet.Group{}
	for name, text := range isText {
		columns[featurePrefix+name] = featureColumn(name, text)
	}
	for name, c := range columns {
		group[name] = parquet.Optional(c.node)
	}
	schema := parquet.NewSchema("dataset", group)
	for _, field := range schema.Fields() {
		w.columns = append(w.columns, columns[field.Name()])
	}
	w.parquet = parquet.NewGenericWriter[any](file, schema,
		parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(groupRows))
	return w, nil
}

func (w *writer) add(p *page) error {
	if len(p.rows) == 0 {
		return nil
	}
	rows := make([]parquet.Row, len(p.rows))
	for i := range p.rows {
		rows[i] = make(parquet.Row, len(w.columns))
		for at, c := range w.columns {
			v, defined := c.value(p, &p.rows[i]), 1
			if v.IsNull() {
				defined = 0
			}
			rows[i][at] = v.Level(0, defined, at)
		}
		if p.rows[i].label > 0 {
			w.report.Positives++
		}
	}
	w.report.Requests++
	w.report.Rows += len(rows)
	_, err := w.parquet.WriteRows(rows)
	return err
}

func (w *writer) finish() error {
	if w.report.Positives == 0 {
		return errors.New("no candidate has a label above 0, so there is nothing to learn; " +
			"are the ids written the same way in the pages and the events, and do the events come after the pages?")
	}
	if err := w.parquet.Close(); err != nil {
		return err
	}
	return w.file.CloseAtomicallyReplace()
}

// discard removes the file, unless it was finished. It does nothing for nil.
func (w *writer) discard() {
	if w != nil {
		_ = w.file.Cleanup() // at worst, a temporary file is left
	}
}
