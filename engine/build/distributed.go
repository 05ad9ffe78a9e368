package build

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/table"
)

// A build that is spread over machines has four steps. NewPlan and Plan.Publish run once.
// Between them Job.Read runs for each file and Job.Part for each part, anywhere and any number of times.

// Plan is a release that lacks only the parts of its jobs. Schedulers read the keys in lower case.
type Plan struct {
	Parts int   `json:"parts"`
	Jobs  []Job `json:"jobs"`

	Base     int
	Want     *store.Manifest
	Tables   []TableReport
	Terms    map[string]Terms
	Limits   limits.Limits
	External External `json:"Outside"` // a plan may outlive an upgrade
	Force    bool
	Warnings []string
}

// Job is all that a machine needs to work on one table.
type Job struct {
	Table string `json:"table"`
	Files int    `json:"files"`

	Recipe recipe
	Built  time.Time
	Store  string
	Dir    string
	Source []string
	Spared []uint64 `json:",omitempty"` // as in index.Output
}

// Made describes a part that Job.Part has stored.
type Made struct {
	Table string
	Built time.Time // of its job
	Part  index.Written
	Took  int64           // rows
	Read  []source.Report // of every file, with part 0
}

// NewPlan settles what a build does, and makes the tables that have no source to read.
// The config's paths must be absolute.
func NewPlan(ctx context.Context, cfg *config.Config, o Options) (*Plan, error) {
	b, err := newBuilder(ctx, cfg, o)
	if err != nil {
		return nil, err
	}
	defer b.close()
	b.distributed = true
	want, jobs, err := b.prepare(ctx)
	if err != nil {
		return nil, err
	}
	p := &Plan{Parts: cfg.Parts, Jobs: []Job{}, Base: b.base.Release, Want: want, Limits: cfg.Limits, Force: o.Force}
	p.Terms = map[string]Terms{}
	for _, j := range jobs {
		if !j.next.Sourced {
			err = j.run(ctx)
		} else if !j.reuse(ctx) {
			err = p.add(ctx, j)
		}
		if err != nil {
			return nil, err
		}
		want.Tables[j.report.Name] = j.next
		p.Terms[j.report.Name] = j.terms
		p.Tables = append(p.Tables, j.report)
	}
	p.External, p.Warnings = b.guard.external, b.guard.warnings
	return p, nil
}

func (p *Plan) add(ctx context.Context, j *tableJob) error {
	name, r := j.report.Name, j.recipe()
	if i := slices.IndexFunc(r.Files, fileState.isStream); i >= 0 {
		return fault.Bad("table %s: %s is not a regular file, so it cannot be read again elsewhere",
			name, r.Files[i].Name)
	}
	var err error
	if r.Schema.Kind == table.Dense && r.Schema.Dim == 0 {
		r.Schema.Dim, err = j.firstDim(ctx)
		if err != nil {
			return fmt.Errorf("table %s: %w", name, err)
		}
	}
	j.next.Built = time.Now().UTC()
	spared, err := j.spared(ctx)
	if err != nil {
		return err
	}
	p.Jobs = append(p.Jobs, Job{
		name, len(r.Files), r, j.next.Built, j.config.Store, j.config.Dir, j.config.Tables[name].Source, spared,
	})
	return nil
}

// firstDim returns the length of the first good vector, which all the others must have.
func (j *tableJob) firstDim(ctx context.Context) (int, error) {
	found := errors.New("found")
	in := source.Input{Files: j.files, Options: j.next.Options, Limits: j.config.Limits}
	read, err := in.Rows(ctx, &j.next.Schema, func(*table.Row, source.Origin) error { return found })
	if errors.Is(err, found) {
		err = nil
	}
	return read.Dim, err
}

// Publish publishes the plan's release with the parts that were made, under the usual guards.
func (p *Plan) Publish(ctx context.Context, cfg *config.Config, made []Made) (*Report, error) {
	if p.Want == nil || p.Want.Tables == nil {
		return nil, fault.Bad("the first line is not a plan")
	}
	s, err := store.Open(ctx, cfg.Store, cfg.DataDir)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	base := new(store.Manifest)
	if p.Base > 0 {
		base, err = s.Read(ctx, p.Base)
		if err != nil {
			return nil, err
		}
	}
	b := &builder{
		config: cfg, store: s, base: base,
		guard: &guard{store: s, config: cfg, limits: p.Limits, external: p.External, force: p.Force, warnings: p.Warnings},
	}
	b.sources.scratch, err = s.Scratch()
	if err != nil {
		return nil, err
	}
	defer b.sources.close()
	var jobs []*tableJob
	for _, planned := range p.Tables {
		name := planned.Name
		j := &tableJob{
			builder: b, parts: p.Parts, terms: p.Terms[name], last: base.Tables[name], next: p.Want.Tables[name], report: planned,
		}
		jobs = append(jobs, j)
		at := slices.IndexFunc(p.Jobs, func(job Job) bool { return job.Table == name })
		if at < 0 {
			continue
		}
		read, parts, err := p.Jobs[at].gather(made)
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", name, err)
		}
		j.takeSource(read, parts)
		j.report.timed(j.next.Built)
	}
	want := p.Want.Clone()
	want.Cause = p.Want.Cause
	return b.publish(ctx, want, jobs)
}

// gather picks the job's parts, and checks that each row of each file got into one.
func (job *Job) gather(made []Made) (read source.Report, parts []index.Written, err error) {
	var files []source.Report
	var took int64
	for number := range job.Recipe.Parts {
		i := slices.IndexFunc(made, func(m Made) bool {
			return m.Table == job.Table && m.Built.Equal(job.Built) && m.Part.Number == number
		})
		if i < 0 {
			return read, nil, fault.Bad("part %d was not made under this plan", number)
		}
		parts = append(parts, made[i].Part)
		files = append(files, made[i].Read...)
		took = took + made[i].Took
	}
	if len(files) != job.Files {
		return read, nil, fault.Bad("%d of its %d files were read", len(files), job.Files)
	}
	read, err = source.Merge(files, job.Recipe.Options)
	if err == nil && read.Rows != took {
		err = fault.Bad("%d rows were read, but its parts were given %d", read.Rows, took)
	}
	return read, parts, err
}

// codec returns the job's form of lines, or why this program must not work on it.
func (job *Job) codec() (*lineCodec, error) {
	switch {
	case job.Table == "" || job.Recipe.Parts < 1:
		return nil, fault.Bad("the first line is not a job")
	case job.Recipe.Program != program():
		return nil, fault.Bad("the plan was made by trawl %s, and this is %s", job.Recipe.Program, program())
	}
	text, err := json.Marshal(job)
	return newLineCodec(text), err
}
