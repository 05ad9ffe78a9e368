package formats

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/trawl/trawl/internal/source/cell"
)

var errAfterQuote = errors.New(`a quoted cell has text after its closing quote; a quote inside one is written ""`)

func readCSV(f *File, text io.Reader, columns *Columns, visit Visitor) error {
	return readDelimited(f, text, false, columns, visit)
}

func readTSV(f *File, text io.Reader, columns *Columns, visit Visitor) error {
	return readDelimited(f, text, true, columns, visit)
}

func readDelimited(f *File, text io.Reader, tabs bool, columns *Columns, visit Visitor) error {
	lines := newLines(text, f.Limits.RowBytes)
	h, err := findHeader(f, lines, tabs, columns)
	if err != nil {
		return ignoreEOF(err)
	}
	positions, err := columns.locate(h.names)
	if err != nil {
		return err
	}
	r := &csvReader{header: h, positions: positions, lines: lines, visit: visit}
	r.row = Row{Cells: make([]cell.Cell, len(positions)), Semicolons: h.separator == ';'}
	r.quoted = newQuoteReader(r, h.separator)
	for line := h.firstRow; ; {
		if err := r.readRow(line); err != nil {
			return err
		}
		line, err = lines.next()
		if err != nil {
			return ignoreEOF(err)
		}
	}
}

// csvReader splits lines that have no quotes in place. It feeds the others to
// encoding/csv a line at a time, which lets it bound a row and keep its line endings.
type csvReader struct {
	header
	positions []int
	lines     *lines
	visit     Visitor
	row       Row
	fields    []string

	quoted  *csv.Reader
	text    []byte   // the lines of the row so far
	fed     int      // how much of text quoted has read
	endings []string // of those lines, but for the last
}

func newQuoteReader(r io.Reader, separator byte) *csv.Reader {
	quoted := csv.NewReader(r)
	quoted.Comma = rune(separator)
	quoted.FieldsPerRecord = -1
	quoted.ReuseRecord = true
	quoted.TrimLeadingSpace = separator != '\t' // it would eat empty cells
	return quoted
}

func (r *csvReader) readRow(line []byte) error {
	r.row.Line, r.row.Bad = r.lines.number, nil
	fields, plain := r.splitPlain(cell.Borrow(line), '"')
	if !plain {
		var err error
		fields, err = r.splitQuoted(line)
		if errors.Is(err, errAfterQuote) {
			r.row.Bad = err
			return r.visit(&r.row)
		} else if err != nil {
			return err
		}
	}
	filled := trimAll(fields)
	switch {
	case filled == 0, filled == len(r.names) && filled > 1 && r.repeatsHeader(fields[:filled]):
		return nil
	case len(fields) < len(r.names) || filled > r.width:
		r.row.Bad = fmt.Errorf("the row has %d cells where the header has %d: %s",
			len(fields), r.width, cell.Quote(strings.Join(fields, string(r.separator))))
		return r.visit(&r.row)
	}
	for i, position := range r.positions {
		if position < 0 {
			continue
		}
		c := &r.row.Cells[i]
		c.Kind, c.Text = cell.Typed, fields[position]
		if c.Text == "" {
			c.Kind = cell.Null
		}
	}
	return r.visit(&r.row)
}

// repeatsHeader finds the header again, as in files that were joined end to end.
func (r *csvReader) repeatsHeader(fields []string) bool {
	return strings.EqualFold(fields[1], r.names[1]) && slices.EqualFunc(fields, r.names, func(field, name string) bool {
		return alike(strings.TrimPrefix(field, "\ufeff"), name)
	})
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

// splitPlain gives up when it meets the byte stop.
func (r *csvReader) splitPlain(line string, stop byte) ([]string, bool) {
	fields, start := r.fields[:0], 0
	for i := range len(line) {
		switch line[i] {
		case r.separator:
			fields, start = append(fields, line[start:i]), i+1
		case stop:
			return nil, false
		}
	}
	r.fields = append(fields, line[start:])
	return r.fields, true
}

func (r *csvReader) splitQuoted(line []byte) ([]string, error) {
	r.text = append(append(r.text[:0], line...), '\n')
	r.fed = 0
	r.endings = r.endings[:0]
	fields, err := r.quoted.Read()
	if err == nil {
		r.restoreEndings(fields)
		return fields, nil
	}
	if _, misquoted := errors.AsType[*csv.ParseError](err); !misquoted {
		return nil, err
	}
	if len(r.endings) > 0 { // going on could swallow good rows
		return nil, &LineError{r.row.Line, errors.New("a quote opens in this row and is not properly closed")}
	}
	text := cell.Borrow(r.text[:len(r.text)-1])
	if r.separator == '\t' { // many writers of TSV do not quote at all
		fields, _ = r.splitPlain(text, '\n')
	} else {
		fields = splitLine(text, r.separator)
		if fields == nil {
			return nil, fmt.Errorf("%w: %s", errAfterQuote, cell.Quote(text))
		}
	}
	return fields, nil
}

// Read feeds encoding/csv, which asks for a further line only inside quotes.
func (r *csvReader) Read(p []byte) (int, error) {
	if r.fed == len(r.text) {
		r.endings = append(r.endings, r.lines.ending)
		line, err := r.lines.next()
		if err != nil {
			return 0, err
		}
		if len(r.text)+len(line) > r.lines.limit {
			return 0, &LineError{r.row.Line, fmt.Errorf("%w; is a quote left open?", rowTooLong(r.lines.limit))}
		}
		r.text = append(append(r.text, line...), '\n')
	}
	n := copy(p, r.text[r.fed:])
	r.fed += n
	return n, nil
}

// restoreEndings puts the file's own line endings back inside quoted cells.
func (r *csvReader) restoreEndings(fields []string) {
	endings := r.endings
	for i := 0; i < len(fields) && len(endings) > 0; i++ {
		var restored strings.Builder
		for line := range strings.Lines(fields[i]) {
			line, ended := strings.CutSuffix(line, "\n")
			restored.WriteString(line)
			if ended {
				restored.WriteString(endings[0])
				endings = endings[1:]
			}
		}
		fields[i] = restored.String()
	}
}

// splitLine reads one whole row, in which an unquoted cell may hold a quote, as
// 12" nail does. It returns nil if a quoted cell is not properly closed.
func splitLine(text string, separator byte) []string {
	fields, err := newQuoteReader(strings.NewReader(text), separator).Read()
	if errors.Is(err, csv.ErrBareQuote) {
		lazy := newQuoteReader(strings.NewReader(text+"\n"), separator)
		lazy.LazyQuotes = true
		fields, err = lazy.Read()
		if err == nil && strings.HasSuffix(fields[len(fields)-1], "\n") {
			return nil
		}
	}
	if err != nil {
		return nil
	}
	return fields
}
