package sched

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/panjf2000/ants/v2"
	"golang.org/x/sys/cpu"
)

// groupSize workers share a queue: enough that a slow request does not hold up
// those behind it, and few enough that the queue is not fought over.
const groupSize = 4

// queueLength is far above what shedding lets wait.
const queueLength = 1 << 14

// Grouped is M groups of N/M workers, with a queue to each group. A request goes
// through a queue once. After that a worker goes on with the nodes that it made
// ready, and hands some off only when another worker is idle. What finds no idle
// worker waits in its group's backlog, which serves the shares fairly.
type Grouped struct {
	groups  []group
	turns   []*Turn // by worker; each is for whoever holds that worker
	common  *Share  // of executions that have none
	next    atomic.Uint32
	pool    *ants.Pool
	running sync.WaitGroup // counts workers
}

type group struct {
	queue   chan task // the tasks given to idle workers, and a mark for each in the backlog
	workers int
	idle    atomic.Int32 // workers waiting, less tasks queued
	backlog backlog
	_       cpu.CacheLinePad
}

type task struct {
	execution *Execution
	waiter    *waiter // of lendWorker
	node      int32
	kind      taskKind
}

type taskKind uint8

const (
	startGraph taskKind = iota
	runNode
	endNode
	wakeNodes
	lendWorker
	fromBacklog
)

// NewGrouped starts so many workers; 0 is one for each core.
func NewGrouped(workers int) *Grouped {
	if workers <= 0 {
		workers = runtime.GOMAXPROCS(0)
	}
	s := &Grouped{groups: make([]group, (workers+groupSize-1)/groupSize), turns: make([]*Turn, workers)}
	s.common = s.NewShare(1)
	s.pool, _ = ants.NewPool(0, ants.WithDisablePurge(true)) // it fails only on options that it is not given here
	for i := range s.groups {
		s.groups[i].queue = make(chan task, queueLength)
	}
	s.running.Add(workers)
	for worker := range workers {
		g := &s.groups[worker%len(s.groups)]
		g.workers++
		g.idle.Add(1)
		s.start(worker)
	}
	return s
}

// start has another goroutine serve as a worker.
func (s *Grouped) start(worker int) {
	_ = s.pool.Submit(func() { s.work(worker) }) // a pool of no fixed size takes all until it is released
}

// Workers implements Scheduler.
func (s *Grouped) Workers() int { return len(s.turns) }

// Backlog estimates how long the workers would take over the tasks that wait.
func (s *Grouped) Backlog() (total time.Duration) {
	for i := range s.groups {
		total += s.groups[i].backlog.cost()
	}
	return total / time.Duration(s.Workers())
}

// Close implements Scheduler.
func (s *Grouped) Close() {
	for i := range s.groups {
		close(s.groups[i].queue)
	}
	s.running.Wait()
	s.pool.Release()
}

// Submit implements Scheduler.
func (s *Grouped) Submit(e *Execution, maxWait time.Duration) {
	e.reset()
	e.Share = cmp.Or(e.Share, s.common)
	t, first := task{execution: e}, s.nextGroup()
	if s.offer(t, first) {
		return
	}
	if !s.admit(e.Share, t, first, maxWait) {
		e.Work.Done(true)
	}
}

// Resume implements Scheduler.
func (s *Grouped) Resume(e *Execution, node int32) {
	e.beginTask()
	s.resume(e.Share, task{execution: e, node: node, kind: endNode}, s.nextGroup())
}

func (s *Grouped) nextGroup() int { return int(s.next.Add(1) % uint32(len(s.groups))) }

// admit queues new work in a group, unless it reports that the work is shed.
func (s *Grouped) admit(share *Share, t task, home int, maxWait time.Duration) bool {
	g := &s.groups[home]
	admitted := g.backlog.admit(&share.accounts[home], t, g.workers, maxWait)
	if admitted {
		g.markBacklog()
	}
	return admitted
}

