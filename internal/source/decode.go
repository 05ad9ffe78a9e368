package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/cell"
	"github.com/trawl/trawl/internal/source/formats"
	"github.com/trawl/trawl/internal/table"
)

var opNames = []string{table.Upsert: "upsert", table.Patch: "patch", table.Delete: "delete", table.Replace: "replace"}

// Decoder turns JSON rows into updates of one table. It is not safe for concurrent use.
type Decoder struct {
	shape    *shape
	layout   *layout
	wanted   *formats.Columns
	parser   *cell.Parser
	rowBytes int

	op, entries int   // positions among the cells
	version     int   // the position of the field, or -1
	identity    []int // the columns that a delete reads

	cells, entryCells []cell.Cell
	record            Record
}

// NewDecoder makes a decoder that reads values as the table's source is read. Where
// does not apply to updates.
func NewDecoder(schema *table.Schema, options Options, lim limits.Limits) *Decoder {
	parser := newParser(options, lim)
	return newDecoder(schema, new(formats.Columns), &parser, lim)
}

func newDecoder(schema *table.Schema, wanted *formats.Columns, parser *cell.Parser, lim limits.Limits) *Decoder {
	s := newShape(schema)
	for i := range s.columns {
		s.columns[i].Optional = i > 0
	}
	d := &Decoder{shape: s, layout: newLayout(s.columns, wanted), wanted: wanted, parser: parser, rowBytes: lim.RowBytes}
	d.op, d.entries = wanted.Add("_op", false), wanted.Add("_entries", false)
	d.record.Values, d.identity = make([]value.Value, len(s.columns)), []int{0}
	if s.value >= 0 {
		d.identity = append(d.identity, s.value)
	}
	if d.version = schema.Field(schema.Version); d.version >= 0 {
		d.identity = append(d.identity, s.fields+d.version)
	}
	return d
}

// Decode reads one JSON object. The update owns its memory. A vector's length is
// checked only if the schema has a Dim.
func (d *Decoder) Decode(row []byte) (table.Update, error) {
	if len(row) > d.rowBytes {
		return table.Update{}, limits.Exceeded("the size of the row in bytes", "row_bytes", d.rowBytes)
	}
	if !utf8.Valid(row) {
		return table.Update{}, fault.Bad("the row is not UTF-8 text")
	}
	err := formats.CheckObject(row)
	if err == nil {
		d.cells, err = d.wanted.Object(d.cells, cell.Borrow(row))
	}
	if err != nil {
		return table.Update{}, refusal(err)
	}
	u, err := d.update(d.cells)
	return u, refusal(err)
}

// DecodeKey makes the delete that a message with this key and no value stands for.
func (d *Decoder) DecodeKey(key []byte) (table.Update, error) {
	d.cells = append(d.cells[:0], make([]cell.Cell, len(d.wanted.Names))...)
	d.cells[d.layout.positions[0]] = cell.Cell{Kind: cell.String, Text: cell.Borrow(key)}
	u, err := d.delete(d.cells)
	return u, refusal(err)
}

// refusal gives an error the code bad_request, unless it is about a limit.
func refusal(err error) error {
	if err == nil {
		return nil
	}
	if refused := fault.From(err); refused.Code == fault.TooLarge {
		return refused
	}
	return fault.Bad("%v", err)
}

func (d *Decoder) update(cells []cell.Cell) (table.Update, error) {
	op := table.Upsert
	if c := &cells[d.op]; !c.IsEmpty() {
		name := strings.TrimSpace(c.String())
		i := slices.IndexFunc(opNames, func(known string) bool { return strings.EqualFold(known, name) })
		if i < 0 {
			return table.Update{}, fault.Unknown("_op", name, opNames)
		}
		op = table.Op(i)
	}
	switch schema := d.shape.schema; {
	case op == table.Replace && schema.Kind != table.KVV:
		return table.Update{}, fmt.Errorf("_op replace is for the lists of a kvv table; in a %s table, upsert replaces the row", schema.Kind)
	case (op == table.Patch || op == table.Replace) && d.version >= 0:
		return table.Update{}, fmt.Errorf("_op %s is refused by a table that has a version (%s); send whole rows", opNames[op], schema.Version)
	case op != table.Replace && !cells[d.entries].IsEmpty():
		return table.Update{}, fmt.Errorf("_entries goes only with _op replace, not %s", opNames[op])
	case op == table.Patch:
		return d.patch(cells)
	case op == table.Delete:
		return d.delete(cells)
	case op == table.Replace:
		return d.replace(cells)
	}
	row, err := d.wholeRow(cells)
	return table.Update{Row: row}, err
}

