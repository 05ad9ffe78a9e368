package sched

import (
	"runtime"
	"sync/atomic"
	"time"
)

// slice is how long work goes on before it looks whether to give way.
const slice = time.Millisecond

// noWorker is the worker of a Turn that holds none.
const noWorker = -1

// Turn is one goroutine's use of the workers. A worker is a number that goroutines pass on: one that gives
// way in the middle of a node leaves its number to a new goroutine, and goes on when it is given another.
// Work that has a goroutine of its own borrows a worker in the same way.
type Turn struct {
	scheduler *Grouped
	share     *Share
	worker    int
	since     time.Time     // the start of the slice; zero at rest
	worked    time.Duration // in the task's earlier slices
}

// NewTurn returns a turn that holds no worker yet.
func (s *Grouped) NewTurn(share *Share) Turn {
	return Turn{scheduler: s, share: share, worker: noWorker}
}

// TurnOf returns the turn in which a worker runs a node. Only that node may ask.
func (s *Grouped) TurnOf(worker int) *Turn { return s.turns[worker] }

// Worker returns the worker that the turn holds.
func (t *Turn) Worker() int { return t.worker }

// Over reports whether the work must Wait before it goes on. After a rest it has one slice without a worker,
// which spares short work the hand-over.
func (t *Turn) Over(now time.Time) bool {
	if t.since.IsZero() {
		t.since = now
	}
	if now.Sub(t.since) < slice {
		return false
	}
	if t.worker == noWorker || t.endSlice(now) {
		return true
	}
	// The goroutines that read and answer requests need a core too, and Go would have them wait 10 ms or more.
	runtime.Gosched()
	t.since = time.Now()
	return false
}

func (t *Turn) account() (*group, *account) {
	i := t.worker % len(t.scheduler.groups)
	return &t.scheduler.groups[i], &t.share.accounts[i]
}

// endSlice reports whether another share should now have the worker.
func (t *Turn) endSlice(now time.Time) (overtaken bool) {
	took := now.Sub(t.since)
	t.worked += took
	t.since = now
	g, a := t.account()
	return g.idle.Load() < 0 && g.backlog.charge(a, took)
}

func (t *Turn) endTask() {
	t.endSlice(time.Now())
	_, a := t.account()
	a.noteCost(t.worked)
	t.worked = 0
}

// Rest gives back a borrowed worker, if the turn holds one. The zero Turn holds none.
func (t *Turn) Rest() {
	if t.scheduler != nil && t.worker != noWorker {
		t.endTask()
		t.giveUpWorker()
	}
	t.since = time.Time{}
}

func (t *Turn) giveUpWorker() {
	g, _ := t.account()
	g.idle.Add(1)
	t.scheduler.start(t.worker)
	t.worker = noWorker
}

// Begin borrows a worker for new work. It reports false if the work is shed or cancelled. It is admitted as by Submit,
// but even in a burst waits at most twice maxWait.
func (t *Turn) Begin(cancel <-chan struct{}, maxWait time.Duration) bool {
	w := newWaiter()
	asked, first := task{waiter: w, kind: lendWorker}, t.scheduler.nextGroup()
	var late <-chan time.Time
	if !t.scheduler.offer(asked, first) {
		if !t.scheduler.admit(t.share, asked, first, maxWait) {
			return false
		}
		late = time.After(2 * maxWait)
	}
	return t.await(w, cancel, late)
}

// Wait gives up the worker, if the turn holds one, and waits for its share's next. It reports false if late,
// which may be nil, comes first.
func (t *Turn) Wait(late <-chan time.Time) bool {
	var home int
	if t.worker == noWorker {
		home = t.scheduler.nextGroup()
	} else {
		home = t.worker % len(t.scheduler.groups)
		t.giveUpWorker()
	}
	w := newWaiter()
	t.scheduler.resume(t.share, task{waiter: w, kind: lendWorker}, home)
	return t.await(w, nil, late)
}

func (t *Turn) await(w *waiter, cancel <-chan struct{}, late <-chan time.Time) bool {
	select {
	case t.worker = <-w.worker:
	case <-cancel:
	case <-late:
	}
	if t.worker == noWorker {
		if w.settle() {
			return false
		}
		t.worker = <-w.worker
	}
	t.scheduler.turns[t.worker] = t
	t.since = time.Now()
	return true
}

// waiter is a goroutine that waits for a worker.
type waiter struct {
	worker  chan int
	settled atomic.Bool
}

func newWaiter() *waiter { return &waiter{worker: make(chan int, 1)} }

// settle reports whether the caller is first: the worker that lends itself, or the waiter that leaves.
func (w *waiter) settle() bool { return !w.settled.Swap(true) }
