package formats

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/trawl/trawl/internal/source/cell"
)

const (
	noQuotesHint = "if the file's quotes are plain text, set the table's quote to none"
	errSwallowed = cell.Ambiguous("a quote opens in this row and closes in a later line, but each of these lines " +
		"could be a row; " + noQuotesHint + `, and if the cell does span lines, to '"'`)
)

func readCSV(f *File, text io.Reader, columns *Columns, visit Visitor) error {
	return readDelimited(f, text, []string{",", ";", "\t", "|"}, columns, visit)
}

func readTSV(f *File, text io.Reader, columns *Columns, visit Visitor) error {
	return readDelimited(f, text, []string{"\t", ",", ";", "|"}, columns, visit)
}

func readDelimited(f *File, text io.Reader, separators []string, columns *Columns, visit Visitor) error {
	lines := newLines(text, f.Limits.RowBytes)
	h, err := findHeader(f, lines, separators, columns)
	if err != nil {
		return ignoreEOF(err)
	}
	positions, err := columns.locate(h.names)
	if err != nil {
		return err
	}
	r := &csvReader{header: h, splitter: f.splitter(h.separator), positions: positions, lines: lines, visit: visit}
	r.row = Row{Cells: make([]cell.Cell, len(positions)), Semicolons: h.separator == ";", IsLast: r.isLast}
	// Writers that separate by commas or semicolons must quote; many others never do.
	r.doubtsQuotes = f.Quote == "" && h.separator != "," && h.separator != ";" && len(h.names) > 1
	for line := h.firstRow; ; {
		if err := r.readRow(line); err != nil {
			return err
		}
		if !r.readAhead {
			r.next, r.nextErr = lines.nextText()
		}
		if r.nextErr != nil {
			return ignoreEOF(r.nextErr)
		}
		line, r.readAhead = r.next, false
	}
}

func (f *File) splitter(separator string) *splitter {
	s := &splitter{separator: separator, quote: '"', backslash: f.Escape == "backslash"}
	if f.Quote == "none" {
		s.quote = 0
	} else if f.Quote != "" {
		s.quote = f.Quote[0]
	}
	return s
}

// csvReader makes rows of the lines below a header.
type csvReader struct {
	header
	splitter     *splitter
	doubtsQuotes bool
	positions    []int
	lines        *lines
	visit        Visitor
	row          Row
	blank        bool // a row with no text has come since

	next      string // the line after the row
	nextErr   error
	readAhead bool // next has been read
}

// isLast reports whether only rows with no text follow the current one.
func (r *csvReader) isLast() bool {
	for !r.readAhead {
		r.next, r.nextErr = r.lines.nextText()
		r.readAhead = r.nextErr != nil || !r.isBlank(r.next)
		r.blank = r.blank || !r.readAhead
	}
	return errors.Is(r.nextErr, io.EOF)
}

func (r *csvReader) isBlank(line string) bool {
	s := splitter{separator: r.separator, quote: r.splitter.quote}
	return s.first(line) == nil && trimAll(s.cells) == 0
}

func (r *csvReader) readRow(line string) error {
	r.row.Line, r.row.Bad = r.lines.number, nil
	err := r.splitter.first(line)
	if errors.Is(err, errAfterQuote) {
		r.row.Bad = fmt.Errorf("%w: %s; %s", err, cell.Quote(line), r.quotesHint(line))
		return r.visit(&r.row)
	}
	if err != nil {
		if err := r.readRest(line); err != nil {
			return &LineError{r.row.Line, err}
		}
	}
	fields := r.splitter.cells
	filled := trimAll(fields)
	switch {
	case filled == 0:
		r.blank = true
		return nil
	case filled == len(r.names) && r.repeatsHeader(fields[:filled]), r.row.Fields == nil && isRule(fields):
		r.blank = false
		return nil
	case len(fields) < len(r.names) || filled > r.width:
		r.row.Bad = fmt.Errorf("the row has %d cells where the header has %d: %s",
			len(fields), r.width, cell.Quote(strings.Join(fields, r.separator)))
		return r.visit(&r.row)
	}
	for i, position := range r.positions {
		if position < 0 {
			continue
		}
		c := &r.row.Cells[i]
		c.Kind, c.Text, c.Escaped = cell.Typed, fields[position], slices.Contains(r.splitter.escaped, position)
		if c.Text == "" {
			c.Kind = cell.Null
		}
	}
	r.row.Fields, r.row.AfterBlank, r.blank = fields[:len(r.names)], r.blank, false
	return r.visit(&r.row)
}

// readRest reads the further lines of a row. Every fault here is final, as going on could swallow good rows.
func (r *csvReader) readRest(first string) error {
	likeRows := r.doubtsQuotes && r.splitter.quoted && r.couldBeRow(first)
	for size := len(first); ; {
		ending := r.lines.ending
		line, err := r.lines.nextText()
		if ignoreEOF(err) != nil {
			return err
		}
		size += len(line) + len(ending)
		if size > r.lines.limit {
			return fmt.Errorf("%w; is a quote left open?", rowTooLong(r.lines.limit))
		}
		if err == nil {
			err = r.splitter.more(ending, line)
		}
		switch {
		case errors.Is(err, errRowGoesOn):
		case err != nil && !r.splitter.quoted:
			return errors.New("the file is cut short after a backslash")
		case err != nil:
			return fmt.Errorf("a quote opens in this row and is not properly closed; %s", r.quotesHint(first))
		case likeRows && r.couldBeRow(line):
			return errSwallowed
		default:
			return nil
		}
	}
}

// couldBeRow reports whether a line has enough cells if its quotes are plain text.
func (r *csvReader) couldBeRow(line string) bool {
	return strings.Count(line, r.separator) >= len(r.names)-1
}

func (r *csvReader) quotesHint(line string) string {
	if !r.splitter.backslash && strings.Contains(line, `\`+string(r.splitter.quote)) {
		return "if a backslash escapes the file's quotes, set the table's escape to backslash"
	}
	return "a quote inside a quoted cell is written twice, and " + noQuotesHint
}

// repeatsHeader finds the header again, as in files that were joined end to end.
func (r *csvReader) repeatsHeader(fields []string) bool {
	return len(fields) > 1 && strings.EqualFold(fields[1], r.names[1]) &&
		slices.EqualFunc(fields, r.names, func(field, name string) bool { return alike(letters(field), letters(name)) })
}

// isRule finds the dashes with which sqlcmd and its like underline a header.
func isRule(fields []string) bool {
	return strings.HasPrefix(fields[0], "--") && strings.Trim(strings.Join(fields, ""), "-") == ""
}

// letters trims all else off a name.
func letters(name string) string {
	return strings.TrimFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// trimAll trims the fields, and counts them up to the last that has text.
func trimAll(fields []string) (filled int) {
	for i, field := range fields {
		fields[i] = strings.TrimSpace(field)
		if fields[i] != "" {
			filled = i + 1
		}
	}
	return filled
}
