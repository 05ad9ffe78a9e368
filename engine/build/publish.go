package build

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/trawl/trawl/engine/store"
)

// publish settles each table, and publishes them. It settles one again if a snapshot of it gets in first.
func (b *builder) publish(ctx context.Context, want *store.Manifest, jobs []*tableJob) (*Report, error) {
	b.guard.mendsTables = len(jobs) > 0
	for unsettled := jobs; ; {
		for _, job := range unsettled {
			start := time.Now()
			entry, err := job.settle(ctx)
			if err != nil {
				return nil, err
			}
			job.report.timed(start)
			job.report.Rows, job.report.Entries, job.report.Bytes = entry.Size()
			job.report.ReplaysFrom = describePosition(entry)
			want.Tables[job.report.Name] = entry
		}
		b.copySmallTables(want, jobs)
		report, err := b.guard.publish(ctx, b.base, want)
		if err == nil {
			b.describe(report, want, jobs)
			return report, nil
		}
		if !errors.Is(err, store.ErrConflict) {
			return nil, err
		}
		current, currentErr := b.store.Current(ctx)
		if currentErr != nil {
			return nil, currentErr
		}
		unsettled = slices.DeleteFunc(slices.Clone(jobs), func(job *tableJob) bool { return !job.adopt(current) })
		if len(unsettled) == 0 {
			return nil, err
		}
	}
}

// A table is small if it has at most so many bytes, and at most one in so many of its release's.
const smallBytes, smallShare = 16 << 20, 100

// copySmallTables has every node hold the small tables, as reading them from one shard costs more than their memory.
// One with a stream could grow without bound before the next build.
func (b *builder) copySmallTables(want *store.Manifest, jobs []*tableJob) {
	total := int64(0)
	for _, t := range want.Tables {
		_, _, bytes := t.Size()
		total += bytes
	}
	for _, job := range jobs {
		name := job.report.Name
		t := want.Tables[name]
		_, _, bytes := t.Size()
		if b.config.Parts > 1 && b.config.Tables[name].ShardUnset && t.Topic == "" && bytes <= min(smallBytes, total/smallShare) {
			t.Shard = "none"
			want.Tables[name] = t
		}
	}
}

// describe adds the tables to a report. One that nodes need not load again has not changed.
func (b *builder) describe(report *Report, want *store.Manifest, jobs []*tableJob) {
	for _, job := range jobs {
		name := job.report.Name
		report.Tables = append(report.Tables, job.report)
		if job.report.Outcome == "unchanged" && want.Tables[name].ServesAs(b.base.Tables[name]) {
			report.Changed = slices.DeleteFunc(report.Changed, func(changed string) bool { return changed == name })
		}
	}
}

// adopt goes on from the current release's table, and reports true, if that is a later snapshot of the one that the
// job began with.
func (j *tableJob) adopt(current *store.Manifest) bool {
	t := current.Tables[j.report.Name]
	if !j.next.Sourced || !t.IsSnapshotOf(j.last) {
		return false
	}
	j.last = t
	j.base.Tables[j.report.Name] = t
	return true
}
