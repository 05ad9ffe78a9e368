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
)

type pacer struct {
	asked func() bool
	rests time.Duration // for each unit of work

	mu      sync.Mutex
	rested  time.Time
	askedAt time.Time
	slept   time.Duration
}

type key struct{}

// With returns a context whose Steps rest while requests arrive. asked reports whether any
// has since it was last called.
func With(ctx context.Context, asked func() bool) context.Context {
	rests := time.Duration(coresEach/runtime.GOMAXPROCS(0) - 1)
	if rests <= 0 {
		return ctx
	}
	return context.WithValue(ctx, key{}, &pacer{asked: asked, rests: rests, rested: time.Now()})
}

// Step is ctx.Err for a loop that may be paced. Call it every 100 µs or so.
func Step(ctx context.Context) error {
	if p, paced := ctx.Value(key{}).(*pacer); paced {
		p.mu.Lock()
		defer p.mu.Unlock()
		if worked := time.Since(p.rested); worked >= slice && p.busy() {
			rest := p.rests * min(worked, mostCounted)
			time.Sleep(rest)
			p.rested, p.slept = time.Now(), p.slept+rest
		}
	}
	return ctx.Err()
}

func (p *pacer) busy() bool {
	if p.asked() {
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
