package proxy

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/wire"
)

// traffic counts for the node's status.
type traffic struct{ calls, sent, received, secondTries, served, shed atomic.Int64 }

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
func (p *Proxy) call(ctx context.Context, replicas []replica, k kind, message []byte) outcome {
	p.budget.earn()
	first := choose(replicas, nil)
	if len(replicas) == 1 {
		return p.attempt(ctx, first, k, message)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	again := func() outcome {
		p.traffic.secondTries.Add(1)
		return p.attempt(ctx, choose(replicas, first), k, message)
	}
	deadline, _ := ctx.Deadline()
	failed, hedged := make(chan struct{}), make(chan outcome, 1)
	hedge := time.AfterFunc(min(p.latencies[k].unusual(), time.Until(deadline)/4), func() {
		defer close(hedged)
		if !p.mayHedge(ctx, first, failed) {
			return
		}
		if o := again(); o.err == nil {
			first.shun()
			hedged <- o
			cancel()
		}
	})
	o := p.attempt(ctx, first, k, message)
	begun := !hedge.Stop()
	switch {
	case o.err == nil:
	case !begun && mayRetry(o.err) && p.budget.take(burstIfFailed):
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
func (p *Proxy) mayHedge(ctx context.Context, slow *peer, failed <-chan struct{}) bool {
	if p.budget.take(burstIfSlow) {
		return true
	}
	slow.shun()
	deadline, _ := ctx.Deadline()
	select {
	case <-ctx.Done():
		return false
	case <-failed:
	case <-time.After(time.Until(deadline) / 2):
	}
	return p.budget.take(burstIfFailed)
}

func mayRetry(err error) bool {
	code := fault.From(err).Code
	return code == fault.Unavailable || code == fault.Internal
}

func (p *Proxy) attempt(ctx context.Context, to *peer, k kind, message []byte) (o outcome) {
	began := time.Now()
	o.err = to.conn.Call(ctx, callMethod, message, func(reply []byte) (bool, error) {
		o.reply = reply
		return false, wire.Root(reply).ReplyErr()
	})
	p.traffic.calls.Add(1)
	p.traffic.sent.Add(int64(len(message)))
	p.traffic.received.Add(int64(len(o.reply)))
	switch {
	case o.err == nil:
		p.latencies[k].observe(time.Since(began))
	case fault.From(o.err).Code == fault.Unavailable:
		to.shun()
		to.greetSoon()
	}
	return o
}
