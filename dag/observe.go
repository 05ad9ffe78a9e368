package dag

import (
	"time"
)

// report tells an observer of the nodes that have ended so far.
func (r *run) report(to Observer, submitted time.Time) {
	var first time.Time
	for i, n := range r.plan.nodes {
		record := &r.records[i]
		if !record.ended.Load() {
			continue
		}
		if first.IsZero() || record.start.Before(first) {
			first = record.start
		}
		if !record.skipped {
			to.Ran(n.operator.Name, record.end.Sub(record.start))
		}
	}
	if !first.IsZero() {
		to.Queued(first.Sub(submitted))
	}
}
