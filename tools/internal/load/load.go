// Package load generates load and measures the answers.
//
// Open starts calls on a schedule, whatever became of the earlier ones, as independent
// users do, and counts each latency from the scheduled start: a stall shows in every call
// that it held up. Closed keeps some callers busy, which finds a capacity.
package load

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// The bounds on a Plan.
const (
	MaxRate     = 1_000_000
	MaxDuration = 24 * time.Hour
	MaxTimeout  = time.Minute
	MaxInFlight = 10_000
)

// Call makes the nth call of a run, counted from 0. It must end soon after ctx does.
type Call func(ctx context.Context, n int) error

// Plan is an open-loop load: Rate × Duration calls, at random times within Duration.
type Plan struct {
	Rate     float64 // calls a second
	Duration time.Duration
	Timeout  time.Duration // from a call's scheduled start; a later answer is a failure
	InFlight int           // a call that is due while so many are under way fails unsent

	// Observe, unless nil, hears of each call as it ends. Its calls do not overlap.
	Observe func(due time.Time, latency time.Duration, err error)
}

// Calls returns how many calls the plan makes.
func (p Plan) Calls() int { return int(math.Round(p.Rate * p.Duration.Seconds())) }

// Check names a setting that is out of bounds.
func (p Plan) Check() error {
	switch {
	case !(p.Rate > 0 && p.Rate <= MaxRate):
		return fmt.Errorf("rate is %v, but must be above 0 and at most %d", p.Rate, MaxRate)
	case p.Duration <= 0 || p.Duration > MaxDuration:
		return fmt.Errorf("duration is %v, but must be above 0 and at most %v", p.Duration, MaxDuration)
	case p.Timeout <= 0 || p.Timeout > MaxTimeout:
		return fmt.Errorf("timeout is %v, but must be above 0 and at most %v", p.Timeout, MaxTimeout)
	case p.InFlight < 1 || p.InFlight > MaxInFlight:
		return fmt.Errorf("in-flight is %d, but must be from 1 to %d", p.InFlight, MaxInFlight)
	case p.Calls() == 0:
		return fmt.Errorf("a rate of %v for %v makes no call", p.Rate, p.Duration)
	}
	return nil
}

// Open runs a plan and waits for its calls. If ctx ends first, it starts no more, and
// the result holds those that began.
func Open(ctx context.Context, p Plan, call Call) (*Result, error) {
	if err := p.Check(); err != nil {
		return nil, err
	}
	r, began := newResult(p.Observe), time.Now()
	type job struct {
		n   int
		due time.Time
	}
	run := func(j job) {
		callCtx, cancel := context.WithDeadline(context.WithoutCancel(ctx), j.due.Add(p.Timeout))
		defer cancel()
		started := time.Now()
		err := call(callCtx, j.n)
		latency := time.Since(j.due)
		if err == nil && latency >= p.Timeout {
			err = context.DeadlineExceeded
		}
		r.record(j.due, started.Sub(j.due), latency, err)
	}

	// Callers are kept, because a new goroutine would grow its stack again in each call.
	var callers sync.WaitGroup
	var inFlight atomic.Int64
	jobs := make(chan job, p.InFlight)
	timer := time.NewTimer(0)
	hired := int64(0)
	for n, share := range arrivals(p.Calls()) {
		j := job{n, began.Add(time.Duration(share * float64(p.Duration)))}
		if !sleepUntil(ctx, timer, j.due) {
			break
		}
		if inFlight.Load() == int64(p.InFlight) {
			r.record(j.due, time.Since(j.due), 0, ErrUnsent)
			continue
		}
		if inFlight.Add(1) > hired {
			hired++
			callers.Go(func() {
				for j := range jobs {
					run(j)
					inFlight.Add(-1)
				}
			})
		}
		jobs <- j
	}
	close(jobs)
	sleepUntil(ctx, timer, began.Add(p.Duration))
	callers.Wait()
	r.Elapsed = time.Since(began)
	return r, nil
}

// arrivals yields count uniform numbers of [0, 1) in rising order, the same in every
// run: the times of a Poisson process that is known to have so many events.
func arrivals(count int) func(yield func(int, float64) bool) {
	return func(yield func(int, float64) bool) {
		random, left := rand.New(rand.NewPCG(1, 1)), 1.0
		for n := range count {
			left *= math.Exp(-random.ExpFloat64() / float64(count-n))
			if !yield(n, 1-left) {
				return
			}
		}
	}
}

// sleepUntil reports whether the time came before ctx ended.
func sleepUntil(ctx context.Context, timer *time.Timer, t time.Time) bool {
	if wait := time.Until(t); wait > 0 {
		timer.Reset(wait)
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// Closed has each of some callers call again as soon as it is answered, for a time.
// With enough of them, the result's Rate is the capacity. Its latencies leave out the
// queueing that users would meet.
func Closed(ctx context.Context, callers int, duration time.Duration, call Call) *Result {
	r, began := newResult(nil), time.Now()
	var all sync.WaitGroup
	var next atomic.Int64
	for range callers {
		all.Go(func() {
			for at := time.Now(); at.Sub(began) < duration && ctx.Err() == nil; at = time.Now() {
				err := call(ctx, int(next.Add(1)-1))
				r.record(at, 0, time.Since(at), err)
			}
		})
	}
	all.Wait()
	r.Elapsed = time.Since(began)
	return r
}
