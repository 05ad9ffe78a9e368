package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/trawl/trawl/internal/source/cell"
	"github.com/trawl/trawl/internal/table"
)

// UpdateLines reads files of any format as updates, and gives each as a line of JSON
// with no ending, valid until the callback returns. Only the key column is required.
func (in Input) UpdateLines(ctx context.Context, schema *table.Schema, each func(line []byte, at Origin) error) (Report, error) {
	s := in.newScan()
	decoder := newDecoder(schema, in.Options, &s.columns, &s.parser, in.Limits)
	encoder := NewEncoder(schema, Options{NullValues: in.Options.NullValues})
	decoder.Ignored = Ignored{}
	s.use(decoder.layout)
	latest := latestEntries{}
	keepsLatest := schema.Duplicates == "last" && !in.Options.LastWins && schema.Version == "" && schema.Counting == nil
	var line []byte
	var upserts, idlePatches int
	err := s.run(ctx, func(cells []cell.Cell) error {
		if err := s.checkTotals(); err != nil && !decoder.failsWhere(cells) {
			return err
		}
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
		s.totals.add(decoder.layout, decoder.record.Values)
		if keepsLatest && !latest.admits(&u, decoder.record.Timed) {
			return nil
		}
		s.report.Rows++
		s.warnOfSpellings(decoder.layout, cells)
		if u.Op == table.Upsert {
			upserts++
		} else if u.Op == table.Patch && !slices.Contains(u.Given, true) && !u.ScoreGiven && u.Vector == nil {
			idlePatches++
		}
		line = encoder.AppendUpdate(line[:0], &u)
		return each(line, s.at)
	})
	s.report.Ignored = slices.Sorted(maps.Keys(decoder.Ignored))
	if upserts > 0 && schema.Counting == nil {
		s.warnOfCleared(decoder.layout)
	}
	if idlePatches > 0 {
		s.report.warn("patch", fmt.Sprintf("%d of the patches give none of the table's columns, so they change nothing", idlePatches))
	}
	return s.report, err
}

// latestEntries holds, by key and value, the latest time that a file has upserted an entry with.
type latestEntries map[string]map[string]float64

// admits is false for an upsert that would take an entry back to before an earlier row of the file.
func (l latestEntries) admits(u *table.Update, timed bool) bool {
	switch {
	case u.Value == "":
		delete(l, u.Key)
	case u.Op != table.Upsert || !timed:
		delete(l[u.Key], u.Value)
	case l[u.Key] == nil:
		l[u.Key] = map[string]float64{u.Value: u.Score}
	default:
		if latest, met := l[u.Key][u.Value]; met && u.Score < latest {
			return false
		}
		l[u.Key][u.Value] = u.Score
	}
	return true
}
