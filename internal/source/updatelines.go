package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/cell"
	"github.com/trawl/trawl/internal/table"
)

// UpdateLines reads files of any format as updates, and gives each as a line of JSON
// with no ending, valid until the callback returns. Only the key column is required.
func (in Input) UpdateLines(ctx context.Context, schema *table.Schema, each func(line []byte, at Origin) error) (Report, error) {
	s := in.newScan()
	decoder, encoder := newDecoder(schema, in.Options, &s.columns, &s.parser, in.Limits), NewEncoder(schema, Options{})
	decoder.Ignored = Ignored{}
	s.intKeys = decoder.shape.columns[0].Type == value.Int
	var line []byte
	var upserts, idlePatches int
	err := s.run(ctx, func(cells []cell.Cell) error {
		u, err := decoder.update(cells)
		switch {
		case decoder.unknown != nil: // it may be of the header, so no row is skipped for it
			return fmt.Errorf("%s: %w", s.at, decoder.unknown)
		case errors.Is(err, errLeftOut):
			s.report.Filtered++
			return nil
		case err != nil:
			return s.refuse(err)
		}
		s.report.Rows++
		s.warnOfSpreadsheets(decoder.layout, cells, &decoder.record)
		if u.Op == table.Upsert {
			upserts++
		} else if u.Op == table.Patch && !slices.Contains(u.Given, true) && !u.ScoreGiven && u.Vector == nil {
			idlePatches++
		}
		line = encoder.AppendUpdate(line[:0], &u)
		return each(line, s.at)
	})
	s.report.Ignored = slices.Sorted(maps.Keys(decoder.Ignored))
	if upserts > 0 {
		s.warnOfCleared(decoder.layout)
	}
	if idlePatches > 0 {
		s.report.warn("patch", fmt.Sprintf("%d of the patches give none of the table's columns, so they change nothing", idlePatches))
	}
	return s.report, err
}
