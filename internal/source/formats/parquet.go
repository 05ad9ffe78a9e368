package formats

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/trawl/trawl/internal/source/cell"
)

// parquetReader reads only the wanted columns, side by side.
type parquetReader struct {
	*File
	file    *parquet.File
	deltas  wideDeltas
	columns []*parquetColumn // nil for one that the file lacks
	group   int              // the next
	left    int64            // rows, in the current group
	row     Row
}

func readParquet(f *File, columns *Columns, visit Visitor) error {
	r := &parquetReader{File: f, row: Row{IsRow: true}}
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

func openParquet(content io.ReaderAt, size int64) (*parquet.File, error) {
	return parquet.OpenFile(content, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true),
		parquet.ReadBufferSize(bufferBytes), parquet.FileCompressionCodecs(boundedCodecs...))
}

func damaged(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("it cannot be read as Parquet: %w", err)
}

func (r *parquetReader) open(columns *Columns) (err error) {
	defer recoverPanic(&err)
	r.file, err = openParquet(r.Content, r.Size)
	if err != nil {
		return fmt.Errorf("%w (is it cut short, encrypted or of another format?)", damaged(err))
	}
	var header []string
	var found []parquetPath
	for _, top := range r.file.Root().Columns() {
		header, found = append(header, top.Name()), append(found, parquetPath{top})
	}
	for _, i := range columns.dotted {
		name := columns.Names[i]
		if slices.ContainsFunc(header, func(other string) bool { return alike(name, other) }) {
			continue
		}
		if path := descend(r.file.Root(), name); path != nil {
			header, found = append(header, name), append(found, path)
		}
	}
	positions, err := columns.locate(header)
	if err != nil {
		return err
	}
	r.columns, r.row.Cells = make([]*parquetColumn, len(positions)), make([]cell.Cell, len(positions))
	for i, position := range positions {
		if position < 0 {
			continue
		}
		r.columns[i] = found[position].column(header[position])
		if r.columns[i] == nil && (columns.required[i] || !columns.All) {
			return fmt.Errorf("column %q is a struct, a map or a list of lists, for which there is no field type; "+
				"a value inside a struct or map is named as in %q", header[position], header[position]+".name")
		}
	}
	return nil
}

func (r *parquetReader) next() (more bool, err error) {
	defer recoverPanic(&err)
	for r.left <= 0 { // the total in the footer may be wrong, so the groups are counted
		if r.group == len(r.file.RowGroups()) {
			return false, nil
		}
		if err := r.startGroup(); err != nil {
			return false, err
		}
	}
	r.left--
	r.row.Line++
	room := r.Limits.RowBytes
	for i, c := range r.columns {
		if c == nil {
			continue
		}
		if err := c.read(&r.row.Cells[i], &room); err != nil {
			return false, damaged(fmt.Errorf("column %q: %w", c.name, err))
		}
		if room < 0 {
			return false, fmt.Errorf("row %d: %w", r.row.Line, rowTooLong(r.Limits.RowBytes))
		}
	}
	return true, nil
}

func (r *parquetReader) startGroup() error {
	r.left = r.file.RowGroups()[r.group].NumRows()
	for _, c := range r.columns {
		if c == nil || r.left <= 0 {
			continue
		}
		for _, l := range c.leaves {
			if err := r.startChunk(l); err != nil {
				return damaged(fmt.Errorf("column %q: %w", c.name, err))
			}
		}
	}
	r.group++
	return nil
}

func (r *parquetReader) startChunk(l *parquetLeaf) (err error) {
	if err := checkPages(r.File, &r.file.Metadata().RowGroups[r.group].Columns[l.index].MetaData); err != nil {
		return err
	}
	l.values = nil
	l.chunk, err = r.deltas.values(r.file, r.group, l.index)
	return err
}

// valuesOf reads a column chunk. Its values are valid until it reads more.
func valuesOf(file *parquet.File, group, column int) parquet.ValueReader {
	return parquet.NewColumnChunkValueReader(file.RowGroups()[group].ColumnChunks()[column])
}
