package load

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"
)

// server answers one call at a time, in the time that it gives for each.
func server(takes func(n int) time.Duration) Call {
	busy := make(chan struct{}, 1)
	return func(ctx context.Context, n int) error {
		select {
		case busy <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		time.Sleep(takes(n))
		<-busy
		return nil
	}
}

func always(d time.Duration) func(int) time.Duration { return func(int) time.Duration { return d } }

func open(ctx context.Context, t *testing.T, p Plan, call Call) *Result {
	t.Helper()
	r, err := Open(ctx, p, call)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func expectNear(t *testing.T, what string, got, want, share float64) {
	t.Helper()
	if math.Abs(got-want) > share*want {
		t.Errorf("%s is %v, want about %v", what, got, want)
	}
}

// An M/D/1 queue at 80% waits twice its service time on average.
func TestLatencyIsThatOfQueueingTheory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var total time.Duration
		p := Plan{Rate: 800, Duration: time.Minute, Timeout: time.Minute, InFlight: MaxInFlight}
		p.Observe = func(_ time.Time, latency time.Duration, _ error) { total += latency }
		r := open(t.Context(), t, p, server(always(time.Millisecond)))
		if r.Answered != 48_000 || r.Err() != nil {
			t.Fatalf("%d answered, %v", r.Answered, r.Err())
		}
		expectNear(t, "the mean latency in ms", total.Seconds()*1000/48_000, 3, 0.1)
		expectNear(t, "the rate", r.Rate(), 800, 0.01)
	})
}

func TestAStallShowsInEveryCallThatItHeldUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := open(t.Context(), t, Plan{
			Rate: 1000, Duration: 10 * time.Second, Timeout: time.Minute, InFlight: MaxInFlight,
		},
			server(func(n int) time.Duration { return map[int]time.Duration{5000: 2 * time.Second}[n] }))
		expectNear(t, "p90", r.Latency.Milliseconds(90), 1000, 0.15)
		expectNear(t, "the longest", r.Latency.Milliseconds(100), 2000, 0.01)
	})
}

func TestARunIsBoundedWhenNothingAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var unsent, late int
		p := Plan{Rate: 100, Duration: time.Second, Timeout: 5 * time.Second, InFlight: 30}
		p.Observe = func(_ time.Time, _ time.Duration, err error) {
			if errors.Is(err, ErrUnsent) {
				unsent++
			} else if errors.Is(err, context.DeadlineExceeded) {
				late++
			}
		}
		r := open(t.Context(), t, p, func(ctx context.Context, _ int) error {
			<-ctx.Done()
			return nil // too late to count
		})
		if unsent != 70 || late != 30 || r.Failed != 100 || r.Elapsed > 6*time.Second ||
			!errors.Is(r.Err(), ErrUnsent) {
			t.Errorf("%d unsent and %d late in %v: %v", unsent, late, r.Elapsed, r.Err())
		}
	})
}

func TestCancellingLetsBegunCallsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		r := open(ctx, t, Plan{Rate: 200, Duration: time.Hour, Timeout: time.Minute, InFlight: MaxInFlight},
			server(always(10*time.Millisecond)))
		if r.Failed != 0 {
			t.Error(r.Err())
		}
		expectNear(t, "the count of answers", float64(r.Answered), 2000, 0.1)
	})
}

func TestClosedFindsTheCapacity(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		expectNear(t, "the rate",
			Closed(t.Context(), 8, time.Second, server(always(4*time.Millisecond))).Rate(), 250, 0.001)
	})
}
