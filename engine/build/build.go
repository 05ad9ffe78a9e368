package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trawl/trawl/engine/internal/features"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/config"
)

// Options says what to build.
type Options struct {
	Names    []string  // tables, dags, dags/NAME, models, models/NAME; none means everything
	AsOf     time.Time // unless zero, the sources hold every earlier update
	Force    bool      // publish what a guard refuses
	Progress Progress  // may be nil

	TableAsOf   map[string]time.Time // takes the place of AsOf for some tables
	KeepUpdates bool                 // updates win over the rows that a source has changed

	// Began is the time that stands for now in an AsOf. Zero is a moment ago.
	Began time.Time

	// Note, unless nil, hears what became of an earlier build's work.
	Note func(format string, args ...any)
}

// Progress hears how far a stage has come.
type Progress func(stage string, done, total int64)

// Report is what a build or a rollback published.
type Report struct {
	Release  store.Number  `json:"release"`
	Restores store.Number  `json:"restores,omitempty"`
	Tables   []TableReport `json:"tables,omitempty"`
	Changed  []string      `json:"changed"`
	Removed  []string      `json:"removed,omitempty"`
	Warnings []string      `json:"warnings,omitempty"`
}

// builder is one build.
type builder struct {
	Options
	config  *config.Config
	store   *store.Store
	base    *store.Manifest // the release that it started from
	guard   *guard
	sources sources

	distributed bool // its plan has one count of parts for all tables
}

// Run builds what is named and publishes a release in which the rest is unchanged.
// It takes over what an earlier run finished and did not publish, if it would make the same.
func Run(ctx context.Context, cfg *config.Config, o Options) (*Report, error) {
	b, err := newBuilder(ctx, cfg, o)
	if err != nil {
		return nil, err
	}
	defer b.close()
	want, jobs, err := b.prepare(ctx)
	if err != nil {
		return nil, err
	}
	for _, job := range jobs {
		if err := job.run(ctx); err != nil {
			return nil, err
		}
	}
	report, err := b.publish(ctx, want, jobs)
	if err != nil {
		return nil, err
	}
	for _, job := range jobs {
		b.store.Notes().Drop(journalName(job.report.Name))
	}
	return report, nil
}

// check refuses an AsOf that cannot be meant.
func (o *Options) check(cfg *config.Config) error {
	for _, at := range slices.AppendSeq([]time.Time{o.AsOf}, maps.Values(o.TableAsOf)) {
		if at.After(time.Now()) {
			return fault.Bad("--as-of %s is in the future, and no source holds updates that are yet to come",
				at.UTC().Format(time.RFC3339))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(o.TableAsOf)) {
		switch t := cfg.Tables[name]; {
		case t == nil:
			return fmt.Errorf("--as-of: %w", fault.Unknown("table", name, slices.Collect(maps.Keys(cfg.Tables))))
		case len(t.Source) == 0:
			return fault.Bad("--as-of names table %s, which has no source", name)
		case len(o.Names) > 0 && !slices.Contains(o.Names, name):
			return fault.Bad("--as-of names table %s, which is not among those to build", name)
		}
	}
	return nil
}

func newBuilder(ctx context.Context, cfg *config.Config, o Options) (*builder, error) {
	if err := features.Check(cfg); err != nil {
		return nil, err
	}
	if err := o.check(cfg); err != nil {
		return nil, err
	}
	o.Began = cmp.Or(o.Began, time.Now().Add(-100*time.Millisecond))
	if o.Progress == nil {
		o.Progress = func(string, int64, int64) {}
	}
	if o.Note == nil {
		o.Note = func(string, ...any) {}
	}
	s, err := store.Open(ctx, cfg.Store, cfg.DataDir)
	if err != nil {
		return nil, err
	}
	b := &builder{
		Options: o, config: cfg, store: s,
		guard: (&guard{store: s, limits: cfg.Limits, force: o.Force}).withExternal(cfg),
	}
	b.base, err = s.Current(ctx)
	if errors.Is(err, store.ErrDamaged) {
		err = fmt.Errorf("%w; trawl rollback restores the release before it", err)
	} else if err == nil {
		b.sources.scratch, err = s.Scratch()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return b, nil
}

func (b *builder) close() {
	b.sources.close()
	b.store.Close()
}

// prepare returns the next release, less the parts that the jobs are to make.
func (b *builder) prepare(ctx context.Context) (*store.Manifest, []*tableJob, error) {
	want := b.base.Clone()
	want.Cause = strings.Join(append([]string{"build"}, b.Names...), " ")
	jobs, err := b.plan(ctx, want)
	if err == nil {
		err = want.CheckAliases()
	}
	// The schemas are known already, so a broken DAG need not wait for the tables.
	if err == nil && !b.Force {
		err = errors.Join(b.guard.drops(b.base, want), b.guard.dags(ctx, b.base, want))
	}
	if err == nil {
		err = b.guardRemovals(ctx, want, jobs)
	}
	return want, jobs, err
}

// plan puts the chosen DAGs, models and schemas into want, and returns the tables to make.
func (b *builder) plan(ctx context.Context, want *store.Manifest) ([]*tableJob, error) {
	dagFiles, err := listDAGs(b.config.DAGs)
	if err != nil {
		return nil, err
	}
	known := append(namesOf(b.config.Tables, dagFiles, b.config.Models), experimentNames(b.config.Experiments)...)
	chosen, err := choose(b.Names, append(known, aliasNames(b.config.Aliases)...))
	if err != nil {
		return nil, err
	}
	if err := replace(want.Experiments, chosen.experiments, b.config.Experiments, asItWas); err != nil {
		return nil, err
	}
	if err := replace(want.Aliases, chosen.aliases, b.config.Aliases, asItWas); err != nil {
		return nil, err
	}
	if err := replace(want.DAGs, chosen.dags, dagFiles, readDAG); err != nil {
		return nil, err
	}
	err = replace(want.Models, chosen.models, b.config.Models, func(name, path string) (store.Object, error) {
		data, _, err := readModel(name, path)
		if err != nil {
			return store.Object{}, err
		}
		return b.store.PutBytes(ctx, data)
	})
	if err != nil {
		return nil, err
	}
	var jobs []*tableJob
	err = replace(want.Tables, chosen.tables, b.config.Tables, func(name string, t *config.Table) (store.Table, error) {
		job, err := b.planTable(ctx, name, t)
		if err != nil {
			return store.Table{}, fmt.Errorf("table %s: %w", name, err)
		}
		jobs = append(jobs, job)
		return job.next, nil
	})
	return jobs, err
}
