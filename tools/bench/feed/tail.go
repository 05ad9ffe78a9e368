package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/trawl/trawl/dag"
	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/operators"
	"github.com/trawl/trawl/sdk"
	"github.com/trawl/trawl/tools/bench/locked"
	"github.com/trawl/trawl/tools/bench/report"
	"github.com/trawl/trawl/tools/bench/workload"
	"github.com/trawl/trawl/tools/internal/load"
)

const (
	busyShare = 0.6
	// A shared machine's speed drifts, so each stretch of load has its own measure of capacity.
	stretches = 5

	overloadDeadline = 100 * time.Millisecond
)

// capacity measures a load that has had a round to warm up.
func (b *bench) capacity(ctx context.Context, call load.Call) (float64, error) {
	if _, err := workload.Capacity(ctx, b.round/2, call); err != nil {
		return 0, err
	}
	return workload.Capacity(ctx, 2*b.round, call)
}

// busy is a load of the wide DAG, and what its stretches have measured.
type busy struct {
	name              string
	call              load.Call
	mayBeLate         bool // for a baseline, to which the rate may be too much
	capacities, rates []float64
	latency           *load.Histogram
	late              int
}

// offer runs one stretch. Every request must be in the percentiles, so a failure ends the run. Only where a load may
// be late does a request that passes its deadline count, with the time that it had waited: less than an answer needs.
func (l *busy) offer(ctx context.Context, rate float64, duration time.Duration) error {
	var failure error
	plan := load.Plan{Rate: rate, Duration: duration, Timeout: workload.LongTimeout, InFlight: load.MaxInFlight}
	plan.Observe = func(_ time.Time, latency time.Duration, err error) {
		l.latency.Add(latency)
		if err != nil && l.mayBeLate && fault.From(err).Code == fault.Timeout {
			l.late++
		} else {
			failure = cmp.Or(failure, err)
		}
	}
	l.rates = append(l.rates, rate)
	_, err := load.Open(ctx, plan, l.call)
	return cmp.Or(err, failure)
}

// keepBusy offers the loads in turn busyShare of the first one's capacity.
func (b *bench) keepBusy(ctx context.Context, loads ...*busy) error {
	for _, l := range loads {
		l.latency = load.NewHistogram()
		if _, err := workload.Capacity(ctx, b.round/2, l.call); err != nil { // to warm up
			return err
		}
	}
	for stretch := range stretches {
		for _, l := range loads {
			capacity, err := workload.Capacity(ctx, b.round, l.call)
			if err != nil {
				return fmt.Errorf("%s: %w", l.name, err)
			}
			l.capacities = append(l.capacities, capacity)
			if err := l.offer(ctx, busyShare*loads[0].capacities[stretch], 2*b.round); err != nil {
				return fmt.Errorf("%s: %w", l.name, err)
			}
		}
	}
	return nil
}

func (b *bench) printLatencies(where string, loads ...*busy) {
	b.out.Row(fmt.Sprintf("%d operators, %s",
		workload.WideNodes, where), "capacity/s", "offered/s", "requests", "late", "p50 ms", "p99 ms", "max ms")
	for _, l := range loads {
		h := l.latency
		b.out.Row(l.name, int(report.Median(l.capacities)), int(report.Median(l.rates)), h.Count(), l.late,
			h.Milliseconds(50), h.Milliseconds(99), h.Milliseconds(100))
	}
	b.out.Row()
}

func (b *bench) tail(ctx context.Context) error {
	wide := &busy{name: "Trawl", call: b.trawl.Calls(b.trawl.Client, workload.Wide, workload.LongTimeout, nil)}
	if err := b.keepBusy(ctx, wide); err != nil {
		return err
	}
	b.printLatencies("through the SDK", wide)
	b.out.Figure("p99_ms_at_60", wide.latency.Milliseconds(99))
	return nil
}

// againstLocked runs both schedulers in this process, on the same tables, in turn, at the
// same rate: busyShare of the capacity of Trawl's.
func (b *bench) againstLocked(ctx context.Context) error {
	cfg, err := config.Load(b.trawl.Config())
	if err != nil {
		return err
	}
	cfg.DataDir, err = os.MkdirTemp("", "trawl-bench-one-shot")
	if err != nil {
		return err
	}
	defer os.RemoveAll(cfg.DataDir)
	tables, err := node.Open(ctx, node.Options{Config: cfg, Role: node.OneShot})
	if err != nil {
		return err
	}
	defer tables.Close()
	grouped := dag.New(operators.All(), dag.Options{Limits: cfg.Limits})
	defer grouped.Close()
	locking := dag.New(operators.All(), dag.Options{Limits: cfg.Limits, Scheduler: locked.New(runtime.GOMAXPROCS(0))})
	defer locking.Close()
	ours := &busy{name: "Trawl's scheduler", call: b.inProcess(tables, grouped)}
	theirs := &busy{name: "one queue, a lock on each graph", call: b.inProcess(tables, locking), mayBeLate: true}
	if err := b.keepBusy(ctx, ours, theirs); err != nil {
		return err
	}
	b.printLatencies("in process", ours, theirs)
	b.out.Figure("locked_p99_ratio", theirs.latency.Milliseconds(99)/ours.latency.Milliseconds(99))
	return nil
}

func (b *bench) inProcess(tables *node.Node, runner *dag.Runner) load.Call {
	text := workload.DAGs()[workload.Wide]
	return func(ctx context.Context, n int) error {
		view, err := tables.Pin()
		if err != nil {
			return err
		}
		request := query.Request{
			DAG: text, Params: workload.Request(workload.Wide, b.trawl.User(n)).Params, Timeout: workload.LongTimeout,
		}
		return runner.Run(ctx, &request, view, func(*query.Result) error { return nil })
	}
}

// overload offers the feed twice its capacity, which it measures before and after.
func (b *bench) overload(ctx context.Context) error {
	before, err := b.capacity(ctx, b.trawl.caller.Feed(workload.LongTimeout))
	if err != nil {
		return err
	}
	var shed, late int
	var unexpected error
	plan := load.Plan{Rate: 2 * before, Duration: 4 * b.round, Timeout: overloadDeadline, InFlight: load.MaxInFlight}
	plan.Observe = func(_ time.Time, _ time.Duration, err error) {
		switch {
		case errors.Is(err, sdk.ErrOverloaded):
			shed++
		case errors.Is(err, context.DeadlineExceeded):
			late++
		default:
			unexpected = cmp.Or(unexpected, err)
		}
	}
	r, err := load.Open(ctx, plan, b.trawl.caller.Feed(overloadDeadline))
	if err := cmp.Or(err, unexpected); err != nil {
		return err
	}
	after, err := b.capacity(ctx, b.trawl.caller.Feed(workload.LongTimeout))
	if err != nil {
		return err
	}
	capacity := (before + after) / 2
	b.out.Row(fmt.Sprint("the feed, deadline ", overloadDeadline), "capacity/s", "offered/s", "in time/s", "shed",
		"late", "p99 ms")
	b.out.Row("Trawl", int(capacity), int(plan.Rate), int(r.Rate()), shed, late, r.Latency.Milliseconds(99))
	b.out.Row()
	b.out.Figure("goodput_at_2x", r.Rate()/capacity)
	return nil
}
