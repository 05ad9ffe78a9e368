package sched

import (
	"runtime"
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
// ready, and hands some off only when another worker is idle.
type Grouped struct {
	groups  []group
	workers int
	turn    atomic.Uint32
	pool    *ants.Pool
	running sync.WaitGroup
}

type group struct {
	queue   chan task
	workers int32
	idle    atomic.Int32 // workers waiting, less tasks queued
	cost    atomic.Int64 // a moving mean of the nanoseconds that a task takes
	_       cpu.CacheLinePad
}

type task struct {
	execution *Execution
	node      int32
	kind      taskKind
}

type taskKind uint8

const (
	startGraph taskKind = iota
	runNode
	endNode
)

// NewGrouped starts so many workers; 0 is one for each core.
func NewGrouped(workers int) *Grouped {
	if workers <= 0 {
		workers = runtime.GOMAXPROCS(0)
	}
	s := &Grouped{groups: make([]group, (workers+groupSize-1)/groupSize), workers: workers}
	// The pool fails only on options that it is not given here, and Submit only on
	// more tasks than the pool's size.
	s.pool, _ = ants.NewPool(workers, ants.WithNonblocking(true), ants.WithDisablePurge(true))
	for i := range s.groups {
		s.groups[i].queue = make(chan task, queueLength)
	}
	for id := range workers {
		g := &s.groups[id%len(s.groups)]
		g.workers++
		g.idle.Add(1)
		s.running.Add(1)
		_ = s.pool.Submit(func() {
			defer s.running.Done()
			s.work(id, g)
		})
	}
	return s
}

// Workers implements Scheduler.
func (s *Grouped) Workers() int { return s.workers }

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
	first := int(s.turn.Add(1) % uint32(len(s.groups)))
	if s.offer(task{execution: e}, first) {
		return
	}
	g := &s.groups[first]
	ahead := int64(-g.idle.Load())
	wait := time.Duration(ahead * g.cost.Load() / int64(g.workers))
	if ahead >= queueLength/2 || ahead > int64(g.workers) && wait > maxWait {
		e.Work.Done(true)
		return
	}
	// The estimate may be wrong, so the worker looks at the clock too.
	e.shedAfter = time.Now().Add(2 * maxWait)
	g.push(task{execution: e})
}

// Resume implements Scheduler.
func (s *Grouped) Resume(e *Execution, node int32) {
	t, first := task{e, node, endNode}, int(s.turn.Add(1)%uint32(len(s.groups)))
	if !s.offer(t, first) {
		s.groups[first].push(t)
	}
}

func (g *group) push(t task) {
	g.idle.Add(-1)
	g.queue <- t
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

func (s *Grouped) work(id int, g *group) {
	var ready []int32
	for t := range g.queue {
		began := time.Now()
		e := t.execution
		shed := t.kind == startGraph && !e.shedAfter.IsZero() && began.After(e.shedAfter)
		done := shed
		if !shed {
			ready, done = s.drain(t, id, ready[:0])
			cost := g.cost.Load()
			took := min(int64(time.Since(began)), 8*cost+int64(time.Millisecond)) // one stall says little of the next task
			g.cost.Store(cost + (took-cost)/16)
		}
		backlog := g.idle.Add(1) <= 0
		if done {
			e.Work.Done(shed)
		}
		// Busy workers hold every core, and Go would let the goroutine that was just
		// answered wait for a whole time slice.
		if backlog {
			runtime.Gosched()
		}
	}
}

// drain runs a task and all that follows from it here. It reports whether that
// ended the execution; if not, the execution may be in use elsewhere already.
func (s *Grouped) drain(t task, id int, ready []int32) ([]int32, bool) {
	e, ended, home := t.execution, int32(0), id%len(s.groups)
	switch t.kind {
	case startGraph:
		ready = append(ready, e.Graph.Roots...)
	case runNode:
		ready = append(ready, t.node)
	case endNode:
		ready, ended = e.release(t.node, ready), 1
	}
	// Holding one extra count keeps the execution alive while this worker reads it,
	// even if every node that it starts is suspended and ends elsewhere.
	e.remaining.Add(1)
	for len(ready) > 0 {
		node := ready[len(ready)-1]
		ready = ready[:len(ready)-1]
		for len(ready) > 0 && s.offer(task{e, ready[len(ready)-1], runNode}, home) {
			ready = ready[:len(ready)-1]
		}
		if !e.Work.Run(node, id) {
			ready = e.release(node, ready)
			ended++
		}
	}
	return ready, e.remaining.Add(-ended-1) == 0
}
