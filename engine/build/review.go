package build

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/engine/internal/replay"
	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/table"
)

// review works out what a rebuild does to a table that has had updates. It replays them over the old parts and over
// the new ones, as nodes would, and compares the results.
type review struct {
	*tableJob
	drafts  *drafts
	history history
	source  []table.Part // of the last build; nil if not known

	conversion conversion // from the last schema to the next

	// Under the last schema.
	oldSource *draft            // nil if not known
	served    *draft            // what nodes hold now
	end       position.Position // of served
	unlogged  []difference      // what its parts hold that no replay over oldSource brings back
	gapped    bool              // the log or topic has lost some of the updates since the last build

	// Under the next. The last three are nil while they would be the same as rebuilt.
	newSource   *draft
	rebuilt     *draft // what nodes would hold
	withStale   *draft // rebuilt, had --as-of spared the updates that the files are too old to hold
	withDropped *draft // rebuilt, had --as-of spared every update
	withoutOld  *draft // rebuilt, without the updates that may be older than the files

	undated bool            // some of those may be newer too
	deleted map[string]bool // in a table with a version, the keys that have a delete to replay
	carries bool            // rebuilt holds what no replay would give

	replaysEarlier bool // than the source's newest file
}

// review returns the entry of a table whose source or position has changed, unless it would lose or undo updates.
func (j *tableJob) review(ctx context.Context, source []table.Part) (store.Table, error) {
	r := &review{
		tableJob: j, source: source, deleted: map[string]bool{},
		drafts: &drafts{builder: j.builder, now: time.Now()}, history: j.historyOf(j.report.Name, j.last),
	}
	defer r.drafts.release()
	r.conversion = newConversion(j)
	if j.terms.AsOf.IsZero() && j.next.Topic != j.last.Topic {
		r.history.topic = "" // guardStream has dealt with it
	}
	next := j.next
	if j.terms.AsOf.IsZero() {
		next.Carried = j.last.Carried
		next.Position = next.RebuildsFrom()
		if !next.Position.Equal(next.BuiltAt) {
			next.SourceParts = next.Parts
		}
	}
	if err := r.replay(ctx, next); err != nil {
		return next, j.guard.unchecked(ctx, j.report.Name, err)
	}
	if err := warnOfOtherLogs(ctx, j, r.mayBeStale()); err != nil {
		return next, err
	}
	if r.rebuilt == nil {
		return next, nil
	}
	if err := r.judge(next); err != nil || !r.carries {
		return next, err
	}
	return r.carry(ctx, next)
}

// replay makes the drafts, or none if the table has had no update.
func (r *review) replay(ctx context.Context, next store.Table) error {
	from := nearest(r.last.RebuildsFrom(), next.Position)
	if r.last.Position.Equal(r.last.BuiltAt) && r.last.Snapshotted.IsZero() {
		found, err := r.history.any(ctx, from)
		if err != nil {
			return err
		}
		if !found {
			return r.checkOtherLogs(ctx)
		}
	}
	if err := r.replayOld(ctx, next); err != nil {
		return err
	}
	if r.terms.AsOf.IsZero() && next.Topic == r.last.Topic {
		from = next.Position
	}
	return r.replayNew(ctx, next, from)
}

// checkOtherLogs fails if updates that this data_dir lacks could override the new source.
func (r *review) checkOtherLogs(ctx context.Context) error {
	if r.last.Topic != "" || r.last.Position.Log != "" || !r.terms.AsOf.IsZero() || r.terms.OnConflict == updatesWin {
		return nil
	}
	marks, err := r.store.LogMarks(ctx, r.report.Name)
	for _, mark := range marks {
		if mark.Time().UnixMicro() > r.last.Position.After("") {
			return fmt.Errorf("it has had updates that the log in %s lacks. Build with the data_dir of the node "+
				"that took them, or say which wins with --as-of or --keep-updates", r.config.DataDir)
		}
	}
	return err
}

