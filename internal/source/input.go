// Package source reads what tables are made from: files in every format, as people
// save them, and updates. Both follow one set of rules for values.
//
// Package formats splits a file into rows of cells, and has the one table of formats. Package
// cell turns a cell into a typed value. Package spec holds the settings that steer both.
package source

import (
	"fmt"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/spec"
)

// Input is some files and how to read them. Its methods read on the caller's
// goroutine, file after file, and stop at the first error that a callback returns.
type Input struct {
	Files    []File
	Partial  bool // the source has other files too, which are read apart: see Merge
	Options  Options
	Limits   limits.Limits
	Progress func(bytes int64) // unless nil, told of each further stretch read; they add up to Size
}

// Size adds up the sizes of the files.
func (in Input) Size() (bytes int64) {
	for _, f := range in.Files {
		bytes += f.Size()
	}
	return bytes
}

// Callers that read files need not import package spec.
type (
	// Options are the settings of a table that say how its source is read.
	Options = spec.Options
	// Column is a column to read.
	Column = spec.Column
)

// What a column is read as.
const (
	Field  = spec.Field
	ID     = spec.ID
	Score  = spec.Score
	Vector = spec.Vector
)

// Origin is where a record starts.
type Origin struct {
	File  string
	Line  int64 // from 1
	IsRow bool  // Line counts rows, in a format that has no lines
	Timed bool  // its score is written as a time, so of repeated entries the latest wins
}

func (o Origin) String() string {
	if o.IsRow {
		return fmt.Sprintf("%s, row %d", o.File, o.Line)
	}
	return fmt.Sprintf("%s, line %d", o.File, o.Line)
}

// Record is one row of a file. It and all that it points to are valid until the
// callback returns: clone what you keep.
type Record struct {
	Origin
	Values []value.Value // one for each wanted column
	Vector []float32
}

// Report is what a reading met.
type Report struct {
	Rows     int64    // passed on
	Filtered int64    // left out by where, or as totals
	Bad      int64    // skipped under max_bad_rows
	FirstBad []string // the messages of the first few of those
	Warnings []string // likely mistakes, such as a column that no row of a JSON source has
	Subjects []string // what each warning is about
	Dim      int      // the length of a dense table's vectors, if known
	Ignored  []string // in a file of updates, the columns that the table does not have
	Exported bool     // some rows hold the counts of an export, and are no events
}