// read returns a row, made of some columns, that borrows nothing.
func (d *Decoder) read(cells []cell.Cell, columns []int) (table.Row, error) {
	d.parser.Reset()
	clear(d.record.Values)
	d.record.Vector = nil
	if err := d.layout.readChecked(d.parser, cells, columns, &d.record); err != nil {
		return table.Row{}, err
	}
	row := d.shape.row(&d.record)
	if row.Key == "" {
		return table.Row{}, d.shape.emptyError(0)
	}
	row.Key, row.Value = strings.Clone(row.Key), strings.Clone(row.Value)
	row.Vector, row.Fields = slices.Clone(row.Vector), slices.Clone(row.Fields)
	for i, v := range row.Fields {
		row.Fields[i] = v.Clone()
	}
	return row, d.shape.checkVector(row.Vector, d.shape.schema.Dim)
}

func (d *Decoder) wholeRow(cells []cell.Cell) (table.Row, error) {
	row, err := d.read(cells, d.layout.every)
	if err != nil {
		return row, err
	}
	if empty := d.shape.firstEmpty(&d.record); empty >= 0 {
		return row, d.shape.emptyError(empty)
	}
	if d.version >= 0 && row.Fields[d.version].IsNull() {
		return row, fmt.Errorf("column %q: the version is missing, and this table needs one in every upsert", d.shape.schema.Fields[d.version].Column)
	}
	return row, nil
}

func (d *Decoder) patch(cells []cell.Cell) (table.Update, error) {
	s := d.shape
	row, err := d.read(cells, d.layout.every)
	if err == nil && s.value >= 0 && row.Value == "" {
		err = s.emptyError(s.value)
	}
	u := table.Update{Op: table.Patch, Row: row, Given: make([]bool, len(row.Fields))}
	for i := range u.Given {
		u.Given[i] = cells[d.layout.positions[s.fields+i]].Kind != cell.Absent
	}
	u.ScoreGiven = s.score >= 0 && !d.record.Values[s.score].IsNull()
	return u, err
}

func (d *Decoder) delete(cells []cell.Cell) (table.Update, error) {
	row, err := d.read(cells, d.identity)
	if at := d.shape.value; err == nil && at >= 0 && row.Value == "" && cells[d.layout.positions[at]].Kind > cell.Null {
		err = fmt.Errorf("%w; to delete the whole list, leave it out", d.shape.emptyError(at))
	}
	return table.Update{Op: table.Delete, Row: row}, err
}

func (d *Decoder) replace(cells []cell.Cell) (table.Update, error) {
	row, err := d.read(cells, d.identity[:1])
	if err != nil {
		return table.Update{}, err
	}
	entries := &cells[d.entries]
	if entries.Kind != cell.Array && !cell.IsJSONArray(entries.Text) {
		return table.Update{}, errors.New("_op replace needs _entries, an array of rows; [] empties the list")
	}
	u := table.Update{Op: table.Replace, Row: row}
	err = cell.Members(entries.Text, func(_ string, c cell.Cell) error {
		entry, err := d.entry(&c, row.Key)
		if err != nil {
			return fmt.Errorf("_entries[%d]: %w", len(u.Entries), err)
		}
		u.Entries = append(u.Entries, entry)
		return nil
	})
	return u, err
}

func (d *Decoder) entry(c *cell.Cell, key string) (row table.Row, err error) {
	if c.Kind != cell.Object {
		return row, fmt.Errorf("%s is not an object", cell.Quote(c.String()))
	}
	if d.entryCells, err = d.wanted.Object(d.entryCells, c.Text); err != nil {
		return row, err
	}
	if own := &d.entryCells[d.layout.positions[0]]; own.IsEmpty() {
		*own = cell.Cell{Kind: cell.String, Text: key}
	}
	if row, err = d.wholeRow(d.entryCells); err == nil && row.Key != key {
		err = fmt.Errorf("its key %q is not the list's, %q", row.Key, key)
	}
	return row, err
}

// UpdateLines reads files of any format as updates, and gives each as a line of JSON
// with no ending, valid until the callback returns. Only the key column is required.
func (in Input) UpdateLines(ctx context.Context, schema *table.Schema, each func(line []byte, at Origin) error) (Report, error) {
	s := in.newScan()
	decoder, encoder := newDecoder(schema, &s.columns, &s.parser, in.Limits), NewEncoder(schema, Options{})
	s.intKeys = decoder.shape.columns[0].Type == value.Int
	var line []byte
	var upserts, idlePatches int
	err := s.run(ctx, func(cells []cell.Cell) error {
		u, err := decoder.update(cells)
		if err != nil {
			return s.refuse(err)
		}
		s.report.Rows++
		s.warnOfSpreadsheets(decoder.layout, cells, &decoder.record)
		if u.Op == table.Upsert {
			upserts++
		} else if u.Op == table.Patch && !slices.Contains(u.Given, true) && !u.ScoreGiven && u.Vector == nil {
			idlePatches++
		}
		line = encoder.AppendUpdate(line[:0], &u)
		return each(line, s.at)
	})
	if upserts > 0 {
		s.warnOfCleared(decoder.layout)
	}
	if idlePatches > 0 {
		s.report.warn("patch", fmt.Sprintf("%d of the patches give none of the table's columns, so they change nothing", idlePatches))
	}
	return s.report, err
}
