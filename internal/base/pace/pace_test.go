package pace

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

func TestWorkRestsOnlyOnASmallBusyMachine(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, c := range []struct {
		cores int
		busy  bool
		want  time.Duration
	}{{2, true, 400 * time.Millisecond}, {4, true, 200 * time.Millisecond}, {8, true, 100 * time.Millisecond}, {2, false, 100 * time.Millisecond}} {
		runtime.GOMAXPROCS(c.cores)
		synctest.Test(t, func(t *testing.T) { // its clock is not the real one
			ctx, began := With(t.Context(), func() bool { return c.busy }), time.Now()
			for range 100 {
				time.Sleep(time.Millisecond)
				if err := Step(ctx); err != nil {
					t.Fatal(err)
				}
			}
			if took := time.Since(began); took != c.want {
				t.Errorf("%+v: 100 ms of work took %v", c, took)
			}
		})
	}
}

func TestWorkGoesOnRestingWhileItKeepsRequestsFromBeingRead(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	synctest.Test(t, func(t *testing.T) {
		asked := true
		ctx := With(t.Context(), func() (was bool) {
			was, asked = asked, false
			return was
		})
		for range 100 {
			time.Sleep(time.Millisecond)
			_ = Step(ctx)
		}
		if slept := Slept(ctx); slept != 15*time.Millisecond { // three quarters of busyFor
			t.Errorf("after one request it rested for %v", slept)
		}
	})
}
