package build

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/place"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/store"
	"github.com/trawl/trawl/internal/stream"
	"github.com/trawl/trawl/internal/table"
)

// TableReport is what a build made of one table.
type TableReport struct {
	Name    string     `json:"name"`
	Kind    table.Kind `json:"kind"`
	Outcome string     `json:"outcome"` // built or, with no source, created, kept or converted
	Rows    int64      `json:"rows"`
	Entries int64      `json:"entries"` // of all lists; in the other kinds, Rows
	Bytes   int64      `json:"bytes"`

	Duplicates int64    `json:"duplicates"`
	LeftOut    int64    `json:"left_out"` // by where
	Expired    int64    `json:"expired"`
	BadRows    int64    `json:"bad_rows"`
	FirstBad   []string `json:"first_bad_rows,omitempty"`

	ReplaysFrom string  `json:"replays_from"`
	Seconds     float64 `json:"seconds"`
}

// tableJob makes one table of the next release.
type tableJob struct {
	*builder
	files  []source.File
	last   store.Table // in the base release; it has no parts if the table is new
	next   store.Table
	report TableReport
}

// planTable settles all but the parts, so that a build fails early if it must.
func (b *builder) planTable(ctx context.Context, name string, t *config.Table) (job *tableJob, err error) {
	job = &tableJob{
		builder: b,
		last:    b.base.Tables[name],
		next:    store.Table{Schema: t.Schema, Options: t.Options, Mode: t.Mode, Shard: t.Shard, Topic: t.Topic(), Sourced: len(t.Source) > 0},
		report:  TableReport{Name: name, Kind: t.Kind},
	}
	if !job.next.Sourced {
		return job, job.planCarry()
	}
	if job.files, err = b.listSource(ctx, t.Source); err != nil {
		return nil, err
	}
	job.next.Place, err = job.replayPlace(ctx)
	job.next.BuiltAt = job.next.Place
	return job, err
}

func (b *builder) listSource(ctx context.Context, locations []string) ([]source.File, error) {
	var files []source.File
	for _, location := range locations {
		found, err := b.listLocation(ctx, location)
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(files, func(f source.File) bool {
		repeated := seen[f.Name()]
		seen[f.Name()] = true
		return repeated
	}), nil
}

func (b *builder) listLocation(ctx context.Context, location string) ([]source.File, error) {
	if !store.IsS3(location) {
		return source.List(b.config.Dir, location)
	}
	remote, err := store.OpenSource(ctx, location, b.scratch)
	if err != nil {
		return nil, err
	}
	b.buckets = append(b.buckets, remote)
	return remote.Files, nil
}

// replayPlace returns where updates are replayed from over a build from the source.
func (j *tableJob) replayPlace(ctx context.Context) (place.Place, error) {
	if j.AsOf.IsZero() {
		if !j.last.Sourced && !j.last.Place.Equal(j.last.BuiltAt) {
			return j.last.BuiltAt, j.guard.object("table %s had no source, and its snapshot holds updates that gc may have trimmed from the log: "+
				"export it into the source and build with --as-of", j.report.Name)
		}
		return j.last.BuiltAt, nil
	}
	if j.AsOf.Before(j.last.BuiltAt.AsOf) {
		j.guard.warn("table %s goes back from --as-of %s, and the log may no longer hold the updates before then",
			j.report.Name, j.last.BuiltAt.AsOf.Format(time.RFC3339))
	}
	if j.next.Topic != "" {
		return stream.PlaceAt(ctx, j.config.Kafka, j.next.Topic, j.AsOf.UTC())
	}
	return place.Place{AsOf: j.AsOf.UTC()}, nil
}

func (j *tableJob) run(ctx context.Context) error {
	start, produce := time.Now(), j.carry
	if j.next.Sourced {
		produce = j.buildFromSource
	}
	if err := produce(ctx); err != nil {
		return err
	}
	j.report.Rows, j.report.Entries, j.report.Bytes = j.next.Size()
	j.report.ReplaysFrom = describePlace(j.next.Place)
	j.report.Seconds = time.Since(start).Round(time.Millisecond).Seconds()
	return nil
}

func describePlace(p place.Place) string {
	switch {
	case p.Equal(place.Place{}):
		return "the start of the log"
	case p.AsOf.IsZero() || p.Stamp != 0:
		return "its last snapshot"
	}
	return p.AsOf.Format(time.RFC3339)
}

func (j *tableJob) buildFromSource(ctx context.Context) error {
	in := source.Input{Files: j.files, Options: j.next.Options, Limits: j.config.Limits}
	done, total, stage := int64(0), in.Size(), j.report.Name+": read"
	in.Progress = func(bytes int64) {
		done += bytes
		j.Progress(stage, done, total)
	}
	err := j.write(ctx, func(parts table.Builder) error {
		read, err := in.Rows(ctx, &j.next.Schema, func(row *table.Row, at source.Origin) error {
			return parts.Add(row, table.Origin{File: at.File, Line: at.Line})
		})
		j.report.LeftOut, j.report.BadRows, j.report.FirstBad = read.Filtered, read.Bad, read.FirstBad
		for _, warning := range read.Warnings {
			j.guard.warn("table %s: %s", j.report.Name, warning)
		}
		return err
	})
	j.report.Outcome = "built"
	_, j.next.SourceRows, _ = j.next.Size()
	return err
}

// write makes the table's parts from the rows that fill adds, and stores them.
func (j *tableJob) write(ctx context.Context, fill func(table.Builder) error) error {
	dir, err := os.MkdirTemp(j.scratch, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	j.next.Built = time.Now().UTC()
	parts, err := index.NewBuilder(table.BuildOptions{
		Schema: new(j.next.Schema),
		Parts:  j.config.Parts,
		Output: table.Output{Dir: dir, Now: j.next.Built, Progress: func(stage string, done, total int64) {
			j.Progress(j.report.Name+": "+stage, done, total)
		}},
	})
	if err != nil {
		return err
	}
	defer parts.Close()
	if err := fill(parts); err != nil {
		return err
	}
	built, err := parts.Finish(ctx)
	if err != nil {
		return err
	}
	j.next.Parts, j.next.Schema.Dim = built.Parts, max(j.next.Schema.Dim, built.Dim)
	j.report.Duplicates, j.report.Expired = built.Duplicates, built.Expired
	return j.store.PutParts(ctx, built.Parts)
}
