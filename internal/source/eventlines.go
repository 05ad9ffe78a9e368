package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/cell"
	"github.com/trawl/trawl/internal/source/spec"
	"github.com/trawl/trawl/internal/table"
)

// Fed is a table with one of the streams that feed it.
type Fed struct {
	Schema *table.Schema
	Where  string
	Feed   *spec.Feed
}

// EventLines is UpdateLines for the events of a stream, which it checks against each of the stream's tables.
// It leaves out those that no table takes.
func (in Input) EventLines(ctx context.Context, tables []Fed, each func(line []byte, at Origin) error) (Report, error) {
	s, ignored := in.newScan(), Ignored{}
	var decoders []*Decoder
	for _, t := range tables {
		from := Provenance{Accepted: UpdateSchema{Schema: *t.Schema, Feed: t.Feed}}
		d, err := newEventDecoder(t.Schema, t.Where, in.Limits, from, &s.columns, &s.parser)
		if err != nil {
			return s.report, err
		}
		d.Ignored = ignored
		decoders = append(decoders, d)
		for _, i := range d.feeder.ids {
			s.idCells = append(s.idCells, d.feeder.sources[i].position)
		}
	}
	lists := listsOfStrings(decoders)
	var line []byte
	err := s.run(ctx, func(cells []cell.Cell) error {
		if err := decoders[len(decoders)-1].unknown; err != nil { // it may be of the header, so no row is skipped for it
			return fmt.Errorf("%s: %w", s.at, err)
		}
		taken := false
		for _, d := range decoders {
			d.Now, d.feeder.parser.Semicolons = time.Now().UnixMicro(), s.parser.Semicolons
			if _, err := d.eventUpdate(cells); err == nil {
				taken = true
			} else if !errors.Is(err, errLeftOut) {
				return s.refuse(err)
			}
		}
		if !taken {
			s.report.Filtered++
			return nil
		}
		if err := s.checkTotals(); err != nil {
			return err
		}
		s.report.Rows++
		line = s.appendEvent(line[:0], cells, lists)
		return each(line, s.at)
	})
	s.report.Ignored = slices.Sorted(maps.Keys(ignored))
	return s.report, err
}

// listsOfStrings finds the event's cells in which commas separate strings, as they do in CSV and not in JSON.
func listsOfStrings(decoders []*Decoder) map[int]bool {
	lists := map[int]bool{}
	for _, d := range decoders {
		for i, column := range d.shape.columns {
			if column.Type == value.Strings && column.Split == "" {
				lists[d.feeder.sources[d.layout.positions[i]].position] = true
			}
		}
		for i, column := range d.feeder.fields.columns {
			if column.Type == value.Strings {
				lists[d.feeder.fields.positions[i]] = true
			}
		}
	}
	return lists
}

func (s *scan) appendEvent(dst []byte, cells []cell.Cell, lists map[int]bool) []byte {
	dst = append(dst, '{')
	for i := range cells {
		if cells[i].Kind == cell.Absent {
			continue
		}
		dst = append(value.OfString(s.columns.Names[i]).AppendJSON(dst), ':')
		c := s.parser.OrNull(&cells[i])
		if lists[i] && c.Kind == cell.Typed {
			list, _ := s.parser.Value(c, value.Strings, "") // a table that takes it has checked it
			dst = list.AppendJSON(dst)
		} else {
			dst = appendCell(dst, c)
		}
		dst = append(dst, ',')
	}
	dst[len(dst)-1] = '}' // a row that a table takes has a key
	return dst
}

// appendCell writes a cell as JSON that reads the same.
func appendCell(dst []byte, c *cell.Cell) []byte {
	switch {
	case c.Kind <= cell.Null || c.Kind == cell.Float && (math.IsNaN(c.Float) || math.IsInf(c.Float, 0)):
		return append(dst, "null"...)
	case c.Escaped:
		return cell.AppendEscaped(dst, c.Text)
	case c.IsText() || c.Kind == cell.Time:
		return value.OfString(c.String()).AppendJSON(dst)
	case c.Kind == cell.Array || c.Kind == cell.Object:
		start := len(dst)
		dst = append(dst, c.Text...)
		for i, b := range dst[start:] {
			if b == '\n' { // in valid JSON it lies between tokens
				dst[start+i] = ' '
			}
		}
		return dst
	case c.Kind != cell.List:
		return append(dst, c.String()...)
	}
	dst = append(dst, '[')
	for i := range c.Items {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendCell(dst, &c.Items[i])
	}
	return append(dst, ']')
}
