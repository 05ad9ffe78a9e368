package build

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/table"
)

// draft is a table as a node would hold it after some updates. The guards compare drafts.
type draft struct {
	*index.Snapshot
	schema *table.Schema
	now    time.Time // rows that have expired by then count as absent
}

// drafts opens drafts, and releases them all when it is closed.
type drafts struct {
	*builder
	now  time.Time
	held []*draft
}

func (ds *drafts) open(ctx context.Context, t store.Table, parts []table.Part) (*draft, error) {
	schema := t.Schema
	where, err := source.NewRowTest(&schema, t.Options.Where, ds.config.Limits)
	if err != nil {
		return nil, err
	}
	if test := where; test != nil && schema.Counting != nil {
		// Sums that are carried over have no time, and their events have passed already.
		where = func(row *table.Row, at int64) bool { return at == 0 || test(row, at) }
	}
	files, err := ds.store.Fetch(ctx, parts)
	if err != nil {
		return nil, err
	}
	snapshot, err := index.Open(ctx, index.OpenOptions{
		Schema: &schema, Parts: table.CountParts(files), Files: files, Disk: true, Dictionary: new(ids.Dictionary),
		Where: where,
	})
	if err != nil {
		return nil, err
	}
	d := &draft{snapshot, &schema, ds.now}
	ds.held = append(ds.held, d)
	return d, nil
}

// fork returns a draft that goes its own way from here.
func (ds *drafts) fork(d *draft) *draft {
	d.Retain()
	forked := *d
	ds.held = append(ds.held, &forked)
	return &forked
}

func (ds *drafts) release() {
	for _, d := range ds.held {
		d.Release()
	}
}

// apply passes over the updates that a node would make dead letters of.
func (d *draft) apply(batch []table.Update) error {
	for len(batch) > 0 {
		end, refusal := d.Check(batch)
		if refusal == nil {
			end = len(batch)
		}
		next, err := d.Apply(batch[:end])
		if err != nil {
			return err
		}
		d.Release()
		d.Snapshot = next
		batch = batch[min(end+1, len(batch)):]
	}
	return nil
}

// replay applies the updates that pass a test.
func (d *draft) replay(batch []update, passes func(*update) bool) error {
	chosen := make([]table.Update, 0, len(batch))
	for i := range batch {
		if passes(&batch[i]) {
			chosen = append(chosen, batch[i].Update)
		}
	}
	return d.apply(chosen)
}

func (d *draft) replayAll(batch []update) error {
	return d.replay(batch, func(*update) bool { return true })
}

// rows returns a key's entries by value, or its row under "".
func (d *draft) rows(key string) map[string]*table.Row {
	found := d.Lookup(key)
	byValue := make(map[string]*table.Row, len(found))
	for i := range found {
		if !d.expired(&found[i]) {
			byValue[found[i].Value] = &found[i]
		}
	}
	return byValue
}

func (d *draft) expired(row *table.Row) bool {
	if d.schema.Partition != nil {
		return d.ExpiredAt(d.now)(row)
	}
	ttl := d.schema.TTL
	if ttl == nil {
		return false
	}
	at := row.Fields[d.schema.Field(ttl.Field)]
	return !at.IsNull() && at.Int() < d.now.Add(-ttl.After).UnixMicro()
}

// difference is a row, or an entry of a list, that two drafts disagree on. It is nil in one that lacks it.
type difference struct {
	key, value string
	from, to   *table.Row
}

// differences compares what two drafts of one schema hold for a key.
func differences(from, to *draft, key string) []difference { return compare(from, to, key, sameRow) }

func compare(from, to *draft, key string, same func(a, b *table.Row) bool) (found []difference) {
	before, after := from.rows(key), to.rows(key)
	for id, row := range before {
		if after[id] == nil || !same(row, after[id]) {
			found = append(found, difference{key, id, row, after[id]})
		}
	}
	for id, row := range after {
		if before[id] == nil {
			found = append(found, difference{key, id, nil, row})
		}
	}
	slices.SortFunc(found, func(a, b difference) int { return ids.Compare(a.value, b.value) })
	return found
}

// diverged compares two drafts of the same parts.
func diverged(from, to *draft) (found []difference) {
	keys := slices.AppendSeq(slices.Collect(from.UpdatedKeys()), to.UpdatedKeys())
	slices.SortFunc(keys, ids.Compare)
	for _, key := range slices.Compact(keys) {
		found = append(found, differences(from, to, key)...)
	}
	return found
}

// allKeys yields once each key that has rows in either draft.
func allKeys(a, b *draft) iter.Seq[string] {
	return func(yield func(string) bool) {
		for key := range a.Keys() {
			if len(a.Lookup(key)) > 0 && !yield(key) {
				return
			}
		}
		for key := range b.Keys() {
			if len(a.Lookup(key)) == 0 && !yield(key) {
				return
			}
		}
	}
}

// sameRow compares two rows of one schema.
func sameRow(a, b *table.Row) bool {
	return a.Score == b.Score && slices.Equal(a.Vector, b.Vector) && slices.EqualFunc(a.Fields, b.Fields, value.Value.Equal)
}