// resume gives work that has begun to an idle worker, or queues it in a group.
func (s *Grouped) resume(share *Share, t task, home int) {
	if g := &s.groups[home]; !s.offer(t, home) {
		g.backlog.resume(&share.accounts[home], t)
		g.markBacklog()
	}
}

func (g *group) markBacklog() {
	g.idle.Add(-1)
	g.queue <- task{kind: fromBacklog}
}

func (s *Grouped) anyIdle() bool {
	for i := range s.groups {
		if s.groups[i].idle.Load() > 0 {
			return true
		}
	}
	return false
}

// offer gives a task to an idle worker, looking from one group on. It never blocks.
func (s *Grouped) offer(t task, first int) bool {
	for range s.groups {
		g := &s.groups[first]
		if idle := g.idle.Load(); idle > 0 && g.idle.CompareAndSwap(idle, idle-1) {
			g.queue <- t
			return true
		}
		if first++; first == len(s.groups) {
			first = 0
		}
	}
	return false
}

// work serves as a worker until the scheduler closes, or another goroutine takes the worker over.
func (s *Grouped) work(worker int) {
	turn := &Turn{scheduler: s, worker: worker}
	s.turns[worker] = turn
	var ready []int32
	for {
		g := &s.groups[turn.worker%len(s.groups)]
		t, open := <-g.queue
		if !open {
			s.running.Done()
			return
		}
		if t.kind == fromBacklog {
			t = g.backlog.pop()
		}
		switch {
		case t.kind != lendWorker:
			ready = s.run(t, turn, ready[:0])
		case t.waiter.settle():
			t.waiter.worker <- turn.worker
			return
		default:
			g.idle.Add(1)
		}
	}
}

// run runs or sheds a task, and leaves the turn's worker idle.
func (s *Grouped) run(t task, turn *Turn, ready []int32) []int32 {
	e := t.execution
	turn.share, turn.since = e.Share, time.Now()
	shed := t.kind == startGraph && !e.shedAfter.IsZero() && turn.since.After(e.shedAfter)
	done := shed
	if shed {
		g, a := turn.account()
		g.backlog.noteShed(a, turn.since)
	} else {
		ready, done = s.drain(t, turn, ready)
		turn.endTask()
	}
	g, _ := turn.account()
	backlog := g.idle.Add(1) <= 0
	if done {
		e.Work.Done(shed)
	}
	// Busy workers hold every core, and Go would let the goroutine that was just
	// answered wait for a whole time slice.
	if backlog {
		runtime.Gosched()
	}
	return ready
}

// drain runs a task and all that follows from it here. It reports whether that
// ended the execution; if not, the execution may be in use elsewhere already.
func (s *Grouped) drain(t task, turn *Turn, ready []int32) ([]int32, bool) {
	e, ended, home := t.execution, int32(0), turn.worker%len(s.groups)
	ready = slices.Grow(ready, len(e.pending)+1)
	switch t.kind {
	case startGraph:
		ready = append(ready, e.Graph.Roots...)
	case runNode:
		ready = append(ready, t.node)
	case endNode:
		ready, ended = e.release(t.node, ready), 1
	case wakeNodes:
		ready = e.woken.moveTo(ready)
	}
	// Holding one extra count keeps the execution alive while this worker reads it,
	// even if every node that it starts is suspended and ends elsewhere.
	e.remaining.Add(1)
	for len(ready) > 0 {
		node := ready[len(ready)-1]
		ready = ready[:len(ready)-1]
		for len(ready) > 0 && s.anyIdle() && s.handOff(e, ready[len(ready)-1], home) {
			ready = ready[:len(ready)-1]
		}
		if !e.Work.Run(node, turn.worker) {
			ready = e.release(node, ready)
			ended++
		}
	}
	e.endTask()
	return ready, e.remaining.Add(-ended-1) == 0
}
