package dag

import (
	"time"

	"github.com/trawl/trawl/dag/internal/plan"
)

// Observer hears how long the parts of some requests took. It must be safe for
// concurrent use.
type Observer interface {
	// Sample reports whether to time the request that is about to run.
	Sample() bool

	// Queued is told how long a timed request waited for its first node to start.
	Queued(wait time.Duration)

	// Ran is told of each node that such a request ran.
	Ran(operator string, took time.Duration)
}

// report tells an observer of the nodes that have ended so far.
func report(to Observer, p *plan.Plan, records []record, submitted time.Time) {
	var first time.Time
	for i, n := range p.Nodes {
		record := &records[i]
		if !record.ended.Load() {
			continue
		}
		if first.IsZero() || record.start.Before(first) {
			first = record.start
		}
		if !record.skipped {
			to.Ran(n.Operator.Name, record.end.Sub(record.start))
		}
	}
	if !first.IsZero() {
		to.Queued(first.Sub(submitted))
	}
}
