package build

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/trawl/trawl/engine/store"
)

// guardRemovals refuses to drop a table, or to leave its topic, while it has rows that nothing would bring back.
func (b *builder) guardRemovals(ctx context.Context, want *store.Manifest, jobs []*tableJob) error {
	for _, name := range slices.Sorted(maps.Keys(b.base.Tables)) {
		if _, kept := want.Tables[name]; !kept {
			if err := b.guardDrop(ctx, name); err != nil {
				return err
			}
		}
	}
	for _, j := range jobs {
		// Under --as-of, the review says whether the source holds them.
		if j.last.Topic != "" && j.last.Topic != j.next.Topic && j.terms.AsOf.IsZero() {
			if err := j.guardStream(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *builder) guardDrop(ctx context.Context, name string) error {
	last := b.base.Tables[name]
	rows, err := b.updatedRows(ctx, name, last)
	switch {
	case err != nil:
		return b.guard.unchecked(ctx, name, err)
	case rows == 0:
		return nil
	case !last.Sourced:
		return b.guard.refuse("table %s is no longer in the config, and has no source to bring back its %d rows. "+
			"To rename it, export it and name that file as the new table's source", name, rows)
	}
	return b.guard.refuse("table %s is no longer in the config, and its source lacks the updates of %d rows. "+
		"To rename it, export it and name that file as the new table's source", name, rows)
}

// updatedRows counts the rows of a table that are not as its source has them.
func (b *builder) updatedRows(ctx context.Context, name string, t store.Table) (int64, error) {
	history, source := b.historyOf(name, t), t.PartsFromSource()
	if sameParts(source, t.Parts) {
		if found, err := history.any(ctx, t.Position); err != nil || !found {
			return 0, err
		}
	}
	ds := &drafts{builder: b, now: time.Now()}
	defer ds.release()
	served, err := ds.open(ctx, t, t.Parts)
	if err != nil {
		return 0, err
	}
	_, err = history.read(ctx, t, t.Position, served.replayAll)
	if err != nil || source == nil {
		return served.Stats().Entries, err
	}
	original, err := ds.open(ctx, t, source)
	if err != nil {
		return 0, err
	}
	var rows int64
	for key := range allKeys(original, served) {
		rows += int64(len(differences(original, served, key)))
	}
	return rows, nil
}

func (j *tableJob) guardStream(ctx context.Context) error {
	lost, err := j.onlyInTopic(ctx, j.report.Name, j.last)
	if err != nil {
		return j.guard.unchecked(ctx, j.report.Name, err)
	}
	if len(lost) == 0 {
		return nil
	}
	return j.guard.refuse("table %s no longer reads topic %q, which alone has the updates of %s. Stop what writes "+
		"to the topic and run trawl snapshot first", j.report.Name, j.last.Topic, describeRows(lost))
}

func (b *builder) onlyInTopic(ctx context.Context, name string, last store.Table) ([]difference, error) {
	ds := &drafts{builder: b, now: time.Now()}
	defer ds.release()
	served, err := ds.open(ctx, last, last.Parts)
	if err != nil {
		return nil, err
	}
	without := ds.fork(served)
	_, err = b.historyOf(name, last).read(ctx, last, last.Position, func(batch []update) error {
		if err := served.replayAll(batch); err != nil {
			return err
		}
		return without.replay(batch, func(u *update) bool { return u.topic == "" })
	})
	return diverged(served, without), err
}
