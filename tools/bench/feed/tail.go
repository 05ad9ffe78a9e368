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
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/load"
	"github.com/trawl/trawl/internal/node"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/operators"
	"github.com/trawl/trawl/sdk"
	"github.com/trawl/trawl/tools/bench/locked"
	"github.com/trawl/trawl/tools/bench/workload"
)

const (
	busyShare        = 0.8
	overloadDeadline = 100 * time.Millisecond
)

// capacity measures a load that has had a round to warm up.
func (b *bench) capacity(ctx context.Context, call load.Call) (float64, error) {
	if _, err := workload.Capacity(ctx, b.round/2, call); err != nil {
		return 0, err
	}
	return workload.Capacity(ctx, 2*b.round, call)
}

// steady returns the latencies at a rate. Every request must be answered, so that none
// is missing from the percentiles.
func steady(ctx context.Context, rate float64, duration time.Duration, call load.Call) (*load.Histogram, error) {
	r, err := load.Open(ctx, load.Plan{Rate: rate, Duration: duration, Timeout: workload.Patience, InFlight: load.MaxInFlight}, call)
	if err != nil {
		return nil, err
	}
	return r.Latency, r.Err()
}

func (b *bench) printLatencyHeader(where string) {
	b.out.Row(fmt.Sprintf("%d operators, %s", workload.WideNodes, where), "capacity/s", "offered/s", "requests", "p50 ms", "p99 ms", "max ms")
}

func (b *bench) printLatency(name string, capacity, rate float64, h *load.Histogram) {
	b.out.Row(name, int(capacity), int(rate), h.Count(), h.Milliseconds(50), h.Milliseconds(99), h.Milliseconds(100))
}

func (b *bench) tail(ctx context.Context) error {
	call := b.trawl.Calls(b.trawl.Client, workload.Wide, workload.Patience, nil)
	capacity, err := b.capacity(ctx, call)
	if err != nil {
		return err
	}
	latency, err := steady(ctx, busyShare*capacity, 8*b.round, call)
	if err != nil {
		return err
	}
	b.printLatencyHeader("through the SDK")
	b.printLatency("Trawl", capacity, busyShare*capacity, latency)
	b.out.Row()
	b.out.Figure("p99_ms_at_80", latency.Milliseconds(99))
	return nil
}

// againstLocked runs both schedulers in this process, on the same tables, in turn, at the
// same rate: busyShare of the capacity of Trawl's.
func (b *bench) againstLocked(ctx context.Context) error {
	cfg, err := config.Load(b.trawl.Config())
	if err != nil {
		return err
	}
	if cfg.DataDir, err = os.MkdirTemp("", "trawl-bench-guest"); err != nil {
		return err
	}
	defer os.RemoveAll(cfg.DataDir)
	tables, err := node.Open(ctx, node.Options{Config: cfg, Role: node.Guest})
	if err != nil {
		return err
	}
	defer tables.Close()
	sides := []struct {
		name     string
		options  query.Options
		call     load.Call
		capacity float64
		latency  *load.Histogram
	}{
		{name: "Trawl's scheduler", options: query.Options{Limits: cfg.Limits}},
		{name: "one queue, a lock on each graph", options: query.Options{Limits: cfg.Limits, Scheduler: locked.New(runtime.GOMAXPROCS(0))}},
	}
	for i := range sides {
		s := &sides[i]
		runner := dag.New(operators.All(), s.options)
		defer runner.Close()
		s.call, s.latency = b.inProcess(tables, runner), load.NewHistogram()
		if s.capacity, err = b.capacity(ctx, s.call); err != nil {
			return err
		}
	}
	rate := busyShare * sides[0].capacity
	for range 3 {
		for _, s := range sides {
			latency, err := steady(ctx, rate, 2*b.round, s.call)
			if err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
			s.latency.Merge(latency)
		}
	}
	b.printLatencyHeader("in process")
	for _, s := range sides {
		b.printLatency(s.name, s.capacity, rate, s.latency)
	}
	b.out.Row()
	b.out.Figure("locked_p99_ratio", sides[1].latency.Milliseconds(99)/sides[0].latency.Milliseconds(99))
	return nil
}

func (b *bench) inProcess(tables *node.Node, runner query.Runner) load.Call {
	text := workload.DAGs()[workload.Wide]
	return func(ctx context.Context, n int) error {
		view, err := tables.Pin()
		if err != nil {
			return err
		}
		request := query.Request{DAG: text, Params: workload.Request(workload.Wide, b.trawl.User(n)).Params, Timeout: workload.Patience}
		return runner.Run(ctx, &request, view, func(*query.Result) error { return nil })
	}
}

// overload offers the feed twice its capacity, which it measures before and after.
func (b *bench) overload(ctx context.Context) error {
	before, err := b.capacity(ctx, b.trawl.caller.Feed(workload.Patience))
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
	after, err := b.capacity(ctx, b.trawl.caller.Feed(workload.Patience))
	if err != nil {
		return err
	}
	capacity := (before + after) / 2
	b.out.Row(fmt.Sprint("the feed, deadline ", overloadDeadline), "capacity/s", "offered/s", "in time/s", "shed", "late", "p99 ms")
	b.out.Row("Trawl", int(capacity), int(plan.Rate), int(r.Rate()), shed, late, r.Latency.Milliseconds(99))
	b.out.Row()
	b.out.Figure("goodput_at_2x", r.Rate()/capacity)
	return nil
}
