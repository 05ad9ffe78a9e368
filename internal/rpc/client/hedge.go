package client

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
)

// Budget holds further tries to a tenth of all calls, beyond a burst, so that they cannot
// finish off nodes that are struggling. It counts what is owed, in calls.
type Budget struct{ debt atomic.Int64 }

const (
	callsPerTry = 10

	// A call that is only slow may not use up what one that has failed will need.
	burstIfSlow, burstIfFailed = 100, 500
)

// MostTries outlasts the loss of two nodes at once.
const MostTries = 3

// Earn counts a call.
func (b *Budget) Earn() {
	if b.debt.Load() > 0 {
		b.debt.Add(-1)
	}
}

// TakeIfSlow reports whether a slow call may be tried on another node too.
func (b *Budget) TakeIfSlow() bool { return b.take(burstIfSlow) }

// TakeIfFailed reports whether a failed call may be tried on another node.
func (b *Budget) TakeIfFailed() bool { return b.take(burstIfFailed) }

func (b *Budget) take(burst int64) bool {
	if b.debt.Add(callsPerTry) > burst*callsPerTry {
		b.debt.Add(-callsPerTry)
		return false
	}
	return true
}

// Latency is moving means of how long calls take and how much that varies, as in TCP.
// An update that is lost to a race does no harm.
type Latency struct{ mean, deviation atomic.Int64 }

// Observe takes the time of a call that succeeded.
func (l *Latency) Observe(took time.Duration) {
	mean, deviation := l.mean.Load(), l.deviation.Load()
	off := int64(took) - mean
	l.mean.Store(mean + off/16)
	l.deviation.Store(deviation + (max(off, -off)-deviation)/16)
}

// HedgeAfter is the time past which a call is much slower than usual, or has used a quarter of what it had left.
func (l *Latency) HedgeAfter(left time.Duration) time.Duration {
	const least = 5 * time.Millisecond // a garbage collection or a time slice may take as long
	return min(left/4, max(least, time.Duration(2*l.mean.Load()+4*l.deviation.Load())))
}

// Hedger makes calls that do no harm if they are repeated. Its zero value needs only a Pool.
type Hedger struct {
	Pool    *Pool
	budget  Budget
	latency Latency
}

// Attempt calls one node. It must end soon after ctx does, and may run beside another.
type Attempt func(ctx context.Context, conn *Conn) ([]byte, error)

type outcome struct {
	conn  *Conn
	reply []byte
	err   error
}

// Call asks one node and, if that is slow or unavailable, others. The first reply wins. ctx has a deadline.
func (h *Hedger) Call(ctx context.Context, attempt Attempt) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var tried []*Conn
	live, outcomes := 0, make(chan outcome, MostTries)
	start := func() error {
		conn, err := h.Pool.pick("", tried...)
		if err == nil {
			tried = append(tried, conn)
			live++
			go func() { outcomes <- h.try(ctx, conn, attempt) }()
		}
		return err
	}
	h.budget.Earn()
	err := start()
	deadline, _ := ctx.Deadline()
	slow := time.After(h.latency.HedgeAfter(time.Until(deadline)))
	for live > 0 {
		select {
		case <-slow:
			if len(tried) == 1 && h.Pool.Len() > 1 && h.budget.TakeIfSlow() {
				_ = start() // the first goes on if there is no other
			}
		case o := <-outcomes:
			live--
			if o.err == nil && o.conn != tried[0] {
				tried[0].Eject()
			}
			if o.err == nil || fault.From(o.err).Code != fault.Unavailable {
				return o.reply, o.err
			}
			err = o.err
			if live == 0 && len(tried) < min(MostTries, h.Pool.Len()) && h.budget.TakeIfFailed() {
				_ = start() // the failure says more
			}
		}
	}
	return nil, err
}

func (h *Hedger) try(ctx context.Context, conn *Conn, attempt Attempt) outcome {
	began := time.Now()
	reply, err := attempt(ctx, conn)
	if err == nil {
		h.latency.Observe(time.Since(began))
	}
	return outcome{conn, reply, err}
}
