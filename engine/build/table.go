package build

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/source/spec"
	"github.com/trawl/trawl/internal/table"
)

// TableReport is what a build made of one table.
type TableReport struct {
	Name    string     `json:"name"`
	Kind    table.Kind `json:"kind"`
	Outcome string     `json:"outcome"` // built or unchanged; with no source, created, kept or converted
	Rows    int64      `json:"rows"`
	Entries int64      `json:"entries"` // of all lists; in the other kinds, Rows
	Bytes   int64      `json:"bytes"`

	Duplicates int64    `json:"duplicates"`
	LeftOut    int64    `json:"left_out"` // by where
	Expired    int64    `json:"expired"`
	BadRows    int64    `json:"bad_rows"`
	FirstBad   []string `json:"first_bad_rows,omitempty"`

	Conflicts int64 `json:"conflicts,omitempty"` // rows that both the source and older updates changed
	Undone    int64 `json:"undone,omitempty"`    // rows whose updates --as-of dropped, though the source differs

	ResumedParts int `json:"resumed_parts,omitempty"` // taken over from a build that did not publish

	ReusedPartitions int64 `json:"reused_partitions,omitempty"` // files of the last release, whose rows are the same

	ReplaysFrom string  `json:"replays_from"`
	Seconds     float64 `json:"seconds"`
}

// tableJob makes one table of the next release.
type tableJob struct {
	*builder
	files  []source.File
	parts  int
	terms  Terms
	last   store.Table // in the base release; it has no parts if the table is new
	next   store.Table // with a source, its parts are made of that alone, until it is settled
	report TableReport

	exported bool // its source holds the counts of an export
}

// planTable settles all but the parts, so that a build fails early if it must.
func (b *builder) planTable(ctx context.Context, name string, t *config.Table) (job *tableJob, err error) {
	job = &tableJob{
		builder: b,
		parts:   b.config.Parts,
		last:    b.base.Tables[name],
		next: store.Table{
			Schema: t.Schema, Options: t.Options, Mode: t.Mode, Shard: t.Shard, Topic: t.Topic(),
			Envelope: t.Envelope(), Changes: t.Changes(), Feeds: t.Feeds, Sourced: len(t.Source) > 0,
			History: b.base.Tables[name].History,
		},
		report: TableReport{Name: name, Kind: t.Kind},
	}
	if job.next.Envelope != "" && job.next.Changes.Truncates == "" {
		b.guard.warn("table %s: %s", name, spec.UnseenTruncates)
	}
	if job.last.Topic == job.next.Topic {
		job.next.LenientUntil = job.last.LenientUntil
	}
	if len(job.last.Parts) == 0 {
		job.last.BuiltAt, err = newPositioner(job).startPosition(ctx)
		if err != nil {
			return nil, err
		}
		job.last.Position = job.last.BuiltAt
	}
	if !job.next.Sourced {
		if err := job.rewind(ctx); err != nil {
			return nil, err
		}
		return job, job.planSourceless()
	}
	return job, job.planSourced(ctx, t)
}

func (j *tableJob) planSourced(ctx context.Context, t *config.Table) (err error) {
	j.files, err = j.sources.list(ctx, j.config.Dir, t.Source)
	if err == nil {
		j.files, err = source.Latest(j.files, t.Options)
	}
	if err != nil {
		return err
	}
	if j.needsNoParts() {
		j.parts = 1
	}
	j.next.Recipe, err = j.recipe().digest()
	if err != nil {
		return err
	}
	j.terms = Terms{AsOf: cmp.Or(j.TableAsOf[j.report.Name], j.AsOf).UTC(), OnConflict: t.OnConflict}
	if j.KeepUpdates {
		j.terms.OnConflict = updatesWin
	}
	j.dateSource()
	j.next.BuiltAt, err = newPositioner(j).builtAt(ctx)
	if err != nil {
		return err
	}
	j.next.Position = j.next.BuiltAt
	if err := newPositioner(j).guardLog(); err != nil {
		return err
	}
	return newPositioner(j).guardMarks(ctx)
}

// mostUnsplitBytes is the largest source of a table that is built whole although the config has more parts.
const mostUnsplitBytes = 128 << 20

// needsNoParts reports whether the table is one that every node holds and joins, and that a build holds with ease. In
// one part its rows lie in the order of their handles, and its strings share a dictionary.
func (j *tableJob) needsNoParts() bool {
	return j.next.Shard == "none" && j.next.Schema.Kind == table.KV && !j.distributed && !j.readsStream() &&
		(&source.Input{Files: j.files}).Size() <= mostUnsplitBytes
}

