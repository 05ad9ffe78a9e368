package source

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/cell"
)

// unseenColumn starts the subject of a warning that holds only if no file has the column.
const unseenColumn = "column "

// warnOfUnseen reports likely typos, which in JSON no header shows up.
func (s *scan) warnOfUnseen(l *layout) {
	for i, column := range l.columns {
		err := s.columns.Unseen(l.positions[i])
		if err != nil && !column.Optional && slices.Index(l.positions, l.positions[i]) == i {
			s.report.warn(unseenColumn+column.Name, fmt.Sprintf("no row has %q, so it is always null: %v",
				column.Name, err))
		}
	}
}

// warnOfCleared reports the fields that a file of upserts sets to null by lacking them.
func (s *scan) warnOfCleared(l *layout) {
	var lacking []string
	for i, column := range l.columns {
		if column.Role == Field && s.columns.Unseen(l.positions[i]) != nil {
			lacking = append(lacking, column.Name)
		}
	}
	if lacking != nil {
		s.report.warn("cleared", fmt.Sprintf("no row has %q, which an upsert then sets to null; "+
			"to change only the given columns, add a column _op that says patch", lacking))
	}
}

// formattedNumber is a whole number as data frames and spreadsheets dress it: 1001.0, 1,001 or 1 001,00.
var formattedNumber = regexp.MustCompile(`^-?(\d+[.,]0+|[1-9]\d{0,2}([,.' \x{a0}\x{202f}’]\d{3})+([.,]0+)?)$`)

// warnOfSpellings reports, once for each column of CSV, text that is kept as it is and may have meant otherwise.
func (s *scan) warnOfSpellings(l *layout, cells []cell.Cell) {
	for i := range l.columns {
		column, c := &l.columns[i], &cells[l.positions[i]]
		switch {
		case column.Parts != nil:
			s.warnOfSpellings(l.parts[i], cells)
		case c.Kind != cell.Typed || s.warned[l.positions[i]]:
		case column.Role == ID && column.Type == value.Null && hasMarkAfterDigits(c.Text) &&
			formattedNumber.MatchString(c.Text):
			s.warned[l.positions[i]] = true
			s.warn(FormattedID+column.Name, l.blame(cells, i, errors.New("is an id that is kept as it is written, "+
				"so the plain number does not find it; "+DeclareInt)))
		case (c.Text == `\N` || c.Text == "NULL") && !c.Escaped && s.parser.OrNull(c) == c:
			s.warned[l.positions[i]] = true
			s.warn("null "+column.Name, l.blame(cells, i, errors.New("was read as text")))
		}
	}
}

// FormattedID starts the subject of the warning about an id such as 1001.0, which ends in DeclareInt.
const (
	FormattedID = "id "
	DeclareInt  = "declare the column under fields as int to read it as a number, or as string to keep it"
)

// hasMarkAfterDigits spares most ids the pattern.
func hasMarkAfterDigits(text string) bool {
	for i := range len(text) {
		if c := text[i]; c-'0' > 9 && (i > 0 || c != '-') {
			return i > 0 && (c == '.' || c == ',' || c == '\'' || c == ' ' || c >= utf8.RuneSelf)
		}
	}
	return false
}

func (s *scan) warn(subject string, about error) {
	s.report.warn(subject, fmt.Sprintf("%s: %v", s.at, about))
}

func (r *Report) warn(subject, warning string) {
	r.Subjects, r.Warnings = append(r.Subjects, subject), append(r.Warnings, warning)
}
