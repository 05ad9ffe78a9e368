package dag

import (
	"sync"
	"time"

	"github.com/trawl/trawl/dag/internal/sched"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
)

// paced is a context whose long work takes turns with that of other DAGs. It implements op.Pacer.
type paced struct {
	*op.Context
	run *run

	// On a worker.
	node    int
	worker  int         // that the node began on, or offWorkers
	gaveWay *sched.Turn // nil until it has; the context then no longer belongs to that worker

	// Off the workers.
	borrowed sched.Turn
	maxWait  time.Duration // unless 0, the work has yet to be admitted
}

func newPaced() *paced {
	p := &paced{Context: op.NewContext(), worker: offWorkers}
	p.Pacer = p
	return p
}

var sparePaced = sync.Pool{New: func() any { return newPaced() }}

func (p *paced) joinOffWorkers(r *run, memory *arena.Arena) *op.Context {
	p.run = r
	p.worker, p.maxWait = offWorkers, 0
	p.borrowed = r.runner.grouped.NewTurn(r.execution.Share)
	p.Join(&r.Request, memory)
	return p.Context
}

// Pace implements op.Pacer.
func (p *paced) Pace(now time.Time) error {
	switch {
	case p.run.runner.grouped == nil:
	case p.worker != offWorkers:
		p.paceWorker(now)
	case !p.borrowed.Over(now):
	case p.maxWait > 0:
		if !p.borrowed.Begin(nil, p.maxWait) {
			return errOverloaded
		}
		p.maxWait = 0
	case !p.borrowed.Wait(time.After(time.Until(p.Deadline))):
		return op.ErrRequestTimeout
	}
	return nil
}

func (p *paced) paceWorker(now time.Time) {
	runner, turn := p.run.runner, p.gaveWay
	if turn == nil {
		turn = runner.grouped.TurnOf(p.worker)
	}
	if !turn.Over(now) {
		return
	}
	if p.gaveWay == nil {
		p.gaveWay = turn
		runner.workers[p.worker] = sparePaced.Get().(*paced)
		p.run.memory.setAside(p.worker, p.node)
	}
	turn.Wait(nil) // the scheduler needs the goroutine back on a worker, even to end the run
}

// Rest implements op.Pacer. Only what runs off the workers ever waits.
func (p *paced) Rest() { p.borrowed.Rest() }

// leave ends a node that ran on a worker.
func (p *paced) leave() {
	if p.gaveWay == nil {
		p.View = nil // an idle worker must not keep an old release in memory
		return
	}
	p.leaveOtherWorker()
}

func (p *paced) leaveOtherWorker() {
	p.run.memory.putBack(p.gaveWay.Worker(), p.node)
	p.gaveWay = nil
	p.retire()
}

// retire makes a spare of a context that no worker has.
func (p *paced) retire() {
	p.View = nil
	p.run = nil
	sparePaced.Put(p)
}