// warnOfOtherLogs tells of updates that the guards would have looked at, had they been in this data_dir.
func warnOfOtherLogs(ctx context.Context, j *tableJob, mayBeStale bool) error {
	settled := !mayBeStale
	if j.terms.AsOf.IsZero() {
		settled = j.terms.OnConflict == updatesWin
	}
	if settled || j.last.Topic != "" {
		return nil
	}
	name, at := j.report.Name, j.last.Position
	page, err := wal.Unlocked(j.config.DataDir).Read(name, at)
	if err != nil {
		return err
	}
	marks, err := j.store.LogMarks(ctx, name)
	for _, mark := range marks {
		if mark.Log != page.Log && mark.Time().UnixMicro() > at.After(at.Log) {
			j.guard.warn("table %s has had updates that the log in %s lacks, so its source is not checked against them. "+
				"For that, build with the data_dir of the node that took them", name, j.config.DataDir)
		}
	}
	return err
}

// mayBeStale reports whether --as-of vouches for a time at which some file had been written already.
func (r *review) mayBeStale() bool { return r.terms.Oldest.Before(r.terms.AsOf) }

// snapshotTime is the latest time of an update that the last parts hold.
func (r *review) snapshotTime() time.Time { return cmp.Or(r.last.HeldUntil(), r.base.Created) }

func (r *review) replayOld(ctx context.Context, next store.Table) (err error) {
	last := r.last
	r.served, err = r.drafts.open(ctx, last, last.Parts)
	if err != nil {
		return err
	}
	switch {
	case sameParts(r.source, last.Parts):
		r.oldSource = r.drafts.fork(r.served)
	case r.source != nil:
		r.oldSource, err = r.drafts.open(ctx, last, r.source)
		if err != nil {
			return err
		}
	}
	read, err := r.history.read(ctx, last, last.Position, r.served.replayAll)
	if err != nil {
		return err
	}
	r.end = read.End
	r.forgetAsNodesDo()
	if read.Foreign && !r.terms.AsOf.IsZero() && r.end.Stamp == last.Position.Stamp {
		r.end.Log, r.end.Stamp = "", 0 // the source holds whatever else that log took
	}
	if read.Gap != nil && r.terms.AsOf.IsZero() {
		return fmt.Errorf("%w; export the source again and build with --as-of", read.Gap)
	}
	if r.terms.AsOf.IsZero() || r.mayBeStale() && r.snapshotTime().After(r.terms.Oldest) {
		return r.findUnlogged(ctx, next)
	}
	return nil
}

// carriedAt returns the time up to which a build has carried the updates over, or zero.
func (r *review) carriedAt() time.Time {
	if r.last.Carried.Stamp == 0 {
		return time.Time{}
	}
	return earlier(time.UnixMicro(r.last.Carried.Stamp), r.last.Built)
}

// findUnlogged replays all that is left of the updates over the old source, and notes where that falls short.
func (r *review) findUnlogged(ctx context.Context, next store.Table) error {
	from := r.last.RebuildsFrom()
	if r.last.Position.Equal(from) && sameParts(r.source, r.last.Parts) {
		return nil
	}
	var replayed *draft
	if r.oldSource != nil {
		replayed = r.drafts.fork(r.oldSource)
	}
	read, err := r.history.read(ctx, r.last, from, func(batch []update) error {
		if replayed == nil {
			return nil
		}
		return replayed.replay(batch, func(u *update) bool { return u.in(r.end) })
	})
	leftTopic := r.last.Position.Topic != "" && r.last.Position.Topic != r.history.topic
	lostLog := read.Foreign || next.LogLostAt.After(later(from.AsOf, r.carriedAt()))
	r.gapped = read.Gap != nil || leftTopic || lostLog
	r.carries = r.gapped && r.terms.AsOf.IsZero() // or nodes would meet the gap
	if err != nil || replayed == nil {
		return err
	}
	for key := range allKeys(replayed, r.served) {
		r.unlogged = append(r.unlogged, differences(replayed, r.served, key)...)
	}
	r.unlogged = addedCounts(r.served.schema, r.unlogged, r.served.now)
	return nil
}

