// Package locked is the scheduler that one would write first, written with care: one
// queue that all workers share, and a lock on each running graph. Benchmarks compare
// Trawl's scheduler with it on the same plans and operators.
package locked

import (
	"sync"
	"time"

	"github.com/trawl/trawl/dag"
)

type scheduler struct {
	mu      sync.Mutex
	filled  sync.Cond
	queue   []task
	head    int
	closed  bool
	workers int
	running sync.WaitGroup
	graphs  sync.Pool
}

type graph struct {
	*dag.Execution
	mu        sync.Mutex
	pending   []int32
	remaining int
}

type task struct {
	graph *graph
	node  int32
}

// New starts so many workers.
func New(workers int) dag.Scheduler {
	s := &scheduler{workers: workers, graphs: sync.Pool{New: func() any { return new(graph) }}}
	s.filled.L = &s.mu
	for id := range workers {
		s.running.Go(func() { s.work(id) })
	}
	return s
}

func (s *scheduler) Workers() int { return s.workers }

func (s *scheduler) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.filled.Broadcast()
	s.running.Wait()
}

func (s *scheduler) Submit(e *dag.Execution, _ time.Duration) {
	g := s.graphs.Get().(*graph)
	g.Execution = e
	g.pending = append(g.pending[:0], e.Graph.Inputs...)
	g.remaining = e.Graph.Size
	s.mu.Lock()
	s.push(g, e.Graph.Roots)
	s.mu.Unlock()
}

func (s *scheduler) Resume(*dag.Execution, int32) {
	panic("the baseline serves local tables only, so no node suspends")
}

func (s *scheduler) push(g *graph, nodes []int32) {
	if s.head > len(s.queue)/2 {
		s.queue, s.head = append(s.queue[:0], s.queue[s.head:]...), 0
	}
	for _, node := range nodes {
		s.queue = append(s.queue, task{g, node})
		s.filled.Signal()
	}
}

// exchange queues what the last node made ready and takes the next, under one lock.
func (s *scheduler) exchange(g *graph, ready []int32) (task, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.push(g, ready)
	for s.head == len(s.queue) {
		if s.closed {
			return task{}, false
		}
		s.filled.Wait()
	}
	s.head++
	return s.queue[s.head-1], true
}

func (s *scheduler) work(id int) {
	var ready []int32
	for t, ok := s.exchange(nil, nil); ok; t, ok = s.exchange(t.graph, ready) {
		g := t.graph
		g.Work.Run(t.node, id)
		ready = ready[:0]
		g.mu.Lock()
		for _, next := range g.Graph.Successors[t.node] {
			g.pending[next]--
			if g.pending[next] == 0 {
				ready = append(ready, next)
			}
		}
		g.remaining--
		done := g.remaining == 0
		g.mu.Unlock()
		if done {
			work := g.Work
			s.graphs.Put(g)
			work.Done(false)
		}
	}
}
