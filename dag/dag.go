package dag

import (
	"github.com/trawl/trawl/dag/internal/plan"
	"github.com/trawl/trawl/dag/internal/sched"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/table"
)

// Options configures a Runner.
type Options struct {
	Limits  limits.Limits
	Workers int          // 0 is one for each core
	Peers   remote.Peers // may be nil

	// Shares has the DAGs that were given a weight or a rate, by name or as limits.Inline.
	Shares map[string]limits.Share

	// Logs has a sample of the results of DAGs with a "log" come with what the served log needs.
	Logs bool

	// Observer, unless nil, hears the timings of the requests that it picks.
	Observer Observer

	// Scheduler, unless nil, replaces the grouped one, for benchmarks to compare. It has no shares.
	Scheduler Scheduler
}

type (
	// Scheduler runs executions.
	Scheduler = sched.Scheduler

	// Execution is one run of a graph, as a Scheduler sees it.
	Execution = sched.Execution
)

// New starts a runner with the given operators.
func New(operators []*op.Declaration, options Options) *Runner {
	r := &Runner{limits: options.Limits, peers: options.Peers, scheduler: options.Scheduler, observer: options.Observer}
	r.logs = options.Logs
	r.inFlight.drained = make(chan struct{}, 1)
	if r.scheduler == nil {
		r.grouped = sched.NewGrouped(options.Workers)
		r.scheduler = r.grouped
	}
	r.shares = newShares(r.grouped, options.Shares)
	r.plans = plan.NewCache(operators, &r.limits)
	for range r.scheduler.Workers() {
		r.workers = append(r.workers, newPaced())
	}
	return r
}

// Check finds all that is wrong with a DAG whatever the request. Parameters have
// their defaults; what hangs on one that has none is checked per request.
func Check(operators []*op.Declaration, catalog *table.Catalog, bounds limits.Limits, text string) error {
	return plan.Validate(operators, catalog, &bounds, text)
}
