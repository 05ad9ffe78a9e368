package proxy

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/parallel"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

// round is the calls that one read of a table makes: at most one to each shard.
type round struct {
	*view
	call     *table.Call
	kind     fb.CallKind
	deadline time.Time
	messages [][]byte // by shard
}

func (v *view) newRound(c *table.Call, kind fb.CallKind) *round {
	r := &round{view: v, call: c, kind: kind, deadline: c.Meter.(table.Clock).Due(), messages: make([][]byte, v.Count())}
	if v.partial { // leave time to go on without a shard that is silent
		r.deadline = r.deadline.Add(-time.Until(r.deadline) / 3)
	}
	return r
}

// add finishes the call to one shard.
func (r *round) add(b *wire.Builder, shard int, body callBody) {
	r.messages[shard] = encodeCall(b, header{
		kind: r.kind, shard: shard, shards: r.Count(), release: r.Release(), stamp: r.Stamp(),
		timeout: time.Until(r.deadline), traceID: r.traceID, now: r.call.Time,
	}, body)
}

// run makes the calls at once, and runs meanwhile, unless that is nil, while they are
// under way. It passes each reply that there is to read, in the order of shards.
func (r *round) run(meanwhile func() error, read func(shard int, reply wire.Table)) error {
	ctx, cancel := context.WithDeadline(r.ctx, r.deadline)
	defer cancel()
	outcomes := make([]outcome, len(r.messages))
	mine := -1 // the call that this goroutine makes itself
	var calls sync.WaitGroup
	for shard, message := range r.messages {
		switch {
		case message == nil:
		case meanwhile == nil && mine < 0:
			mine = shard
		default:
			calls.Go(func() {
				parallel.GrowStack()
				outcomes[shard] = r.ask(ctx, shard)
			})
		}
	}
	if mine >= 0 {
		r.call.Rest()
		outcomes[mine] = r.ask(ctx, mine)
	} else if meanwhile != nil {
		if err := meanwhile(); err != nil {
			return err
		}
	}
	r.call.Rest()
	calls.Wait()
	for shard, o := range outcomes {
		if o.err != nil {
			if err := r.fail(shard, o.err); err != nil {
				return err
			}
		} else if o.reply != nil {
			reply := wire.Root(o.reply)
			read(shard, reply)
			if reply.Err() != nil {
				return fmt.Errorf("shard %d: %w", shard, wire.ErrDamagedReply)
			}
		}
	}
	return nil
}

func (r *round) ask(ctx context.Context, shard int) outcome {
	if shard == r.shard {
		call := wire.Root(r.messages[shard])
		reply, err := r.cluster.responder.answer(ctx, readHeader(call), call)
		if err != nil {
			return outcome{err: err}
		}
		return outcome{reply: reply.Take()}
	}
	if r.partial {
		if err := r.lossOf(shard); err != nil {
			return outcome{err: err}
		}
	}
	to := r.cluster.routes.Load().replicas[assignment{r.Release(), shard}]
	if to == nil {
		return outcome{err: fault.New(fault.Unavailable, "no replica is serving release %s", r.Release())}
	}
	return r.cluster.caller.call(ctx, to, r.kind, r.messages[shard])
}

// fail returns the error of a round in which a shard failed, or nil if it may go on without.
func (r *round) fail(shard int, err error) error {
	if stopped := cmp.Or(r.call.Meter.Spend(0), r.ctx.Err()); stopped != nil {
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
