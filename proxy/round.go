package proxy

import (
	"cmp"
	"fmt"
	"time"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

// round is what one read of a table asks of the shards: at most one thing of each. It lies in its node's arena.
type round struct {
	*view
	fanout
	call *table.Call
}

var (
	roundKind       = arena.NewKind[round]()
	pendingReadKind = arena.NewKind[pendingRead]()
)

func (v *view) newRound(c *table.Call, kind fb.ReadKind) *round {
	r := roundKind.New(c.Arena)
	r.view, r.call = v, c
	r.fanout = fanout{kind: kind, deadline: v.deadlineOf(c), reads: pendingReadKind.Make(c.Arena, v.Count())}
	return r
}

// deadlineOf returns how long a read waits for other shards.
func (v *view) deadlineOf(c *table.Call) time.Time {
	deadline := c.Meter.(table.Clock).Due()
	if v.partial { // leave time to go on without a shard that is silent
		return deadline.Add(-time.Until(deadline) / 3)
	}
	return deadline
}

// add says what to ask of one shard.
func (r *round) add(shard int, what read) {
	pending := &r.reads[shard]
	pending.read = what
	pending.kind, pending.now = r.kind, r.call.Time
	pending.asked = true
	if r.partial {
		pending.err = r.lossOf(shard)
	}
	if shard != r.shard && pending.err == nil {
		r.include(shard)
	}
}

// run asks the shards, and runs meanwhile, unless that is nil, while they work.
// It passes each answer that there is to read, in the order of shards.
func (r *round) run(meanwhile func() error, read func(shard int, answer wire.Table)) error {
	if own := &r.reads[r.shard]; own.asked && own.err == nil {
		meanwhile = r.askOwnShard
	}
	if err := r.exchange(meanwhile); err != nil {
		return err
	}
	for shard := range r.reads {
		if pending := &r.reads[shard]; pending.err != nil {
			if err := r.fail(shard, pending.err); err != nil {
				return err
			}
		} else if pending.asked {
			read(shard, pending.answer)
			if pending.answer.Err() != nil {
				return fmt.Errorf("shard %d: %w", shard, wire.ErrDamagedReply)
			}
		}
	}
	return nil
}

func (r *round) exchange(meanwhile func() error) error {
	waiter := waiterOf(r.call)
	_, alone := waiter.(*blockingWaiter)
	if r.open > 0 && !alone {
		r.refreshAhead(r.call)
	}
	r.batcher.submit(&r.fanout, !alone)
	defer r.batcher.remove(&r.fanout)
	if meanwhile != nil {
		r.batcher.await(&r.fanout, sent, waiter)
		if err := meanwhile(); err != nil {
			return err
		}
	}
	r.batcher.await(&r.fanout, settled, waiter)
	return nil
}

func waiterOf(c *table.Call) table.Waiter {
	if coroutine := c.Meter.(table.Staged).Coroutine(); coroutine != nil {
		return coroutine
	}
	return &blockingWaiter{call: c, wake: make(chan struct{}, 1)}
}

// blockingWaiter is the table.Waiter of a read that has a goroutine to itself.
type blockingWaiter struct {
	call *table.Call
	wake chan struct{}
}

func (s *blockingWaiter) Park() {
	s.call.Rest()
	<-s.wake
}

func (s *blockingWaiter) Wake() { s.wake <- struct{}{} }

// askOwnShard goes the way of another shard's call, less the network.
func (r *round) askOwnShard() error {
	pending, h := &r.reads[r.shard], r.batcher.header
	h.shard, pending.timeout = r.shard, time.Until(r.deadline)
	r.call.Rest()
	message := encodeCall(h, 1, func(int) *read { return &pending.read }).Take()
	reply, err := r.cluster.responder.answer(r.batcher.ctx, message, nil)
	if pending.err = err; err == nil {
		wire.Root(reply.Take()).Each(replyAnswers, func(t wire.Table) {
			pending.answer, pending.err = t.Table(answerBody), failureOf(t)
		})
	}
	return nil
}

// fail returns the error of a round in which a shard failed, or nil if it may go on without.
func (r *round) fail(shard int, err error) error {
	if stopped := cmp.Or(r.call.Meter.Spend(0), r.batcher.ctx.Err()); stopped != nil {
		return stopped
	}
	switch cause := fault.From(err); {
	case cause.Node != "", cause.Code == fault.BadRequest, cause.Code == fault.TooLarge:
		return err // the request's own fault, which reads as it would on one server
	case cause.Code == fault.Unauthorized:
		err = fault.New(fault.Unavailable, "its tokens differ from this node's")
	}
	r.lose(shard, err)
	if r.partial {
		r.call.Meter.(table.Partial).LoseShard(shard)
		return nil
	}
	return fmt.Errorf("shard %d: %w", shard, err)
}
