package dag

import (
	"sync/atomic"

	"github.com/trawl/trawl/internal/base/arena"
)

// memory is a run's arenas. None is shared by two goroutines, and most are taken on first use.
type memory struct {
	byWorker []*arena.Arena // then the caller's
	byNode   []*arena.Arena // of those that ran off the workers, or gave way
	anyNode  atomic.Bool

	// early serves what precedes the queue, where a pooled arena would lie idle and large.
	early arena.Arena
}

var workerArenas, callerArenas, nodeArenas arena.Pool

func (m *memory) ofWorker(worker int) *arena.Arena {
	if a := m.byWorker[worker]; a != nil {
		return a
	}
	return m.takeForWorker(worker)
}

//go:noinline
func (m *memory) takeForWorker(worker int) *arena.Arena {
	m.byWorker[worker] = workerArenas.Get()
	return m.byWorker[worker]
}

func (m *memory) ofCaller() *arena.Arena {
	own := &m.byWorker[len(m.byWorker)-1]
	if *own == nil {
		*own = callerArenas.Get()
	}
	return *own
}

// ofNode is called at most once for each node.
func (m *memory) ofNode(index int) *arena.Arena {
	m.byNode[index] = nodeArenas.Get()
	m.anyNode.Store(true)
	return m.byNode[index]
}

// setAside keeps a worker's arena for a node that leaves the worker midway.
func (m *memory) setAside(worker, index int) {
	m.byNode[index], m.byWorker[worker] = m.byWorker[worker], nil
	m.anyNode.Store(true)
}

// putBack gives it to the worker on which the node ended, unless that has a larger one, so that what the
// request has taken still counts against limits.scratch_bytes.
func (m *memory) putBack(worker, index int) {
	if m.byWorker[worker].Grown() <= m.byNode[index].Grown() {
		m.byNode[index], m.byWorker[worker] = m.byWorker[worker], m.byNode[index]
	}
}

func (m *memory) release() {
	m.early.Reset()
	releaseArenas(m.byWorker)
	if m.anyNode.Swap(false) {
		releaseArenas(m.byNode)
	}
}

func releaseArenas(arenas []*arena.Arena) {
	for i, a := range arenas {
		if a != nil {
			a.Release()
			arenas[i] = nil
		}
	}
}
