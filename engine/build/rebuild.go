package build

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/table"
)

// The values of on_conflict, but for the default.
const (
	updatesWin = "updates"
	sourceWins = "source"
)

// Terms is what decides between a table's source and its updates.
type Terms struct {
	AsOf       time.Time // unless zero, the source holds every earlier update
	OnConflict string

	// Oldest and Newest are the times by which the source's first and last files were written.
	Oldest, Newest time.Time
}

// dateSource finds when the source's files were written.
func (j *tableJob) dateSource() {
	latest := time.Now().UTC()
	if j.next.Recipe == j.last.Recipe && j.last.Built.Before(latest) && !j.readsStream() {
		latest = j.last.Built // which saw these very files
	}
	j.terms.Oldest = latest
	for _, f := range j.files {
		written := cmp.Or(f.WrittenBy(), latest)
		j.terms.Oldest = earlier(j.terms.Oldest, written)
		j.terms.Newest = later(j.terms.Newest, earlier(written, latest))
	}
}

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

func (j *tableJob) readsStream() bool {
	return slices.ContainsFunc(j.recipe().Files, fileState.isStream)
}

// reuse takes over the parts of the last build, if reading the source would make them again and they are intact.
func (j *tableJob) reuse(ctx context.Context) bool {
	parts := j.last.PartsFromSource()
	// A file that was written just before that build may have been written again under the same stamp.
	settled := j.terms.Newest.Before(j.last.Built) && !j.readsStream()
	if j.Force || j.next.Recipe != j.last.Recipe || !settled || parts == nil || !j.intact(ctx, parts) {
		return false
	}
	j.next.Parts = parts
	j.next.Built = j.last.Built
	j.next.SourceRows = j.last.SourceRows
	j.next.Schema.Dim = j.last.Schema.Dim
	j.report.Outcome = "unchanged"
	return true
}

func (b *builder) intact(ctx context.Context, parts []table.Part) bool {
	return !slices.ContainsFunc(parts, func(p table.Part) bool {
		return b.store.Verify(ctx, store.ObjectOf(p), &meter{ctx: ctx, report: func(int64) {}}) != nil
	})
}

// settle returns the table's entry in the next release. It puts the parts that were made of the source together with
// the updates that the table has had, or refuses.
func (j *tableJob) settle(ctx context.Context) (store.Table, error) {
	if !j.next.Sourced || len(j.last.Parts) == 0 {
		if j.next.Sourced && !j.exported {
			return j.next, j.guardFirstSource(ctx)
		}
		return j.next, j.guardExport(j.next.Topic != "" && j.terms.AsOf.IsZero())
	}
	source := j.lastSourceParts(ctx, j.report.Name, j.last)
	if j.terms.AsOf.IsZero() && sameSource(&j.last, &j.next, source) &&
		(sameParts(source, j.last.Parts) || j.intact(ctx, j.last.Parts)) {
		j.report.Outcome = "unchanged"
		next := j.next
		next.Parts = table.WithTimes(&next.Schema, j.last.Parts, table.TimesOf(&next.Schema, next.Parts)) // of expired rows
		next.Schema.Dim = j.last.Schema.Dim
		next.Position = j.last.Position
		if next.Topic != "" && next.Topic != j.last.Topic {
			next.Position.ReadAt = next.BuiltAt.ReadAt
		}
		next.Lineage = j.last.Lineage
		next.Recipe = j.next.Recipe
		if !sameParts(source, next.Parts) || !next.Position.Equal(next.BuiltAt) {
			next.SourceParts = source
		}
		return next, nil
	}
	j.report.Outcome = "built"
	return j.review(ctx, source)
}

func sameSource(last, next *store.Table, source []table.Part) bool {
	schema := next.Schema
	schema.Dim = cmp.Or(schema.Dim, last.Schema.Dim)
	return sameParts(source, next.Parts) && reflect.DeepEqual(schema, last.Schema) &&
		reflect.DeepEqual(next.Options, last.Options)
}

func sameParts(a, b []table.Part) bool {
	return slices.EqualFunc(a, b, func(p, q table.Part) bool { return p.Checksum == q.Checksum })
}

// lastSourceParts returns what the last build made of the source alone, or nil if that is not known. A snapshot of
// format 1 does not say, but the release of that build may still be there.
func (b *builder) lastSourceParts(ctx context.Context, name string, t store.Table) []table.Part {
	for n := b.base.Release - 1; n > 0 && t.Sourced && t.PartsFromSource() == nil; n-- {
		m, err := b.store.Read(ctx, n)
		if err != nil {
			break
		}
		if old := m.Tables[name]; old.Built.Equal(t.Built) {
			t = old
		}
	}
	return t.PartsFromSource()
}
