// Package pace lets background work give way to requests. Go has no priorities, and on a
// small machine one busy goroutine is half of all that there is.
package pace

import (
	"context"
	"runtime"
	"sync"
	"time"
)

const (
	// Paced work takes one in so many cores.
	coresEach = 8

	// Work is owed a rest once it has lasted a slice. Only so much of it counts, so that
	// rare requests hardly slow it.
	slice, mostCounted = 250 * time.Microsecond, 4 * time.Millisecond

	// Requests count as arriving for so long after one. Work that has taken the core on which they are read hears of none.
	busyFor = 20 * time.Millisecond

	// Work stands still while requests have a long backlog, and makes that up while they have none. It falls only so far
	// behind: the later a fold ends, the more each request costs.
	longBacklog, mostBehind = 5 * time.Millisecond, 2 * time.Second
)

// Demand is what work gives way to.
type Demand interface {
	// Asked reports whether any request has arrived since it was last called.
	Asked() bool
	// Backlog estimates how long the requests that wait will take.
	Backlog() time.Duration
}

type pacer struct {
	demand Demand
	rests  time.Duration // for each unit of work

	mu      sync.Mutex
	rested  time.Time
	askedAt time.Time
	slept   time.Duration
	behind  time.Duration // how much more it has rested than it was due to
}

type key struct{}

// With returns a context whose Steps rest while requests arrive.
func With(ctx context.Context, demand Demand) context.Context {
	rests := time.Duration(coresEach/runtime.GOMAXPROCS(0) - 1)
	if rests <= 0 {
		return ctx
	}
	return context.WithValue(ctx, key{}, &pacer{demand: demand, rests: rests, rested: time.Now()})
}

// Step is ctx.Err for a loop that may be paced. Call it every 100 µs or so.
func Step(ctx context.Context) error {
	if p, paced := ctx.Value(key{}).(*pacer); paced {
		p.mu.Lock()
		defer p.mu.Unlock()
		switch worked := time.Since(p.rested); {
		case worked < slice:
		case p.busy():
			p.rest(ctx, p.rests*min(worked, mostCounted))
		default:
			p.behind = 0 // it now goes at full speed
		}
	}
	return ctx.Err()
}

func (p *pacer) rest(ctx context.Context, due time.Duration) {
	if p.behind > 0 && p.demand.Backlog() == 0 {
		spared := min(p.behind, due*2/3) // some rest lets requests be read
		p.behind, due = p.behind-spared, due-spared
	}
	time.Sleep(due)
	p.rested, p.slept = time.Now(), p.slept+due
	for p.behind < mostBehind && p.demand.Backlog() > longBacklog && ctx.Err() == nil {
		time.Sleep(longBacklog)
		stood := time.Since(p.rested) // a busy node wakes it late
		p.rested, p.slept, p.behind = p.rested.Add(stood), p.slept+stood, p.behind+stood
	}
}

func (p *pacer) busy() bool {
	if p.demand.Asked() {
		p.askedAt = time.Now()
	}
	return time.Since(p.askedAt) < busyFor
}

// Slept returns how long the Steps of a context have rested.
func Slept(ctx context.Context) time.Duration {
	p, paced := ctx.Value(key{}).(*pacer)
	if !paced {
		return 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.slept
}
