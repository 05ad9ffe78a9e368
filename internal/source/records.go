package source

import (
	"context"
	"fmt"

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
	s.intKeys = len(l.columns) > 0 && l.columns[0].Type == value.Int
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
		if err := l.readChecked(&s.parser, cells, l.every, record); err != nil {
			return s.refuse(err)
		}
		s.warnOfSpreadsheets(l, cells, record)
		record.Origin = s.at
		return each(record)
	})
	if err == nil && s.report.Rows+s.report.Filtered > 0 {
		s.warnOfUnseen(l)
	}
	return err
}

// layout ties columns to the cells of a row.
type layout struct {
	columns   []Column
	positions []int // of each column's cell
	every     []int // 0 to len(columns)-1
}

func newLayout(columns []Column, wanted *formats.Columns) *layout {
	l := &layout{columns: columns}
	for i, column := range columns {
		l.positions, l.every = append(l.positions, wanted.Add(column.Name, !column.Optional)), append(l.every, i)
	}
	return l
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
		c := &cells[l.positions[i]]
		v := &into.Values[i]
		switch column.Role {
		case Field:
			*v, err = p.Value(c, column.Type, column.Split)
		case Score:
			*v, err = p.Score(c, column.Type)
		case Vector:
			into.Vector, err = p.Vector(c)
		case ID:
			var id string
			*v = value.Value{}
			id, err = p.ID(c, column.Type == value.Int)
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
	return fmt.Errorf("column %q: %s %w", l.columns[column].Name, cell.Quote(cells[l.positions[column]].String()), err)
}
