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
	parcel
	call *table.Call
}

var (
	roundKind    = arena.NewKind[round]()
	questionKind = arena.NewKind[question]()
)

func (v *view) newRound(c *table.Call, kind fb.ReadKind) *round {
	r := roundKind.New(c.Arena)
	r.view, r.call = v, c
	r.parcel = parcel{kind: kind, deadline: v.deadlineOf(c), questions: questionKind.Make(c.Arena, v.Count())}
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
	a := &r.questions[shard]
	a.read = what
	a.kind, a.now = r.kind, r.call.Time
	a.asked = true
	if r.partial {
		a.err = r.lossOf(shard)
	}
	if shard != r.shard && a.err == nil {
		r.include(shard)
	}
}

// run asks the shards, and runs meanwhile, unless that is nil, while they work.
// It passes each answer that there is to read, in the order of shards.
func (r *round) run(meanwhile func() error, read func(shard int, answer wire.Table)) error {
	if own := &r.questions[r.shard]; own.asked && own.err == nil {
		meanwhile = r.askOwnShard
	}
	if err := r.exchange(meanwhile); err != nil {
		return err
	}
	for shard := range r.questions {
		if a := &r.questions[shard]; a.err != nil {
			if err := r.fail(shard, a.err); err != nil {
				return err
			}
		} else if a.asked {
			read(shard, a.answer)
			if a.answer.Err() != nil {
				return fmt.Errorf("shard %d: %w", shard, wire.ErrDamagedReply)
			}
		}
	}
	return nil
}

func (r *round) exchange(meanwhile func() error) error {
	waiter := waiterOf(r.call)
	_, alone := waiter.(*sleeper)
	if r.open > 0 && !alone {
		r.refreshAhead(r.call)
	}
	r.outbox.post(&r.parcel, !alone)
	defer r.outbox.withdraw(&r.parcel)
	if meanwhile != nil {
		r.outbox.await(&r.parcel, sent, waiter)
		if err := meanwhile(); err != nil {
			return err
		}
	}
	r.outbox.await(&r.parcel, settled, waiter)
	return nil
}

func waiterOf(c *table.Call) table.Waiter {
	if coroutine := c.Meter.(table.Staged).Coroutine(); coroutine != nil {
		return coroutine
	}
	return &sleeper{call: c, wake: make(chan struct{}, 1)}
}

// sleeper is the table.Waiter of a read that has a goroutine to itself.
type sleeper struct {
	call *table.Call
	wake chan struct{}
}

func (s *sleeper) Park() {
	s.call.Rest()
	<-s.wake
}

func (s *sleeper) Wake() { s.wake <- struct{}{} }

// askOwnShard goes the way of another shard's call, less the network.
func (r *round) askOwnShard() error {
	a, h := &r.questions[r.shard], r.outbox.header
	h.shard, a.timeout = r.shard, time.Until(r.deadline)
	r.call.Rest()
	reply, err := r.cluster.responder.answer(r.outbox.ctx, encodeCall(h, 1, func(int) *read { return &a.read }).Take(), nil)
	if a.err = err; err == nil {
		wire.Root(reply.Take()).Each(replyAnswers, func(t wire.Table) { a.answer, a.err = t.Table(answerBody), failureOf(t) })
	}
	return nil
}

// fail returns the error of a round in which a shard failed, or nil if it may go on without.
func (r *round) fail(shard int, err error) error {
	if stopped := cmp.Or(r.call.Meter.Spend(0), r.outbox.ctx.Err()); stopped != nil {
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
