// Package formats reads the rows of a file as cells, whatever its format.
package formats

import (
	"fmt"
	"io"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/source/cell"
	"github.com/trawl/trawl/internal/source/spec"
)

// File is an open file and how to read it.
type File struct {
	Name    string
	Size    int64
	Content interface {
		io.Reader
		io.ReaderAt
	}
	spec.Options
	MayBeBlank bool // whether CSV may hold nothing, not even a header
	IntKeys    bool // the first column is declared int, for formats that record no types
	Limits     limits.Limits
}

// Row is what a reader found in one place. It is valid during one call of a Visitor.
type Row struct {
	Cells      []cell.Cell // one for each of Columns.Names
	Line       int64
	IsRow      bool  // Line counts rows, as the format has no lines
	Semicolons bool  // they separate the file's cells
	Bad        error // why there are no cells; reading can go on

	// Only CSV has these.
	Fields     []string    // the text under each of the header's names, wanted or not
	AfterBlank bool        // a row with no text came just before
	IsLast     func() bool // reads ahead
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

// Read visits the rows of a file.
func Read(f *File, columns *Columns, visit Visitor) error {
	format := f.format()
	if format == nil {
		return fmt.Errorf("its extension is none of %s; save it as one of those, "+
			"or name its format, in the table or with --format", spec.Enumerate(mainExtensions(), "and"))
	}
	return format.read(f, columns, columns.enterFolder(f.Name, visit))
}

// Hint is what its format adds to the message of any fault in the file. Most add nothing.
func (f *File) Hint() string {
	if format := f.format(); format != nil && format.hint != nil {
		return format.hint(f)
	}
	return ""
}

func rowTooLong(limit int) error {
	return limits.Exceeded("the size of the row in bytes", "row_bytes", limit)
}
