package build

import (
	"context"
	"slices"

	"github.com/trawl/trawl/engine/internal/replay"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/table"
)

// spared returns the rows that a build must keep though they have expired, as index.Output takes them. They are
// those that an update to be replayed may have found alive: a patch that renewed one, or one that lost to its version.
func (j *tableJob) spared(ctx context.Context) (rows []uint64, err error) {
	schema := &j.next.Schema
	if !schema.Expires() || schema.Counting != nil || len(j.last.Parts) == 0 {
		return nil, nil
	}
	field := schema.Field(schema.ExpiryField())
	compactAt := 1 << 16
	entry := j.next
	entry.History = j.last.HistoryBefore(j.next, j.next.Built)
	err = replay.Each(ctx, j.config, j.report.Name, entry, func(_ replay.Stored, updates []table.Update, _ error) error {
		for i := range updates {
			if u := &updates[i]; schema.Version != "" || u.Op == table.Patch && u.Given[field] {
				rows = append(rows, index.RowHash(&u.Row))
			}
		}
		if len(rows) >= compactAt {
			rows = sortedSet(rows)
			compactAt += len(rows)
		}
		return nil
	})
	if err != nil && ctx.Err() == nil {
		err = j.guard.refuse("the updates of table %s cannot be read to see which expired rows they renewed: %v",
			j.report.Name, err)
	}
	return sortedSet(rows), err
}

func sortedSet(hashes []uint64) []uint64 {
	slices.Sort(hashes)
	return slices.Compact(hashes)
}
