package build

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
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
		if err := convertible(from, to); err != nil {
			return fault.Bad("%v; %s", err, conversionAdvice)
		}
	}
	if from.Version != "" && !j.last.Position.Equal(j.last.BuiltAt) {
		return j.guard.refuse("converting table %s forgets the versions of the rows that were deleted before its "+
			"snapshot, so an old update that arrives late could bring one back", j.report.Name)
	}
	return nil
}

func (j *tableJob) fitsLastParts() bool {
	return table.CountParts(j.last.Parts) == j.config.Parts && reflect.DeepEqual(j.last.Schema, j.next.Schema)
}

func convertible(from, to *table.Schema) error {
	if from.Kind != to.Kind {
		return fmt.Errorf("it holds %s rows, which cannot become %s", from.Kind, to.Kind)
	}
	if err := countsConvertible(from, to); err != nil {
		return err
	}
	if from.Dim != to.Dim {
		return fmt.Errorf("it holds vectors of %d dimensions, which cannot become %d", from.Dim, to.Dim)
	}
	for _, f := range to.Fields {
		if i := from.Field(f.Name); i >= 0 {
			if was := from.Fields[i].Type; !fits(was, f.Type) {
				return fmt.Errorf("its field %s holds %s values, which cannot become %s", f.Name, was, f.Type)
			}
		}
	}
	return nil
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
		return old.Each(ctx, converter(&j.last.Schema, &j.next.Schema, j.base.Release, parts))
	})
}

// convertFields matches fields by name. A new field is null.
func convertFields(from, to *table.Schema, old []value.Value) []value.Value {
	fields := make([]value.Value, len(to.Fields))
	for i, f := range to.Fields {
		if was := from.Field(f.Name); was >= 0 {
			fields[i] = widen(old[was], f.Type)
		}
	}
	return fields
}

func converter(from, to *table.Schema, release int, parts *index.Builder) func(*table.Row) error {
	at := table.Origin{File: fmt.Sprintf("release %d", release)}
	return func(old *table.Row) error {
		if to.Metric == table.Cosine && !slices.ContainsFunc(old.Vector, func(x float32) bool { return x != 0 }) {
			return fault.Bad("the vector of %q is zero, which has no cosine; %s", old.Key, conversionAdvice)
		}
		row := *old
		row.Fields = convertFields(from, to, old.Fields)
		at.Line++
		return parts.Add(&row, at)
	}
}
