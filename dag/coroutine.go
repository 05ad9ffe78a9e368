package dag

import (
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/dag/internal/plan"
	"github.com/trawl/trawl/dag/internal/sched"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
)

// coroutine runs nodes that read sharded tables, one after another. A worker switches to it, and gets control back
// when the node ends or has to wait, so a node whose keys all lie here costs no hand-over between threads.
// It implements op.Pacer and table.Waiter.
type coroutine struct {
	*op.Context
	run     *run
	node    *plan.Node
	worker  int // that the node began on
	turn    *sched.Turn
	state   atomic.Int32
	ownTemp *arena.Arena // the context's own Temp, once the node has waited

	next  func() (ended, _ bool)
	stop  func()
	yield func(ended bool) bool
}

// The states of a coroutine. It may be woken before its worker has seen it park.
const (
	onWorker = iota
	parked
	woken
)

// spareContexts lets the garbage collector have the arenas that idle coroutines would keep.
var spareContexts = sync.Pool{New: func() any { return op.NewContext() }}

func newCoroutine() *coroutine {
	c := new(coroutine)
	c.next, c.stop = iter.Pull(func(yield func(bool) bool) {
		c.yield = yield
		for more := true; more; more = yield(true) {
			if err := c.run.executeNode(c.Context, c.node, c.node.Run, c.worker); err != nil {
				c.run.fail(err)
			} else {
				_ = c.Work(stepsOf(c.Context, c.node)) // as in run.Run
			}
		}
	})
	return c
}

// runCoroutine begins a node, or goes on with it, until it ends or waits.
func (r *run) runCoroutine(n *plan.Node, worker int) (suspended bool) {
	c := r.coroutines[n.Index]
	if c == nil {
		if r.Stopped() {
			return false
		}
		c = r.runner.coroutines.get()
		c.run, c.node, c.worker = r, n, worker
		c.Context = spareContexts.Get().(*op.Context)
		c.Pacer, c.Waiter = c, c
		c.Join(&r.Request, r.memory.ofNode(n.Index))
		c.Prefetches = n.Prefetches
		r.coroutines[n.Index] = c
	}
	c.turn = r.runner.grouped.TurnOf(worker)
	for {
		c.state.Store(onWorker)
		if ended, _ := c.next(); ended {
			break
		}
		if c.state.CompareAndSwap(onWorker, parked) {
			return true
		}
	}
	r.coroutines[n.Index] = nil
	if c.ownTemp != nil {
		c.Temp.Release()
		c.Temp, c.ownTemp = c.ownTemp, nil
		c.Temp.Reset()
	}
	c.View = nil
	spareContexts.Put(c.Context)
	c.Context, c.run, c.node = nil, nil, nil
	r.runner.coroutines.put(c)
	return false
}

// Pace implements op.Pacer.
func (c *coroutine) Pace(now time.Time) error {
	if c.turn.Over(now) {
		c.turn.Wait(nil)
	}
	return nil
}

// Rest implements op.Pacer. A coroutine waits only in Park.
func (*coroutine) Rest() {}

// Park implements table.Waiter.
func (c *coroutine) Park() {
	c.yield(false)
	// Most of a node's work follows its wait. Those that wake together end one after another, so each finds in the
	// cache the memory that the last has used.
	if c.ownTemp == nil {
		c.ownTemp, c.Temp = c.Temp, wokenArenas.Get()
	}
}

var wokenArenas arena.Pool

// Wake implements table.Waiter.
func (c *coroutine) Wake() {
	if c.state.Swap(woken) == parked {
		c.run.runner.grouped.Wake(&c.run.execution, int32(c.node.Index))
	}
}

// mostIdleCoroutines bounds the goroutines that a burst leaves behind.
const mostIdleCoroutines = 256

// coroutines keeps those that are idle. A sync.Pool would drop them without ending their goroutines.
type coroutines struct {
	mu   sync.Mutex
	idle []*coroutine
}

func (p *coroutines) get() *coroutine {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return newCoroutine()
	}
	last := len(p.idle) - 1
	c := p.idle[last]
	p.idle[last], p.idle = nil, p.idle[:last]
	return c
}

func (p *coroutines) put(c *coroutine) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == mostIdleCoroutines {
		c.stop()
		return
	}
	p.idle = append(p.idle, c)
}

func (p *coroutines) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		c.stop()
	}
	p.idle = nil
}