// run makes the parts, unless those of the last build will do.
func (j *tableJob) run(ctx context.Context) (err error) {
	defer j.report.timed(time.Now())
	if !j.next.Sourced {
		err = j.keepOrConvert(ctx)
	} else if !j.reuse(ctx) {
		err = j.buildFromSource(ctx)
	}
	if err != nil {
		return fmt.Errorf("table %s: %w", j.report.Name, err)
	}
	return nil
}

// timed adds the time since start to the report.
func (r *TableReport) timed(start time.Time) {
	r.Seconds = (time.Duration(r.Seconds*float64(time.Second)) + time.Since(start)).
		Round(time.Millisecond).Seconds()
}

func (j *tableJob) buildFromSource(ctx context.Context) error {
	work, err := j.resume(ctx)
	if err != nil {
		return err
	}
	j.next.Built = work.Built
	if missing := work.missing(j.parts); len(missing) > 0 {
		read := func(parts *index.Builder) (err error) {
			work.Read, err = j.read(ctx, parts)
			return err
		}
		err = j.writeParts(ctx, missing, read, func(part index.Written) error {
			return work.add(j.store.Notes(), j.report.Name, part)
		})
	}
	j.takeSource(work.Read, work.Parts)
	return err
}

func (j *tableJob) read(ctx context.Context, parts *index.Builder) (source.Report, error) {
	in := source.Input{Files: j.files, Options: j.next.Options, Limits: j.config.Limits}
	done := int64(0)
	total := in.Size()
	stage := j.report.Name + ": read"
	in.Progress = func(bytes int64) {
		done += bytes
		j.Progress(stage, done, total)
	}
	return in.Rows(ctx, &j.next.Schema, func(row *table.Row, at source.Origin) error {
		return parts.Add(row, table.Origin{File: at.File, Line: at.Line, Timed: at.Timed})
	})
}

// takeSource completes the table with all the parts that were made of its source.
func (j *tableJob) takeSource(read source.Report, parts []index.Written) {
	for _, part := range parts {
		j.take(part)
	}
	j.unitePartitions()
	j.next.Schema.Dim = max(j.next.Schema.Dim, read.Dim)
	_, j.next.SourceRows, _ = j.next.Size()
	j.report.Outcome = "built"
	j.exported = read.Exported
	j.report.LeftOut = read.Filtered
	j.report.BadRows = read.Bad
	j.report.FirstBad = read.FirstBad
	for _, warning := range read.Warnings {
		j.guard.warn("table %s: %s", j.report.Name, warning)
	}
}

func (j *tableJob) take(part index.Written) {
	at, _ := slices.BinarySearchFunc(j.next.Parts, part.Number, func(p table.Part, n int) int {
		return cmp.Compare(p.Number, n)
	})
	j.next.Parts = slices.Insert(j.next.Parts, at, part.Files()...)
	j.report.Duplicates += part.Duplicates
	j.report.Expired += part.Expired
}

// write makes all the table's parts from the rows that fill adds.
func (j *tableJob) write(ctx context.Context, fill func(*index.Builder) error) error {
	j.next.Built = time.Now().UTC()
	return j.writeParts(ctx, nil, fill, func(part index.Written) error {
		j.take(part)
		return nil
	})
}

func (j *tableJob) writeParts(
	ctx context.Context, only []int, fill func(*index.Builder) error, stored func(index.Written) error,
) error {
	progress := func(stage string, done, total int64) { j.Progress(j.report.Name+": "+stage, done, total) }
	spared, err := j.spared(ctx)
	if err != nil {
		return err
	}
	var reused atomic.Int64
	defer func() { j.report.ReusedPartitions = reused.Load() }()
	return storeParts(ctx, j.store, index.BuildOptions{
		Schema: new(j.next.Schema), Parts: j.parts, Only: only, Reuse: j.reusable(ctx, &reused),
		Output: index.Output{Dir: j.sources.scratch, Now: j.next.Built, Spared: spared, Progress: progress, PartDone: stored},
	}, fill)
}

// storeParts builds parts from the rows that fill adds. Each is in the store when o.PartDone hears of it.
func storeParts(ctx context.Context, s *store.Store, o index.BuildOptions, fill func(*index.Builder) error) error {
	stored := o.PartDone
	o.PartDone = func(part index.Written) error {
		for _, file := range part.Files() {
			if file.Path == "" {
				continue // it is reused
			}
			err := s.PutParts(ctx, []table.Part{file})
			_ = os.Remove(file.Path) // else it goes with the scratch folder
			if err != nil {
				return err
			}
		}
		return stored(part)
	}
	parts, err := index.NewBuilder(o)
	if err != nil {
		return err
	}
	defer parts.Close()
	if err := fill(parts); err != nil {
		return err
	}
	_, err = parts.Finish(ctx)
	return err
}
