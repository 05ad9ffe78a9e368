package build

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/table"
)

// In a table with counts, the source's events and the updates add up. So the danger of a conflict is that an event is
// counted twice.

// countsConvertible says why the sums of one schema cannot stand for those of another.
func countsConvertible(from, to *table.Schema) error {
	switch {
	case from.Counting == nil && to.Counting == nil:
		return nil
	case from.Counting == nil:
		return errors.New("it holds rows, which are not events to count")
	case to.Counting == nil:
		return errors.New("it holds counts, which would be lost")
	}
	for _, c := range to.Counting.Counts {
		if slices.ContainsFunc(from.Counting.Counts, func(was table.Count) bool { return was.Name == c.Name && was != c }) {
			return fmt.Errorf("it holds only the sums of its count %s, whose settings have changed "+
				"(under a new name, a count starts afresh)", c.Name)
		}
	}
	return nil
}

// rowsMayHalve reports whether a table may lose most of its rows in the ordinary way, as they are the keys that have
// had events lately.
func rowsMayHalve(s *table.Schema, rowsLeft int64) bool { return s.Counting != nil && rowsLeft > 0 }

// guardExport refuses to add to the counts of an export the updates that it may hold already.
func (j *tableJob) guardExport(replaysEarlier bool) error {
	if !j.exported || !replaysEarlier {
		return nil
	}
	return j.guard.refuse("the source of table %s holds the counts of an export, and updates from before it was "+
		"written would be counted again. Stop the writers, export, and build with --as-of now", j.report.Name)
}

// recounted leaves, of the conflicts of a table with counts, those in which the source may have gained the events
// that were sent. Their times do not tell, as a log may have another than the time of arrival. It reuses conflicts.
func (r *review) recounted(conflicts []difference) []difference {
	from, to := &r.last.Schema, &r.next.Schema
	if to.Counting == nil {
		return conflicts
	}
	sameCounts := from.Counting != nil && slices.Equal(from.Counting.Counts, to.Counting.Counts)
	if !sameCounts && from.Counting != nil && r.last.Sourced && r.terms.Newest.Before(r.last.Built) {
		return nil // the settings have changed the rows, and the files have not
	}
	var key string
	var was, is map[string]*table.Row
	return slices.DeleteFunc(conflicts, func(d difference) bool {
		if is == nil || d.key != key {
			key, is = d.key, r.newSource.rows(d.key)
			if sameCounts && r.oldSource != nil {
				was = r.oldSource.rows(key)
			}
		}
		before, after := was[d.value], is[d.value]
		if before == nil || after == nil {
			return after == nil
		}
		return index.CountsBetween(to, &table.Row{Fields: r.conversion.fields(before.Fields)}, after, r.rebuilt.now) == nil
	})
}

func (r *review) refuseRecount(conflicts []difference) error {
	always := "; on_conflict in the table's config settles it for every build"
	if r.undated {
		always = ""
	}
	return r.guard.refuse("the source of table %s has changed the counts of %s that were also sent events, which "+
		"would count twice if it holds them. Build with --as-of TIME if the source holds every event sent before then, "+
		"or with --keep-updates if they are other events%s", r.report.Name, describeRows(conflicts), always)
}

// topicProbeTimeout is how long a table's first build waits for a topic, which may not exist yet.
const topicProbeTimeout = 5 * time.Second

// addsUp reports whether a table's rows depend on how often an update is applied.
func addsUp(t *store.Table) bool {
	for _, feed := range t.Feeds {
		if len(feed.Sum)+len(feed.Count) > 0 {
			return true
		}
	}
	return t.Schema.Counting != nil
}

// guardFirstSource refuses a new table whose source may hold events that it would also get from its topic.
func (j *tableJob) guardFirstSource(ctx context.Context) error {
	next := j.next
	if !addsUp(&next) || next.Topic == "" || next.SourceRows == 0 || !j.terms.AsOf.IsZero() ||
		j.terms.OnConflict == updatesWin {
		return nil
	}
	probe, cancel := context.WithTimeout(ctx, topicProbeTimeout)
	defer cancel()
	found, err := j.historyOf(j.report.Name, next).any(probe, next.Position)
	if err != nil {
		j.guard.warn("table %s: topic %s could not be read (%v). If it has events that the source holds too, build "+
			"again with --as-of, or they count twice", j.report.Name, next.Topic, err)
	}
	if !found {
		return ctx.Err()
	}
	ds := &drafts{builder: j.builder}
	defer ds.release() // the keys of twice lie in their files
	twice, err := j.rowsWithEarlierEvents(ctx, ds)
	if err != nil {
		return j.guard.unchecked(ctx, j.report.Name, err)
	}
	if len(twice) == 0 {
		return nil
	}
	return j.guard.refuse("the source of the new table %s has %s to which topic %s has events that are older than its "+
		"files, which would count twice if it holds them. Build with --as-of TIME if the source holds every event sent "+
		"before then, or with --keep-updates if they are other events", j.report.Name, describeRows(twice), next.Topic)
}

// rowsWithEarlierEvents returns the rows of the source that updates older than its files would change.
func (j *tableJob) rowsWithEarlierEvents(ctx context.Context, ds *drafts) ([]difference, error) {
	source, err := ds.open(ctx, j.next, j.next.Parts)
	if err != nil {
		return nil, err
	}
	replayed := ds.fork(source)
	_, err = j.historyOf(j.report.Name, j.next).read(ctx, j.next, j.next.Position, func(batch []update) error {
		return replayed.replay(batch, func(u *update) bool { return !u.earliest.After(j.terms.Newest) })
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(diverged(source, replayed), func(d difference) bool { return d.from == nil }), nil
}

// forgetAsNodesDo makes the drafts of a table with counts go by its newest event, and not by the clock.
func (r *review) forgetAsNodesDo() {
	if r.last.Schema.Counting == nil {
		return
	}
	at := r.served.ForgetTime()
	for _, d := range r.drafts.held {
		d.now = at
	}
	if r.next.Schema.Counting != nil {
		r.drafts.now = at
	}
}

// addedCounts turns each changed row into what it has gained, and drops those that count the same. It reuses changes.
func addedCounts(s *table.Schema, changes []difference, now time.Time) []difference {
	if s.Counting == nil {
		return changes
	}
	kept := changes[:0]
	for _, d := range changes {
		if d.to != nil {
			d.from, d.to = nil, index.CountsBetween(s, d.from, d.to, now)
		}
		if d.from != nil || d.to != nil {
			kept = append(kept, d)
		}
	}
	return kept
}
