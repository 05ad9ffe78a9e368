package source

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/cell"
	"github.com/trawl/trawl/internal/source/formats"
	"github.com/trawl/trawl/internal/source/spec"
)

// Records reads the given columns of every row that passes Options.Where, in which
// a Field column hides any other of its name.
func (in Input) Records(ctx context.Context, columns []Column, each func(*Record) error) (Report, error) {
	s := in.newScan()
	err := s.records(ctx, newLayout(columns, &s.columns), func(record *Record) error {
		s.report.Rows++
		return each(record)
	})
	return s.report, err
}

func (s *scan) records(ctx context.Context, l *layout, each func(*Record) error) error {
	filter, err := spec.NewFilter(s.Options.Where, l.columns, s.Limits)
	if err != nil {
		return err
	}
	defer filter.Close()
	s.use(l)
	record := &Record{Values: make([]value.Value, len(l.columns))}
	err = s.run(ctx, func(cells []cell.Cell) error {
		if filter != nil { // only its columns are read first, so a row left out cannot be bad in others
			if err := l.read(&s.parser, cells, filter.Columns(), record); err != nil {
				return s.refuse(err)
			}
			if passes, err := filter.Test(record.Values); err != nil {
				return fmt.Errorf("%s: where: %w", s.at, err)
			} else if !passes {
				s.report.Filtered++
				return nil
			}
		}
		if err := s.checkTotals(); err != nil {
			return err
		}
		if err := l.readChecked(&s.parser, cells, l.every, record); err != nil {
			return s.refuse(err)
		}
		s.totals.add(l, record.Values)
		s.warnOfSpellings(l, cells)
		s.at.Timed = record.Timed
		record.Origin = s.at
		return each(record)
	})
	if err == nil && s.report.Rows+s.report.Filtered > 0 {
		s.warnOfUnseen(l)
	}
	return err
}

// use tells the scan which columns it reads.
func (s *scan) use(l *layout) {
	s.intKeys = len(l.columns) > 0 && l.columns[0].Type == value.Int
	s.warned = make([]bool, len(s.columns.Names))
	for i, column := range l.columns {
		if column.Role == ID && column.Parts != nil {
			s.idCells = append(s.idCells, l.parts[i].positions...)
		} else if column.Role == ID {
			s.idCells = append(s.idCells, l.positions[i])
		}
	}
}

// layout ties columns to the cells of a row.
type layout struct {
	columns   []Column
	positions []int     // of each column's cell
	every     []int     // 0 to len(columns)-1
	numbers   []int     // the columns that hold one, one for each cell
	parts     []*layout // for each id of several columns; its own position is that of the first
	ids       []string  // of such a layout, while they are joined
}

func newLayout(columns []Column, wanted *formats.Columns) *layout {
	l := &layout{columns: columns, parts: make([]*layout, len(columns))}
	for i, column := range columns {
		if column.Parts != nil {
			l.parts[i] = newLayout(column.Parts, wanted)
		}
		l.positions = append(l.positions, wanted.Add(column.Names()[0], !column.Optional))
		l.every = append(l.every, i)
		isNumber := column.Role == Score || column.Role == Field && (column.Type == value.Int || column.Type == value.Float)
		if isNumber && !slices.ContainsFunc(l.numbers, func(j int) bool { return l.positions[j] == l.positions[i] }) {
			l.numbers = append(l.numbers, i)
		}
	}
	return l
}

// setKey puts an id into those cells of the first column that are empty.
func (l *layout) setKey(cells []cell.Cell, id string) {
	positions, parts := l.positions[:1], []string{id}
	if l.parts[0] != nil {
		positions = l.parts[0].positions
		parts = cell.SplitID(id, len(positions))
	}
	for i, position := range positions {
		if cells[position].IsEmpty() {
			cells[position] = cell.Cell{Kind: cell.String, Text: parts[i]}
		}
	}
}

// joinedID reads the id that the columns make together. It is empty if one of them is.
func (l *layout) joinedID(p *cell.Parser, cells []cell.Cell) (string, error) {
	l.ids = l.ids[:0]
	for i, column := range l.columns {
		id, err := p.ID(p.OrNull(&cells[l.positions[i]]), column.Type == value.Int)
		if err != nil {
			return "", l.blame(cells, i, err)
		}
		l.ids = append(l.ids, id)
	}
	if slices.Contains(l.ids, "") {
		return "", nil
	}
	return p.JoinID(l.ids), nil
}

// readChecked is read, and refuses ids that are too long.
func (l *layout) readChecked(p *cell.Parser, cells []cell.Cell, which []int, into *Record) error {
	if err := l.read(p, cells, which, into); err != nil {
		return err
	}
	for _, i := range which {
		if l.columns[i].Role == ID && len(into.Values[i].Str()) > ids.MaxBytes {
			return l.blame(cells, i, fmt.Errorf("is longer than the %d bytes that an id may have", ids.MaxBytes))
		}
	}
	return nil
}

func (l *layout) read(p *cell.Parser, cells []cell.Cell, which []int, into *Record) (err error) {
	for _, i := range which {
		column := &l.columns[i]
		c := p.OrNull(&cells[l.positions[i]])
		v := &into.Values[i]
		switch column.Role {
		case Field:
			*v, err = p.Value(c, column.Type, column.Split)
		case Score:
			*v, into.Timed, err = p.Score(c, column.Type)
		case Vector:
			into.Vector, err = p.Vector(c)
		case ID:
			var id string
			*v = value.Value{}
			if column.Parts == nil {
				id, err = p.ID(c, column.Type == value.Int)
			} else if id, err = l.parts[i].joinedID(p, cells); err != nil {
				return err
			}
			if id != "" {
				*v = value.OfString(id)
			}
		}
		if err != nil {
			return l.blame(cells, i, err)
		}
	}
	return nil
}

func (l *layout) blame(cells []cell.Cell, column int, err error) error {
	text := cells[l.positions[column]].String()
	if slices.ContainsFunc(nullWords, func(word string) bool { return strings.EqualFold(word, text) }) {
		err = fmt.Errorf("%w; if it stands for null, add it to the table's null_values", err)
	}
	return fmt.Errorf("column %q: %s %w", l.columns[column].Name, cell.Quote(text), err)
}

// nullWords are what databases, spreadsheets and people write for null.
var nullWords = []string{
	`\N`, "null", "(null)", "<null>", "nil", "none", "undefined", "na", "<na>", "n/a", "#n/a", "n.a.", "nat", "#nv",
	"-", "--", "–", "—", "?", ".", "unknown", "missing",
}
