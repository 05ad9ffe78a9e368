package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trawl/trawl/tools/bench/report"
	"github.com/trawl/trawl/tools/internal/load"
)

const rounds = 5

// Contender is some servers, and this process calling them.
type Contender struct {
	Name, Search string
	Servers      []*Process
	Call         load.Call

	Answered int // so far, warming up included: each round goes on to new users
	costs    []Cost
}

// Cost is one round at capacity.
type Cost struct {
	Servers, Caller time.Duration // CPU for a request
	Rate            float64
	Resident        int64 // of all the servers
}

// CPU is that of a request, over all processes.
func (c Cost) CPU() time.Duration { return c.Servers + c.Caller }

// Alternate measures the contenders in turn, after a round that warms them up.
func Alternate(ctx context.Context, each time.Duration, contenders ...*Contender) error {
	for round := range 1 + rounds {
		for _, c := range contenders {
			measured, err := c.measure(ctx, each)
			if err != nil {
				return fmt.Errorf("%s: %w", c.Name, err)
			}
			if round > 0 {
				c.costs = append(c.costs, measured)
			}
		}
	}
	return nil
}

func (c *Contender) usage() (servers, caller Usage, err error) {
	for _, server := range c.Servers {
		u, errServer := server.Usage()
		servers, err = Usage{servers.CPU + u.CPU, servers.Resident + u.Resident}, errors.Join(err, errServer)
	}
	caller, errCaller := OwnUsage()
	return servers, caller, errors.Join(err, errCaller)
}

func (c *Contender) measure(ctx context.Context, duration time.Duration) (Cost, error) {
	servers0, caller0, errBefore := c.usage()
	r := load.Closed(ctx, Callers(), duration, func(ctx context.Context, n int) error {
		return c.Call(ctx, c.Answered+n)
	})
	servers1, caller1, errAfter := c.usage()
	if err := cmp.Or(ctx.Err(), r.Err(), errBefore, errAfter); err != nil {
		return Cost{}, err
	}
	c.Answered += r.Answered
	requests := time.Duration(r.Answered)
	return Cost{
		(servers1.CPU - servers0.CPU) / requests, (caller1.CPU - caller0.CPU) / requests, r.Rate(), servers1.Resident,
	}, nil
}

func (c *Contender) byCPU() []Cost {
	return slices.SortedFunc(slices.Values(c.costs), func(a, b Cost) int { return cmp.Compare(a.CPU(), b.CPU()) })
}

// Median returns the round whose CPU lies in the middle.
func (c *Contender) Median() Cost { return c.byCPU()[rounds/2] }

// CPUOver returns the contender's median CPU as a multiple of another's.
func (c *Contender) CPUOver(other *Contender) float64 {
	return float64(c.Median().CPU()) / float64(other.Median().CPU())
}

// Resident is the servers' memory after the last round.
func (c *Contender) Resident() float64 { return float64(c.costs[rounds-1].Resident) }

// PrintCosts adds a table of what Alternate measured.
func PrintCosts(out *report.Report, title string, contenders ...*Contender) {
	out.Row(title, "CPU ms a request", "(best, worst)", "server", "caller", "requests/s", "server MiB", "ANN recall")
	for _, c := range contenders {
		m, sorted := c.Median(), c.byCPU()
		out.Row(c.Name, Milliseconds(m.CPU()), fmt.Sprintf("(%s, %s)",
			Milliseconds(sorted[0].CPU()), Milliseconds(sorted[rounds-1].CPU())),
			Milliseconds(m.Servers), Milliseconds(m.Caller), int(m.Rate), int(c.Resident())>>20, c.Search)
	}
	out.Row()
}

// Milliseconds returns a duration as the tables show it.
func Milliseconds(d time.Duration) string { return fmt.Sprintf("%.3f", d.Seconds()*1000) }
