package build

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// Some things that a table holds come back with no replay: updates that only its snapshot has, the versions of its
// deleted rows, and the outcome of a conflict that the source won. A build carries those over in the parts themselves.

// carry returns the entry with the rebuilt table as its parts.
func (r *review) carry(ctx context.Context, next store.Table) (store.Table, error) {
	output := index.Output{Dir: r.sources.scratch} // nothing expires, since a later update may renew it
	built, err := r.rebuilt.Fold(ctx, index.FoldOptions{Output: output, RefreshWords: true})
	if err != nil {
		return next, err
	}
	stored := func(p table.Part) bool {
		return slices.ContainsFunc(next.Parts, func(q table.Part) bool { return p.Checksum == q.Checksum })
	}
	if err := r.store.PutParts(ctx, slices.DeleteFunc(slices.Clone(built.Parts), stored)); err != nil {
		return next, err
	}
	for i := range built.Parts {
		built.Parts[i].Path = ""
	}
	next.SourceParts = next.Parts
	next.Parts, next.Schema.Dim = built.Parts, built.Dim
	if r.gapped || len(r.unlogged) > 0 { // no replay tells of the updates that the snapshot had dropped as expired
		next.Parts = table.WithTimes(&next.Schema, next.Parts, table.TimesOf(&r.last.Schema, r.last.Parts))
	}
	end := r.end
	if next.Topic != "" && next.Topic != r.last.Topic {
		end = end.InTopic(next.Position)
	}
	next.Position = furthest(next.Position, end)
	next.Carried = next.Position
	next.Snapshotted = time.Now().UTC()
	return next, nil
}

// replayUnlogged makes updates of what only the last parts hold.
func (r *review) replayUnlogged() error {
	if len(r.unlogged) == 0 {
		return nil
	}
	if err := r.conversion.check(); err != nil {
		return fmt.Errorf("only its snapshot has the updates of %s, and %w; export it into the source and build "+
			"with --as-of", describeRows(r.unlogged), err)
	}
	// They are as old as the build that carried them, unless the log or topic has lost later ones.
	at := r.snapshotTime()
	if !r.gapped {
		at = earlier(at, r.last.Built)
	}
	var batch []update
	for _, d := range deletesFirst(r.unlogged) {
		u := update{Update: r.updateFor(d), fate: old}
		switch {
		case d.to == nil && r.conversion.keepsVersions():
			continue // its tombstone is carried
		case r.terms.AsOf.IsZero():
			r.carries = true
			r.undated = r.undated || at.After(r.terms.Newest)
		case r.tooOldFor(d.key, earlier(at, r.terms.AsOf)):
			u.fate = stale
		default:
			continue
		}
		batch = append(batch, u)
	}
	return r.apply(batch)
}

// deletesFirst orders changes so that a list with a keep has room for its new entries.
func deletesFirst(changes []difference) []difference {
	deletes := slices.DeleteFunc(slices.Clone(changes), func(d difference) bool { return d.to != nil })
	return append(deletes, slices.DeleteFunc(slices.Clone(changes), func(d difference) bool { return d.to == nil })...)
}

// updateFor returns the update, under the next schema, that makes a change which was found under the last.
// It is a patch where it can be, so that the source keeps the row's other fields.
func (r *review) updateFor(d difference) table.Update {
	to := r.rebuilt.schema
	if d.to == nil {
		return deletion(to, d.key, d.value)
	}
	u := table.Update{Row: *d.to, Time: r.updateTime()}
	u.Fields = r.conversion.fields(d.to.Fields)
	if d.from == nil || to.Version != "" || r.rebuilt.rows(d.key)[d.value] == nil {
		return u
	}
	u.Op, u.ScoreGiven = table.Patch, d.from.Score != d.to.Score
	if slices.Equal(d.from.Vector, d.to.Vector) {
		u.Vector = nil
	}
	for i, before := range r.conversion.fields(d.from.Fields) {
		u.Given = append(u.Given, !before.Equal(u.Fields[i]))
	}
	return u
}

// updateTime is when where judges the rows that are carried over. Sums are not events, and have no time.
func (r *review) updateTime() int64 {
	if r.next.Schema.Counting != nil {
		return 0
	}
	return r.drafts.now.UnixMicro()
}

func deletion(schema *table.Schema, key, id string) table.Update {
	return table.Update{
		Op: table.Delete, Row: table.Row{Key: key, Value: id, Fields: make([]value.Value, len(schema.Fields))},
	}
}

// yield gives each row of a conflict what the source and the newer updates make of it.
func (r *review) yield(conflicts []difference) error {
	var batch []table.Update
	for _, d := range deletesFirst(conflicts) {
		if d.to == nil || r.rebuilt.schema.Counting != nil { // or the sums would be added to the row's
			batch = append(batch, deletion(r.rebuilt.schema, d.key, d.value))
		}
		if d.to != nil {
			batch = append(batch, table.Update{Row: *d.to, Time: r.updateTime()})
		}
	}
	r.carries = true
	return r.rebuilt.apply(batch)
}

// noteDelete sees to a delete that is to be replayed over a table with a version. One that gave no version took that
// of the row which it found. Over a source that was written later it would take a newer row's, so its tombstone
// stands in for it.
func (r *review) noteDelete(u *update) {
	r.deleted[u.Key] = true
	at := r.next.Schema.Field(r.next.Schema.Version)
	versioned := at < len(u.Fields) && !u.Fields[at].IsNull()
	if !versioned && !u.earliest.After(r.terms.Newest) {
		u.fate, r.carries = skipped, true
	}
}

// carryTombstones keeps late updates from bringing back the rows that were deleted before the rebuild.
func (r *review) carryTombstones(next store.Table) error {
	if !r.conversion.keepsVersions() {
		return nil
	}
	var deletes []table.Update
	var undone []difference
	for _, t := range r.served.Tombstones() {
		u := deletion(r.rebuilt.schema, t.Key, t.Value)
		at := next.Schema.Field(next.Schema.Version)
		u.Fields[at] = value.OfInt(t.Version)
		if next.Schema.Fields[at].Type == value.Time {
			u.Fields[at] = value.OfTime(t.Version)
		}
		// --as-of vouches that the source holds this delete, so it should have no row that the delete covers.
		if !r.terms.AsOf.IsZero() && !r.deleted[t.Key] {
			if covered := r.coveredBy(t, at); len(covered) > 0 {
				undone = append(undone, covered...)
				continue
			}
		}
		deletes = append(deletes, u)
	}
	if len(undone) > 0 {
		err := r.guard.refuse("table %s would get back %s: the source has no higher version than the delete which "+
			"--as-of drops. Export the source again, or build without --as-of", r.report.Name, describeRows(undone))
		if err != nil {
			return err
		}
	}
	r.carries = r.carries || len(deletes) > 0
	for _, d := range []*draft{r.rebuilt, r.withDropped, r.withStale, r.withoutOld} {
		if d == nil {
			continue
		}
		if err := d.apply(deletes); err != nil {
			return err
		}
	}
	return nil
}

// coveredBy returns the rows of the new source that a tombstone would delete.
func (r *review) coveredBy(t index.Tombstone, versionField int) (covered []difference) {
	for id, row := range r.newSource.rows(t.Key) {
		version := row.Fields[versionField]
		if (t.Value == "" || t.Value == id) && (version.IsNull() || version.Int() <= t.Version) {
			covered = append(covered, difference{key: t.Key, value: id, to: row})
		}
	}
	return covered
}
