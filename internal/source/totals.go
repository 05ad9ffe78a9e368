package source

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/cell"
	"github.com/trawl/trawl/internal/source/formats"
)

const errTotals = cell.Ambiguous("looks like a spreadsheet's row of totals, or a note below its data; " +
	"set the table's totals to skip if it is one, and to keep if it is data")

// totalsFinder tells the rows of totals in one CSV file, and the notes below them. A label such as Total is enough.
// One such as Total sales may also be a name, so its row must add up those above, or be unlike them.
type totalsFinder struct {
	parser  *cell.Parser
	idCells []int
	skips   bool

	rows       int         // of data so far
	spaced     int         // of those, how many followed a blank row
	sums       []columnSum // by the position of a cell
	gaps       []bool      // by the file's column: whether a row has left it empty
	named      bool        // an id has been no code
	afterTotal bool
}

// columnSum adds up a column over the file, and since the last row of totals.
type columnSum struct {
	all, group float64
	terms      int // that are not zero
}

// label returns what names the row as one of totals, or nothing if it is data.
func (t *totalsFinder) label(row *formats.Row) string {
	if t.gaps == nil {
		t.gaps = make([]bool, len(row.Fields))
	}
	newGap, named := false, false
	for i, field := range row.Fields {
		newGap = newGap || field == "" && !t.gaps[i]
	}
	for _, position := range t.idCells {
		c := &row.Cells[position]
		if c.Kind == cell.Typed && isCode(c.Text) {
			continue
		}
		named = true
		labels := []string{c.Text}
		if c.Kind == cell.Null {
			labels = row.Fields
		}
		first := true
		for _, label := range labels {
			if label == "" {
				continue
			}
			if t.isTotal(row, label, first, newGap) {
				for i := range t.sums {
					t.sums[i].group = 0
				}
				t.afterTotal = true
				return label
			}
			first = false
		}
	}
	for i := 0; newGap && i < len(row.Fields); i++ {
		t.gaps[i] = t.gaps[i] || row.Fields[i] == ""
	}
	t.rows++
	if row.AfterBlank {
		t.spaced++
	}
	t.named, t.afterTotal = t.named || named, false
	return ""
}

// isCode reports whether an id is one word of ASCII with a digit, as most are. They are spared the search.
func isCode(id string) (hasDigit bool) {
	for i := range len(id) {
		if c := id[i]; c-'0' <= 9 {
			hasDigit = true
		} else if c == ' ' || c == ':' || c >= utf8.RuneSelf {
			return false
		}
	}
	return hasDigit
}

// isTotal takes leads for whether the label is the id or the row's first text, and newGap for whether the row
// is the first to leave some column empty.
func (t *totalsFinder) isTotal(row *formats.Row, label string, leads, newGap bool) bool {
	whole, partly := saysTotal(label)
	if first, _ := utf8.DecodeRuneInString(label); whole { // in lower case it is as likely a word in a list
		return !unicode.IsLower(first) || t.skips || t.addsUp(row) || row.IsLast()
	}
	if leads && partly && t.addsUp(row) {
		return true
	}
	if !leads || t.rows == 0 || t.named && !newGap || !hasLetters(label) || hasOtherText(row.Fields, label) {
		return false
	}
	doubleSpaced := t.spaced > 0 && 2*t.spaced >= t.rows // as Python's csv module writes on Windows
	apart, foreign := row.AfterBlank && !doubleSpaced || t.afterTotal, newGap && !t.named
	switch {
	case partly:
		return apart || foreign && t.rows > 1 || row.IsLast()
	case isNote(row.Fields):
		return apart || foreign && t.rows > 1 && row.IsLast()
	}
	return t.rows > 2 && !strings.ContainsAny(label, "0123456789") && t.addsUp(row) && row.IsLast()
}

// isNote reports whether a row has several words in its first cell, and nothing else.
func isNote(fields []string) bool {
	return strings.Contains(fields[0], " ") && strings.Join(fields[1:], "") == ""
}

func hasLetters(text string) bool { return strings.ContainsFunc(text, unicode.IsLetter) }

func hasOtherText(fields []string, label string) bool {
	return slices.ContainsFunc(fields, func(field string) bool {
		return field != label && hasLetters(field) && !strings.ContainsAny(field, "0123456789")
	})
}

// addsUp reports whether a number in the row is the sum of its column, but for the rounding of what is shown.
func (t *totalsFinder) addsUp(row *formats.Row) bool {
	for position, sum := range t.sums {
		if sum.terms < 2 || sum.all == 0 { // one term is a value that recurs, as in a column of flags
			continue
		}
		v, err := t.parser.Value(&row.Cells[position], value.Float, "")
		if err != nil || v.IsNull() || v.Float() == 0 {
			continue
		}
		slack := 1e-9 * math.Abs(v.Float())
		if sum.all != math.Trunc(sum.all) {
			slack = min(0.005*float64(t.rows+1), 0.001*math.Abs(v.Float()))
		}
		if math.Abs(v.Float()-sum.all) <= slack || math.Abs(v.Float()-sum.group) <= slack {
			return true
		}
	}
	return false
}

// add takes the numbers of a row that was read.
func (t *totalsFinder) add(l *layout, values []value.Value) {
	if t.rows == 0 {
		return
	}
	if t.sums == nil {
		t.sums = make([]columnSum, slices.Max(l.positions)+1)
	}
	for _, i := range l.numbers {
		if v := values[i]; !v.IsNull() && v.Float() != 0 {
			sum := &t.sums[l.positions[i]]
			sum.all, sum.group = sum.all+v.Float(), sum.group+v.Float()
			sum.terms++
		}
	}
}

// checkTotals refuses the current row if it is one of totals.
func (s *scan) checkTotals() error {
	if s.total == "" {
		return nil
	}
	return fmt.Errorf("%s: %s %w", s.at, cell.Quote(s.total), errTotals)
}
