package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trawl/trawl/sdk"
	"github.com/trawl/trawl/tools/bench/workload"
	"github.com/trawl/trawl/tools/internal/load"
)

const (
	heavyOverload = 3
	heavyDeadline = 500 * time.Millisecond // the default
	lightRate     = 200
	lightDeadline = 100 * time.Millisecond
)

// offered is an open load of one stored DAG, and what became of it.
type offered struct {
	name       string
	plan       load.Plan
	call       load.Call
	result     *load.Result
	shed, late int
}

func (o *offered) run(ctx context.Context) (err error) {
	var unexpected error
	o.plan.InFlight = load.MaxInFlight
	o.plan.Observe = func(_ time.Time, _ time.Duration, err error) {
		switch {
		case errors.Is(err, sdk.ErrOverloaded):
			o.shed++
		case errors.Is(err, context.DeadlineExceeded), errors.Is(err, sdk.ErrTimeout):
			o.late++
		default:
			unexpected = cmp.Or(unexpected, err)
		}
	}
	o.result, err = load.Open(ctx, o.plan, o.call)
	return cmp.Or(err, unexpected)
}

// asking calls a stored DAG, whose page must have so many cards.
func (b *bench) asking(dag string, cards int, timeout time.Duration) load.Call {
	return func(ctx context.Context, n int) error {
		request := workload.Request(dag, b.trawl.User(n))
		request.Timeout = timeout
		page, err := workload.Page(ctx, b.trawl.Client, request, nil)
		if err == nil && len(page) != cards {
			err = fmt.Errorf("%s gave %d cards, not %d", dag, len(page), cards)
		}
		return err
	}
}

// fair offers a heavy DAG three times its capacity, and beside it a light one, with no share configured.
func (b *bench) fair(ctx context.Context) error {
	capacity, err := b.capacity(ctx, b.asking(workload.Heavy, workload.PageLength, workload.LongTimeout))
	if err != nil {
		return err
	}
	heavy := &offered{
		name: "heavy: scores every item", call: b.asking(workload.Heavy, workload.PageLength, heavyDeadline),
		plan: load.Plan{Rate: heavyOverload * capacity, Duration: 5 * b.round, Timeout: heavyDeadline},
	}
	light := &offered{
		name: "light: gets one key", call: b.asking(workload.Light, 1, lightDeadline),
		plan: load.Plan{Rate: lightRate, Duration: 5 * b.round, Timeout: lightDeadline},
	}
	var both errgroup.Group
	both.Go(func() error { return heavy.run(ctx) })
	both.Go(func() error { return light.run(ctx) })
	if err := both.Wait(); err != nil {
		return err
	}
	b.out.Row(fmt.Sprintf("two DAGs; alone, the heavy one gets %d/s", int(capacity)),
		"deadline", "offered/s", "in time/s", "shed", "late", "p50 ms", "p99 ms")
	for _, o := range []*offered{heavy, light} {
		b.out.Row(o.name, o.plan.Timeout.String(), int(o.plan.Rate), int(o.result.Rate()), o.shed, o.late,
			o.result.Latency.Milliseconds(50), o.result.Latency.Milliseconds(99))
	}
	b.out.Row()
	b.out.Figure("light_in_time", float64(light.result.Answered)/float64(light.plan.Calls()))
	return nil
}
