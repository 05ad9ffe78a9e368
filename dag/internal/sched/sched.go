// Package sched runs the nodes of many graphs on a few workers. It knows nothing of
// what a node does.
package sched

import (
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/internal/base/bit"
)

// Graph is the order in which nodes may run. It is shared by all its executions.
type Graph struct {
	Roots      []int32
	Successors [][]int32
	Inputs     []int32 // for each node, how many it waits for
	Size       int     // how many nodes run
}

// Work is what an execution does.
type Work interface {
	// Run runs a node on a worker. If it reports that the node is suspended, the
	// node ends with a call to the scheduler's Resume, or is run again after one to Wake.
	Run(node int32, worker int) (suspended bool)

	// Done is called once, after the last node or, if shed, instead of the first.
	Done(shed bool)
}

// Scheduler runs executions.
type Scheduler interface {
	// Submit starts an execution, or sheds it if it is expected to wait longer than maxWait, or in a burst twice that.
	Submit(e *Execution, maxWait time.Duration)

	// Resume ends a suspended node. It is not called from a worker.
	Resume(e *Execution, node int32)

	// Workers counts the workers, which are numbered from 0.
	Workers() int

	// Close stops the workers. Every execution must be done.
	Close()
}

// Execution is one run of a graph. It can be submitted again once it is done.
type Execution struct {
	Graph *Graph
	Work  Work
	Share *Share // may be nil

	// NeverSuspends lets the scheduler do without atomic operations until it hands a node to a second worker.
	NeverSuspends bool

	// Stalled, unless nil, is called on a worker whenever no node is left to run until a suspended one goes on.
	Stalled func()

	tasks     atomic.Int32 // queued or running; counted only for Stalled
	woken     woken
	pending   []int32      // for each node, its inputs that have not ended; atomic
	remaining atomic.Int32 // nodes that have not ended
	shedAfter time.Time    // zero unless it had to queue
	alone     bool
}

// Alone reports, to a node that is running, that no other goroutine has any part of the execution.
func (e *Execution) Alone() bool { return e.alone }

func (e *Execution) reset() {
	e.pending = append(e.pending[:0], e.Graph.Inputs...)
	e.remaining.Store(int32(e.Graph.Size))
	e.shedAfter, e.alone = time.Time{}, e.NeverSuspends
	if e.Stalled != nil {
		e.tasks.Store(1)
	}
}

// release counts a node's end in its successors, and appends those now ready.
func (e *Execution) release(node int32, ready []int32) []int32 {
	if e.alone {
		return releaseAlone(e.Graph.Successors[node], e.pending, ready)
	}
	for _, next := range e.Graph.Successors[node] {
		// The last input to end has no one to tell, so a plain load does for it.
		if pending := &e.pending[next]; atomic.LoadInt32(pending) == 1 || atomic.AddInt32(pending, -1) == 0 {
			ready = append(ready, next)
		}
	}
	return ready
}

// releaseAlone needs room in ready for one more than the graph's nodes. It does not branch on the counts, which the
// processor could not foresee.
func releaseAlone(successors, pending, ready []int32) []int32 {
	n, room := len(ready), ready[:cap(ready)]
	for _, next := range successors {
		left := pending[next] - 1
		pending[next], room[n] = left, next
		n += bit.Of(left == 0)
	}
	return room[:n]
}
