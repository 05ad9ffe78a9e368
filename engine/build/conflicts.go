package build

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/table"
)

// judge refuses what would be lost or undone, and settles the conflicts that the terms decide.
func (r *review) judge(next store.Table) error {
	if err := r.carryTombstones(next); err != nil {
		return err
	}
	if !r.terms.AsOf.IsZero() {
		if err := r.guardStale(); err != nil {
			return err
		}
		r.reportUndone()
		before, after := r.served.Stats().Entries, r.rebuilt.Stats().Entries
		if !rowsMayHalve(&next.Schema, after) {
			if err := r.guard.half(r.report.Name, before, after); err != nil {
				return err
			}
		}
	} else if r.oldSource == nil && r.gapped {
		err := r.guard.refuse("the snapshot of table %s holds updates that its log or topic no longer has, and which "+
			"of its %d rows they made cannot be told: export it into the source and build with --as-of",
			r.report.Name, r.served.Stats().Entries)
		if err != nil {
			return err
		}
	}
	if r.exported {
		return r.guardExport(r.replaysEarlier || r.carries)
	}
	return r.guardConflicts()
}

func (r *review) guardStale() error {
	if r.withStale == nil {
		return nil
	}
	lost := diverged(r.rebuilt, r.withStale)
	if len(lost) == 0 {
		return nil
	}
	return r.guard.refuse("table %s would lose the updates of %s: --as-of %s drops them, but they are newer than a "+
		"source file, written by %s. Export the source again, or build without --as-of to keep them",
		r.report.Name, describeRows(lost), r.terms.AsOf.Format(time.RFC3339), r.terms.Oldest.UTC().Format(time.RFC3339))
}

// reportUndone tells of the rows in which the source does not bear out what --as-of says of it. A later change of the
// source looks the same as an update that it lacks, so that is no reason to refuse.
func (r *review) reportUndone() {
	if r.withDropped == nil {
		return
	}
	undone := diverged(cmp.Or(r.withStale, r.rebuilt), r.withDropped)
	// An update that adds changes its row each time, and an old one may have been overtaken, so nodes' rows decide.
	var key string
	var changed map[string]bool
	undone = slices.DeleteFunc(undone, func(d difference) bool {
		if changed == nil || d.key != key {
			key, changed = d.key, r.changedEntries(d.key)
		}
		return !changed[d.value]
	})
	r.report.Undone = int64(len(undone))
	if r.terms.OnConflict == sourceWins && r.oldSource != nil {
		changed = nil
		undone = slices.DeleteFunc(undone, func(d difference) bool {
			if changed == nil || d.key != key {
				key, changed = d.key, changedInSource(r, d.key)
			}
			return changed[d.value]
		})
	}
	if len(undone) > 0 {
		r.guard.warn("table %s: --as-of %s drops updates of %s, and the source does not have what they made. If it "+
			"was exported too early to hold them, build again with an earlier time, which brings them back. "+
			"If it has changed those rows since, on_conflict: source in the table's config says so for every build",
			r.report.Name, r.terms.AsOf.Format(time.RFC3339), describeRows(undone))
	}
}

// changedEntries returns the values of a key's entries that the rebuild changes for nodes, or "" for its row.
func (r *review) changedEntries(key string) map[string]bool {
	changed, schema := map[string]bool{}, r.rebuilt.schema
	for _, d := range compare(r.served, r.rebuilt, key, r.conversion.sameRow) {
		changed[d.value] = schema.Counting == nil || r.served.schema.Counting == nil || d.from == nil || d.to == nil ||
			index.CountsBetween(schema, &table.Row{Fields: r.conversion.fields(d.from.Fields)}, d.to, r.rebuilt.now) != nil
	}
	return changed
}

// changedInSource returns the values of a key's entries that the source has changed, or "" for its row.
func changedInSource(r *review, key string) map[string]bool {
	changed := map[string]bool{}
	for _, d := range r.sourceChanges(key) {
		changed[d.value] = true
	}
	return changed
}

func (r *review) guardConflicts() error {
	conflicts := r.recounted(r.conflicts())
	r.report.Conflicts = int64(len(conflicts))
	switch {
	case len(conflicts) == 0 || r.terms.OnConflict == updatesWin:
		return nil
	case r.terms.OnConflict == sourceWins && !r.undated:
		return r.yield(conflicts)
	case r.next.Schema.Counting != nil:
		return r.refuseRecount(conflicts)
	case r.undated:
		return r.guard.refuse("the source of table %s has changed %s that updates would override, and whether those "+
			"are older cannot be told, as a clock was ahead or only a snapshot has them. Build with --as-of now if the "+
			"source holds every update, or with --keep-updates if they are to win", r.report.Name, describeRows(conflicts))
	}
	return r.guard.refuse("the source of table %s has changed %s that updates older than its files would override. "+
		"Build with --as-of TIME if the source holds every update before then, or with --keep-updates if they are to "+
		"win; on_conflict in the table's config settles it for every build", r.report.Name, describeRows(conflicts))
}

// conflicts returns the rows that the source has changed, and that depend on whether it is newer than their updates.
func (r *review) conflicts() (found []difference) {
	if r.withoutOld == nil {
		return nil
	}
	var key string
	var changed map[string]bool
	for _, d := range diverged(r.rebuilt, r.withoutOld) {
		if r.conversion.keepsVersions() && (d.from == nil || d.to != nil) {
			continue // versions say which is newer, unless the source has dropped the row
		}
		if r.oldSource != nil && d.key != key {
			key, changed = d.key, changedInSource(r, d.key)
		}
		if r.oldSource == nil || changed[d.value] {
			found = append(found, d)
		}
	}
	return found
}

// describeRows counts some rows, and names the first.
func describeRows(rows []difference) string {
	if len(rows) == 1 {
		return fmt.Sprintf("1 row (key %q)", rows[0].key)
	}
	return fmt.Sprintf("%d rows (such as key %q)", len(rows), rows[0].key)
}
