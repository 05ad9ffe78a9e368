// Package formats reads the rows of a file as cells, whatever its format.
package formats

import (
	"cmp"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/source/cell"
)

// File is an open file and how to read it.
type File struct {
	Name    string
	Size    int64
	Content interface {
		io.Reader
		io.ReaderAt
	}
	Format, Encoding string
	Header           []string // the columns of CSV that has no header
	MayBeBlank       bool     // whether CSV may hold nothing, not even a header
	IntKeys          bool     // of a coder/hnsw graph
	Limits           limits.Limits
}

// Row is what a reader found in one place. It is valid during one call of a Visitor.
type Row struct {
	Cells      []cell.Cell // one for each of Columns.Names
	Line       int64
	IsRow      bool  // Line counts rows, as the format has no lines
	Semicolons bool  // they separate the file's cells
	Bad        error // why there are no cells; reading can go on
}

// Visitor takes rows. Its error ends the reading, and Read returns it as it is.
type Visitor func(*Row) error

// LineError is a failure, at a known line, that reading cannot go on from.
type LineError struct {
	Line int64
	Err  error
}

func (e *LineError) Error() string { return e.Err.Error() }
func (e *LineError) Unwrap() error { return e.Err }

var byExtension = map[string]string{
	".csv": "csv", ".txt": "csv", ".tsv": "tsv", ".tab": "tsv",
	".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet", ".pq": "parquet",
}

// Read visits the rows of a file. For a coder/hnsw graph, the first two of the
// columns are its key and its vector.
func Read(f *File, columns *Columns, visit Visitor) error {
	name, compression := strings.ToLower(f.Name), ""
	if extension := path.Ext(name); extension == ".gz" || extension == ".gzip" || extension == ".zst" {
		name, compression = strings.TrimSuffix(name, extension), extension
	}
	format := cmp.Or(f.Format, byExtension[path.Ext(name)])
	switch format {
	case "":
		return errors.New("its extension is none of .csv, .tsv, .jsonl, .json and .parquet; save it as one of those, or name its format, in the table or with --format")
	case "parquet":
		return readParquet(f, columns, visit)
	}
	content, err := decompress(f.Content, compression)
	if err != nil {
		return err
	}
	defer content.Close()
	if format == "coder-hnsw" {
		return readGraph(f, content, columns, visit)
	}
	text, err := decode(content, f.Encoding)
	if err != nil {
		return err
	}
	if format == "json" || format == "jsonl" {
		return readJSON(f, text, columns, visit)
	}
	return readCSV(f, text, format == "tsv", columns, visit)
}

func rowTooLong(limit int) error {
	return limits.Exceeded("the size of the row in bytes", "row_bytes", limit)
}
