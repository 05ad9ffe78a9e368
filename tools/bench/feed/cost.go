package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trawl/trawl/internal/load"
	"github.com/trawl/trawl/tools/bench/workload"
)

const rounds = 5

// contender is a server, and this process calling it.
type contender struct {
	name, search string
	server       *workload.Process
	call         load.Call

	calls int // so far: each round goes on to new users
	costs []cost
}

// cost is one round at capacity.
type cost struct {
	server, caller time.Duration // CPU for a request
	rate           float64
	resident       int64 // of the server
}

func (c cost) cpu() time.Duration { return c.server + c.caller }

// alternate measures the contenders in turn, after a round that warms them up.
func (b *bench) alternate(ctx context.Context, contenders ...*contender) error {
	for round := range 1 + rounds {
		for _, c := range contenders {
			measured, err := c.measure(ctx, b.round)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			if round > 0 {
				c.costs = append(c.costs, measured)
			}
		}
	}
	return nil
}

func (c *contender) measure(ctx context.Context, duration time.Duration) (cost, error) {
	usage := func() (server, caller workload.Usage, err error) {
		server, errServer := c.server.Usage()
		caller, errCaller := workload.OwnUsage()
		return server, caller, errors.Join(errServer, errCaller)
	}
	server0, caller0, errBefore := usage()
	r := load.Closed(ctx, workload.Callers(), duration, func(ctx context.Context, n int) error { return c.call(ctx, c.calls+n) })
	server1, caller1, errAfter := usage()
	if err := cmp.Or(ctx.Err(), r.Err(), errBefore, errAfter); err != nil {
		return cost{}, err
	}
	c.calls += r.Answered
	requests := time.Duration(r.Answered)
	return cost{(server1.CPU - server0.CPU) / requests, (caller1.CPU - caller0.CPU) / requests, r.Rate(), server1.Resident}, nil
}

func (c *contender) byCPU() []cost {
	return slices.SortedFunc(slices.Values(c.costs), func(a, b cost) int { return cmp.Compare(a.cpu(), b.cpu()) })
}

func (c *contender) median() cost { return c.byCPU()[rounds/2] }

// resident is the server's memory after the last round.
func (c *contender) resident() float64 { return float64(c.costs[rounds-1].resident) }

func (b *bench) printCosts(title string, contenders ...*contender) {
	b.out.Row(title, "CPU ms a request", "(best, worst)", "server", "caller", "requests/s", "server MiB", "ANN recall")
	for _, c := range contenders {
		m, sorted := c.median(), c.byCPU()
		b.out.Row(c.name, milliseconds(m.cpu()), fmt.Sprintf("(%s, %s)", milliseconds(sorted[0].cpu()), milliseconds(sorted[rounds-1].cpu())),
			milliseconds(m.server), milliseconds(m.caller), int(m.rate), int(c.resident())>>20, c.search)
	}
	b.out.Row()
}
