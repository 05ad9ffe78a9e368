package source

import (
	"errors"
	"fmt"
	"slices"
	"strings"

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

// warnOfSpreadsheets reports, once each, two things in CSV that the rules read one
// way and a spreadsheet may have meant another.
func (s *scan) warnOfSpreadsheets(l *layout, cells []cell.Cell, record *Record) {
	const firstSerial, lastSerial = 18264, 73050 // the years 1950 to 2099, as days since 1900
	for i := range l.columns {
		c, v := &cells[l.positions[i]], record.Values[i]
		switch {
		case c.Kind != cell.Typed:
		case l.columns[i].Role == ID && !s.warnedOfTotal && isTotal(c.Text):
			s.warnedOfTotal = true
			s.warn("total", l.blame(cells, i,
				errors.New("was read as an id; if this is a row of totals, delete it or leave it out with where")))
		case v.Type() == value.Time && !s.warnedOfSerial && s.Options.TimeUnit == "" &&
			v.Float() >= firstSerial && v.Float() <= lastSerial && !strings.Contains(c.Text, ":"):
			s.warnedOfSerial = true
			s.warn("serial",
				l.blame(cells, i, errors.New(
					"was read as seconds since 1970; if it is a spreadsheet's day number, save the column as dates")))
		}
	}
}

func isTotal(id string) bool {
	return (len(id) == 5 && strings.EqualFold(id, "total")) || (len(id) == 11 && strings.EqualFold(id, "grand total"))
}

func (s *scan) warn(subject string, about error) {
	s.report.warn(subject, fmt.Sprintf("%s: %v", s.at, about))
}

func (r *Report) warn(subject, warning string) {
	r.Subjects, r.Warnings = append(r.Subjects, subject), append(r.Warnings, warning)
}
