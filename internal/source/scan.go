package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/source/cell"
	"github.com/trawl/trawl/internal/source/formats"
)

// keptBadRows is how many skipped rows a report describes.
const keptBadRows = 5

// scan is one pass over an input.
type scan struct {
	Input
	columns formats.Columns
	parser  cell.Parser
	intKeys bool
	report  Report
	at      Origin
	hint    string // of the file being read, for every fault in it

	idCells []int // the positions of those that hold ids
	totals  totalsFinder
	total   string // the label of the current row, if it is one of totals
	warned  []bool // by column, of a spelling
}

func (in Input) newScan() *scan { return &scan{Input: in, parser: newParser(in.Options, in.Limits)} }

func newParser(o Options, lim limits.Limits) cell.Parser {
	return cell.Parser{
		Decimal: o.Decimal, DateOrder: o.DateOrder, TimeUnit: o.TimeUnit, TimeFormat: o.TimeFormat,
		NullValues: o.NullValues, Dimensions: lim.Dimensions,
	}
}

// run visits the cells of every row. The visitor hands a row's faults to refuse.
func (s *scan) run(ctx context.Context, visit func([]cell.Cell) error) error {
	for _, file := range s.Files {
		if err := s.readFile(ctx, file, visit); err != nil {
			return err
		}
	}
	return nil
}

func (s *scan) readFile(ctx context.Context, file File, visit func([]cell.Cell) error) error {
	if _, finished := file.(emptyPart); finished {
		return nil
	}
	if file.Size() == 0 && file.Stamp() != "" && s.hasSeveralFiles() {
		return fmt.Errorf("%s: %w", file.Name(), errNoBytes)
	}
	content, err := file.Open(ctx)
	if err != nil {
		return err
	}
	defer content.Close()
	counted := &countedContent{Content: content, ctx: ctx, left: file.Size(), progress: s.Progress}
	err = s.readRows(ctx, file, counted, visit)
	// That comes first, as a row that is cut may also be bad.
	if unfinished := checkFinished(ctx, file, content, counted.midLine); unfinished != nil && ctx.Err() == nil {
		return fmt.Errorf("%s: %w", file.Name(), unfinished)
	}
	return cmp.Or(err, ctx.Err())
}

func (s *scan) hasSeveralFiles() bool { return s.Partial || len(s.Files) > 1 }

func (s *scan) readRows(ctx context.Context, file File, counted *countedContent, visit func([]cell.Cell) error) error {
	const rowsPerCheck = 1024
	s.at = Origin{File: file.Name()}
	var stopped error // by the visitor, whose errors are complete
	rows := 0
	opened := &formats.File{
		Name: file.Name(), Size: file.Size(), Content: counted, Options: s.Options,
		MayBeBlank: s.hasSeveralFiles(), IntKeys: s.intKeys, Limits: s.Limits,
	}
	s.hint = opened.Hint()
	s.totals = totalsFinder{parser: &s.parser, idCells: s.idCells, skips: s.Options.Totals == "skip"}
	err := formats.Read(opened, &s.columns, func(row *formats.Row) error {
		s.at.Line = row.Line
		s.at.IsRow = row.IsRow
		s.parser.Semicolons = row.Semicolons
		s.parser.Reset()
		s.total = ""
		if row.Bad == nil && row.Fields != nil && s.Options.Totals != "keep" {
			s.total = s.totals.label(row)
		}
		if row.Bad != nil {
			stopped = s.refuse(row.Bad)
		} else if s.total != "" && s.totals.skips {
			s.report.Filtered++
		} else {
			stopped = visit(row.Cells)
		}
		rows++
		if stopped == nil && rows%rowsPerCheck == 0 {
			stopped = ctx.Err()
		}
		return stopped
	})
	if err == nil || stopped != nil {
		counted.count(counted.left)
		return stopped
	}
	if located, ok := errors.AsType[*formats.LineError](err); ok {
		return fmt.Errorf("%s: %w", Origin{File: file.Name(), Line: located.Line}, err)
	}
	return fmt.Errorf("%s: %w%s", file.Name(), err, s.hint)
}

// refuse skips the current row as bad if it may, and else returns the error that ends the scan.
func (s *scan) refuse(cause error) error {
	err := fmt.Errorf("%s: %w%s", s.at, cause, s.hint)
	if cell.IsAmbiguous(cause) || fault.From(cause).Code == fault.TooLarge || s.Options.MaxBadRows == 0 {
		return err
	}
	if s.report.Bad == int64(s.Options.MaxBadRows) {
		return fmt.Errorf("%w (one bad row more than max_bad_rows, which is %d)", err, s.Options.MaxBadRows)
	}
	s.report.Bad++
	if len(s.report.FirstBad) < keptBadRows {
		s.report.FirstBad = append(s.report.FirstBad, err.Error())
	}
	return nil
}

// countedContent reports progress, and stops reading when its context ends.
type countedContent struct {
	Content
	ctx      context.Context
	left     int64
	progress func(int64)
	midLine  bool // what Read has given ends with no line break
}

func (c *countedContent) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := c.Content.Read(p)
	if n > 0 {
		c.midLine = p[n-1] != '\n' && p[n-1] != '\r'
	}
	c.count(int64(n))
	return n, err
}

func (c *countedContent) ReadAt(p []byte, offset int64) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := c.Content.ReadAt(p, offset)
	c.count(int64(n))
	return n, err
}

func (c *countedContent) count(n int64) {
	n = min(n, c.left)
	if n > 0 && c.progress != nil {
		c.progress(n)
	}
	c.left -= n
}
