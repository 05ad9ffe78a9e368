package build

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/table"
)

// A table with no source exists only in its parts and in the log after their position.
// So a build keeps both, and under a new schema rewrites the parts from themselves.

const conversionAdvice = "with no source to rebuild it from, export it and build that file as its source with --as-of"

func (j *tableJob) planSourceless() error {
	j.next.Position = j.last.Position
	j.next.BuiltAt = j.last.BuiltAt
	j.next.SourceRows = j.last.SourceRows
	j.next.Snapshotted = j.last.Snapshotted
	j.next.LogLostAt = j.last.LogLostAt
	from, to := &j.last.Schema, &j.next.Schema
	if to.Kind == table.Dense && to.Dim == 0 {
		to.Dim = from.Dim
	}
	if j.fitsLastParts() {
		return nil
	}
	if rows, _, _ := j.last.Size(); rows > 0 {
		if err := newConversion(j).check(); err != nil {
			return fault.Bad("%v; %s", err, conversionAdvice)
		}
		if added := newCounts(from, to); added != nil {
			j.guard.warn("table %s has no source, so these new counts lack the events before its last snapshot: %s",
				j.report.Name, strings.Join(added, ", "))
		}
	}
	if from.Version != "" && !j.last.Position.Equal(j.last.BuiltAt) {
		return j.guard.refuse("converting table %s forgets the versions of the rows that were deleted before its "+
			"snapshot, so an old update that arrives late could bring one back", j.report.Name)
	}
	return nil
}

func newCounts(from, to *table.Schema) (names []string) {
	if to.Counting == nil {
		return nil
	}
	for _, c := range to.Counting.Counts {
		if !slices.Contains(from.Counting.Counts, c) {
			names = append(names, c.Name)
		}
	}
	return names
}

func (j *tableJob) fitsLastParts() bool {
	// The where of a table with counts is about events, which its parts do not hold.
	where := j.next.Options.Where
	passes := where == "" || where == j.last.Options.Where || j.next.Schema.Counting != nil
	return passes && table.CountParts(j.last.Parts) == j.config.Parts && reflect.DeepEqual(j.last.Schema, j.next.Schema)
}

func (j *tableJob) keepOrConvert(ctx context.Context) error {
	switch {
	case len(j.last.Parts) == 0:
		j.report.Outcome = "created"
		return j.write(ctx, func(*index.Builder) error { return nil })
	case j.fitsLastParts():
		j.report.Outcome = "kept"
		j.next.Parts = j.last.Parts
		j.next.Built = j.last.Built
		return nil
	}
	j.report.Outcome = "converted"
	where, err := source.NewRowTest(&j.next.Schema, j.next.Options.Where, j.config.Limits)
	if err != nil {
		return err
	}
	files, err := j.store.Fetch(ctx, j.last.Parts)
	if err != nil {
		return err
	}
	old, err := index.Open(ctx, index.OpenOptions{
		Schema: &j.last.Schema, Parts: table.CountParts(files), Files: files, Disk: true, Dictionary: new(ids.Dictionary),
	})
	if err != nil {
		return err
	}
	defer old.Release()
	return j.write(ctx, func(parts *index.Builder) error {
		parts.KeepEventIDs(old)
		parts.KeepTimes(old)
		return old.Each(ctx, converter(j, parts, where))
	})
}

func converter(j *tableJob, parts *index.Builder, where func(*table.Row, int64) bool) func(*table.Row) error {
	to, conversion, now := &j.next.Schema, newConversion(j), time.Now().UnixMicro()
	at := table.Origin{File: fmt.Sprintf("release %d", j.base.Release)}
	return func(old *table.Row) error {
		if to.Metric == table.Cosine && !slices.ContainsFunc(old.Vector, func(x float32) bool { return x != 0 }) {
			return fault.Bad("the vector of %q is zero, which has no cosine; %s", old.Key, conversionAdvice)
		}
		row := *old
		row.Fields = conversion.fields(old.Fields)
		at.Line++
		if where != nil && to.Counting == nil && !where(&row, now) {
			j.report.LeftOut++
			return nil
		}
		return parts.Add(&row, at)
	}
}
