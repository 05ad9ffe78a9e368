package build

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/table"
)

// In a table with counts, the source's events and the updates add up. So they are never in conflict, and the danger
// is that an event is counted twice.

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
