package pace

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

type demand struct {
	asked   func() bool
	backlog time.Duration
}

func (d *demand) Asked() bool            { return d.asked() }
func (d *demand) Backlog() time.Duration { return d.backlog }

func TestWorkFallsOnlySoFarBehindForABacklogAndMakesThatUp(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	synctest.Test(t, func(t *testing.T) {
		d := &demand{asked: func() bool { return true }}
		ctx := With(t.Context(), d)
		for _, c := range []struct{ backlog, want time.Duration }{
			{longBacklog, 4 * time.Second},
			{2 * longBacklog, 4*time.Second + mostBehind},
			{2 * longBacklog, 4 * time.Second},
			{time.Millisecond, 4 * time.Second},
			{0, 4*time.Second - mostBehind},
			{0, 4 * time.Second},
		} {
			d.backlog = c.backlog
			began := time.Now()
			for range 1000 {
				time.Sleep(time.Millisecond)
				_ = Step(ctx)
			}
			if took := time.Since(began); took != c.want {
				t.Errorf("beside a backlog of %v, a second of work took %v, want %v", c.backlog, took, c.want)
			}
		}
	})
}

func TestWorkRestsOnlyOnASmallBusyMachine(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, c := range []struct {
		cores int
		busy  bool
		want  time.Duration
	}{{2, true, 400 * time.Millisecond}, {4, true, 200 * time.Millisecond}, {8, true, 100 * time.Millisecond}, {2, false, 100 * time.Millisecond}} {
		runtime.GOMAXPROCS(c.cores)
		synctest.Test(t, func(t *testing.T) { // its clock is not the real one
			ctx, began := With(t.Context(), &demand{asked: func() bool { return c.busy }}), time.Now()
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
		ctx := With(t.Context(), &demand{asked: func() (was bool) {
			was, asked = asked, false
			return was
		}})
		for range 100 {
			time.Sleep(time.Millisecond)
			_ = Step(ctx)
		}
		if slept := Slept(ctx); slept != 15*time.Millisecond { // three quarters of busyFor
			t.Errorf("after one request it rested for %v", slept)
		}
	})
}
