package formats

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/trawl/trawl/internal/source/cell"
)

// parquetReader reads only the wanted columns, side by side.
type parquetReader struct {
	file    *File
	groups  []rowGroup
	columns []*parquetColumn // nil for one that the file lacks
	left    int64            // rows, in the current group
	row     Row
}

func readParquet(f *File, columns *Columns, visit Visitor) error {
	r := &parquetReader{file: f, row: Row{IsRow: true}}
	if err := r.open(columns); err != nil {
		return err
	}
	for {
		if more, err := r.next(); !more {
			return err
		}
		if err := visit(&r.row); err != nil {
			return err
		}
	}
}

// recoverPanic turns the library's panics on damaged files into errors.
func recoverPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(fmt.Errorf("%v", cause))
	}
}

func damaged(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("it cannot be read as Parquet: %w", err)
}

func (r *parquetReader) open(columns *Columns) (err error) {
	defer recoverPanic(&err)
	footer, err := readFooter(r.file)
	if err != nil {
		return damaged(err)
	}
	tops, err := topColumns(footer.Schema)
	if err != nil {
		return damaged(err)
	}
	decoders, err := topColumns(footer.physical())
	if err != nil {
		return damaged(err)
	}
	header := make([]string, len(tops))
	for i, top := range tops {
		header[i] = top.Name()
	}
	positions, err := columns.locate(header)
	if err != nil {
		return err
	}
	r.groups = footer.Groups
	r.columns, r.row.Cells = make([]*parquetColumn, len(positions)), make([]cell.Cell, len(positions))
	for i, position := range positions {
		if position < 0 {
			continue
		}
		r.columns[i] = newParquetColumn(tops[position], decoders[position], footer.Schema)
		if r.columns[i] == nil && (columns.required[i] || !columns.All) {
			return fmt.Errorf("column %q is a struct, a map or a list of lists, for which there is no field type",
				header[position])
		}
	}
	return nil
}

func (r *parquetReader) next() (more bool, err error) {
	defer recoverPanic(&err)
	for r.left <= 0 { // the total in the footer may be wrong, so the groups are counted
		if len(r.groups) == 0 {
			return false, nil
		}
		for _, c := range r.columns {
			if c != nil {
				c.start(r.file, &r.groups[0].Columns[c.index].Chunk)
			}
		}
		r.left, r.groups = r.groups[0].NumRows, r.groups[1:]
	}
	r.left--
	r.row.Line++
	room := r.file.Limits.RowBytes
	for i, c := range r.columns {
		if c == nil {
			continue
		}
		if err := c.read(&r.row.Cells[i], &room); err != nil {
			return false, damaged(fmt.Errorf("column %q: %w", c.name, err))
		}
		if room < 0 {
			return false, fmt.Errorf("row %d: %w", r.row.Line, rowTooLong(r.file.Limits.RowBytes))
		}
	}
	return true, nil
}

// parquetColumn puts the values of one leaf together into cells.
type parquetColumn struct {
	pages
	name    string
	index   int
	convert func(parquet.Value) cell.Cell
	present int // the definition level of a value that is not null
	element int // that from which a list has an element; 0 if the column is no list
	batch   [256]parquet.Value
	values  []parquet.Value // the unread part of batch
}

// newParquetColumn returns nil unless top is a value or, in any of the layouts that
// writers have used, a list of values.
func newParquetColumn(top, decoder *parquet.Column, schema []format.SchemaElement) *parquetColumn {
	c, leaf := &parquetColumn{name: top.Name()}, top
	if top.Repeated() {
		c.element = top.MaxDefinitionLevel()
	}
	for depth := 0; !leaf.Leaf(); depth++ {
		if len(leaf.Columns()) != 1 || depth == 2 {
			return nil
		}
		leaf, decoder = leaf.Columns()[0], decoder.Columns()[0]
		if depth == 0 && !leaf.Repeated() {
			return nil
		} else if depth == 0 {
			c.element = leaf.MaxDefinitionLevel()
		}
	}
	if leaf.MaxRepetitionLevel() > 1 {
		return nil
	}
	c.index = leaf.Index()
	c.present = leaf.MaxDefinitionLevel()
	c.decoder = decoder
	c.convert = converter(leaf, schema)
	return c
}

// read fills one row's cell, and takes its size from room. It stops once room is negative.
func (c *parquetColumn) read(into *cell.Cell, room *int) error {
	const valueBytes = 4
	items := into.Items[:0]
	for first := true; *room >= 0; first = false {
		if len(c.values) == 0 {
			n, err := c.pages.read(c.batch[:])
			if !first && errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return err
			}
			c.values = c.batch[:n]
		}
		v := c.values[0]
		if !first && v.RepetitionLevel() == 0 {
			break
		}
		c.values = c.values[1:]
		item, level := cell.Cell{Kind: cell.Null}, v.DefinitionLevel()
		if level == c.present {
			item = c.convert(v)
		}
		*room -= max(valueBytes, len(item.Text))
		if c.element == 0 || level < c.element-1 {
			*into = item
			return nil
		}
		if level >= c.element {
			items = append(items, item)
		}
	}
	*into = cell.Cell{Kind: cell.List, Items: items}
	return nil
}
