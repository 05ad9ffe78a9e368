package proxy

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

// caller calls the replicas of other shards.
type caller struct {
	budget    budget
	latencies [callKinds]latency

	calls, sent, received, secondTries atomic.Int64 // for the status
}

// budget holds second tries to a tenth of all calls, beyond a burst, so that they cannot
// finish off a shard that is struggling. It counts what is owed, in calls.
type budget struct{ debt atomic.Int64 }

const (
	callsPerTry = 10

	// A call that is only slow may not use up what one that has failed will need.
	burstIfSlow, burstIfFailed = 100, 500
)

func (b *budget) earn() {
	if b.debt.Load() > 0 {
		b.debt.Add(-1)
	}
}

func (b *budget) take(burst int64) bool {
	if b.debt.Add(callsPerTry) > burst*callsPerTry {
		b.debt.Add(-callsPerTry)
		return false
	}
	return true
}

// latency is moving means of how long calls take and how much that varies, as in TCP.
// An update that is lost to a race does no harm.
type latency struct{ mean, deviation atomic.Int64 }

func (l *latency) observe(took time.Duration) {
	mean, deviation := l.mean.Load(), l.deviation.Load()
	off := int64(took) - mean
	l.mean.Store(mean + off/16)
	l.deviation.Store(deviation + (max(off, -off)-deviation)/16)
}

// unusual is the time past which a call is much slower than usual.
func (l *latency) unusual() time.Duration {
	const least = 5 * time.Millisecond // a garbage collection or a time slice may take as long
	return max(least, time.Duration(2*l.mean.Load()+4*l.deviation.Load()))
}

type outcome struct {
	reply []byte
	err   error
}

// call asks one replica and, if that fails or is slow, one other. ctx has a deadline.
func (c *caller) call(ctx context.Context, to *replicas, kind fb.CallKind, message []byte) outcome {
	c.budget.earn()
	first := to.choose(nil)
	if len(to.members) == 1 {
		return c.attempt(ctx, first, kind, message)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	again := func() outcome {
		c.secondTries.Add(1)
		return c.attempt(ctx, to.choose(first.conn), kind, message)
	}
	deadline, _ := ctx.Deadline()
	failed, hedged := make(chan struct{}), make(chan outcome, 1)
	hedge := time.AfterFunc(min(c.latencies[kind].unusual(), time.Until(deadline)/4), func() {
		defer close(hedged)
		if !c.mayHedge(ctx, first, failed) {
			return
		}
		if o := again(); o.err == nil {
			first.conn.Eject()
			hedged <- o
			cancel()
		}
	})
	o := c.attempt(ctx, first, kind, message)
	begun := !hedge.Stop()
	switch {
	case o.err == nil:
	case !begun && mayRetry(o.err) && c.budget.take(burstIfFailed):
		return again()
	case begun:
		if mayRetry(o.err) {
			close(failed)
		} else {
			cancel()
		}
		if second, ok := <-hedged; ok {
			return second
		}
	}
	return o
}

// mayHedge waits, if slow calls have spent their budget, until this one is as good as failed.
func (c *caller) mayHedge(ctx context.Context, slow *member, failed <-chan struct{}) bool {
	if c.budget.take(burstIfSlow) {
		return true
	}
	slow.conn.Eject()
	deadline, _ := ctx.Deadline()
	select {
	case <-ctx.Done():
		return false
	case <-failed:
	case <-time.After(time.Until(deadline) / 2):
	}
	return c.budget.take(burstIfFailed)
}

func mayRetry(err error) bool {
	code := fault.From(err).Code
	return code == fault.Unavailable || code == fault.Internal
}

func (c *caller) attempt(ctx context.Context, to *member, kind fb.CallKind, message []byte) (o outcome) {
	began := time.Now()
	o.err = to.conn.Call(ctx, wire.ShardCallMethod, message, func(reply []byte) (bool, error) {
		o.reply = reply
		return false, wire.Root(reply).ReplyErr()
	})
	c.calls.Add(1)
	c.sent.Add(int64(len(message)))
	c.received.Add(int64(len(o.reply)))
	switch {
	case o.err == nil:
		c.latencies[kind].observe(time.Since(began))
	case fault.From(o.err).Code == fault.Unavailable:
		to.beatSoon() // the connection has ejected it
	}
	return o
}
