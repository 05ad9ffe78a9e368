package formats

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// wideDeltas is the remedy for the one thing that the library reads wrongly. DuckDB packs the deltas
// of a 32-bit column in up to 33 bits, and the library unpacks only 32. The encoding is the same for
// 64-bit columns, so the library is asked to read the chunk as one, and each value is cut to 32 bits.
type wideDeltas struct {
	widened *parquet.File // the same file, in which every INT32 column is declared INT64
}

// values reads a column chunk, whether or not it needs the remedy.
func (w *wideDeltas) values(file *parquet.File, group, column int) (_ parquet.ValueReader, err error) {
	chunk := &file.Metadata().RowGroups[group].Columns[column].MetaData
	other := func(e format.Encoding) bool { // RLE and BIT_PACKED are those of levels
		return e != format.DeltaBinaryPacked && e != format.RLE && e != format.BitPacked
	}
	if chunk.Type != format.Int32 || !slices.Contains(chunk.Encoding, format.DeltaBinaryPacked) ||
		slices.ContainsFunc(chunk.Encoding, other) {
		return valuesOf(file, group, column), nil
	}
	if w.widened == nil {
		if w.widened, err = widen(file); err != nil {
			return nil, err
		}
	}
	wide := valuesOf(w.widened, group, column)
	return parquet.ValueReaderFunc(func(values []parquet.Value) (int, error) {
		n, err := wide.ReadValues(values)
		for i, v := range values[:n] {
			if !v.IsNull() {
				values[i] = parquet.Int32Value(int32(v.Int64())).Level(v.RepetitionLevel(), v.DefinitionLevel(), column)
			}
		}
		return n, err
	}), nil
}

// widen opens the file as if another footer followed its own.
func widen(file *parquet.File) (*parquet.File, error) {
	metadata := *file.Metadata()
	metadata.Schema = slices.Clone(metadata.Schema)
	for i, e := range metadata.Schema {
		if e.Type.Valid && e.Type.V == format.Int32 {
			metadata.Schema[i] = format.SchemaElement{Name: e.Name, Type: e.Type, RepetitionType: e.RepetitionType}
			metadata.Schema[i].Type.V = format.Int64
		}
	}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &metadata)
	if err != nil {
		return nil, err
	}
	footer = append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), "PAR1"...)
	return openParquet(withFooter{file, bytes.NewReader(footer)}, file.Size()+int64(len(footer)))
}

type withFooter struct {
	file   *parquet.File
	footer io.ReaderAt
}

func (w withFooter) ReadAt(p []byte, offset int64) (int, error) {
	if offset >= w.file.Size() {
		return w.footer.ReadAt(p, offset-w.file.Size())
	}
	return w.file.ReadAt(p, offset)
}