func (r *review) replayNew(ctx context.Context, next store.Table, from position.Position) (err error) {
	r.newSource, err = r.drafts.open(ctx, next, next.Parts)
	if err != nil {
		return err
	}
	r.rebuilt = r.drafts.fork(r.newSource)
	next.History = r.last.HistoryBefore(next, time.Now())
	read, err := r.history.read(ctx, next, from, func(batch []update) error {
		for i := range batch {
			r.classify(&batch[i], next)
		}
		return r.apply(batch)
	})
	if err == nil && !r.terms.AsOf.IsZero() && (read.Gap != nil || len(next.Position.Compacted) > 0) {
		err = r.checkTopicAfterAsOf(ctx, next)
	}
	if err != nil {
		return err
	}
	return r.replayUnlogged()
}

// checkTopicAfterAsOf fails at a gap that --as-of does not cover. Nodes would not meet one that the build carried past.
func (r *review) checkTopicAfterAsOf(ctx context.Context, next store.Table) error {
	if err := replay.CheckTopic(ctx, r.config, next); err != nil {
		return fmt.Errorf("%w; export the source again and give --as-of a later time", err)
	}
	return nil
}

// fate is what a rebuild does with an update.
type fate uint8

const (
	skipped fate = iota // it plays no part
	vouched             // --as-of says that the source holds it
	stale               // vouched for, though the source's files are too old to hold it
	old                 // replayed, though the source may be newer
	fresh               // replayed, as it is newer than the source
)

func (r *review) classify(u *update, next store.Table) {
	cutoff := cmp.Or(r.terms.AsOf, r.terms.Newest)
	switch replayed := !u.in(next.Position) && (u.topic == "" || u.topic == next.Topic); {
	case !u.in(r.end):
		u.fate = skipped // it came during the review, and nodes will replay it
	case !replayed && r.tooOldFor(u.Key, u.earliest):
		u.fate = stale
	case !replayed && !r.terms.AsOf.IsZero():
		u.fate = vouched
	case !replayed:
		u.fate = skipped
	case u.earliest.After(cutoff) || !r.terms.AsOf.IsZero() && u.earliest.Equal(u.latest):
		u.fate = fresh
	default:
		u.fate = old
		r.undated = r.undated || u.latest.After(cutoff)
	}
	r.replaysEarlier = r.replaysEarlier || u.fate >= old && !u.earliest.After(r.terms.Newest)
	if u.fate >= old && u.Op == table.Delete && r.conversion.keepsVersions() {
		r.noteDelete(u)
	}
}

// tooOldFor reports whether the source cannot hold an update of a key. Where only some of its files are older than
// the update, a key that it has changed is taken to lie in a newer one.
func (r *review) tooOldFor(key string, at time.Time) bool {
	if at.After(r.terms.Newest) || at.After(r.terms.AsOf) {
		return true
	}
	return at.After(r.terms.Oldest) && (r.oldSource == nil || len(r.sourceChanges(key)) == 0)
}

// sourceChanges compares the old source and the new.
func (r *review) sourceChanges(key string) []difference {
	return compare(r.oldSource, r.newSource, key, r.conversion.sameRow)
}

// apply gives each draft its share of a batch.
func (r *review) apply(batch []update) error {
	for i := range batch {
		if batch[i].fate == stale && r.withStale == nil {
			r.withStale = r.drafts.fork(r.rebuilt)
		}
		if batch[i].fate == vouched && r.withDropped == nil {
			r.withDropped = r.drafts.fork(cmp.Or(r.withStale, r.rebuilt))
		}
		if batch[i].fate == old && r.withoutOld == nil {
			r.withoutOld = r.drafts.fork(r.rebuilt)
		}
	}
	for d, least := range map[*draft]fate{r.withDropped: vouched, r.withStale: stale, r.rebuilt: old, r.withoutOld: fresh} {
		if d == nil {
			continue
		}
		if err := d.replay(batch, func(u *update) bool { return u.fate >= least }); err != nil {
			return err
		}
	}
	return nil
}
