package proxy

import (
	"cmp"
	"errors"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/rpc/client"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

// clientCall is one call to a shard. It asks one replica and, if that fails or is slow, one other for what is still
// open. The batcher's lock guards it.
type clientCall struct {
	batcher *batcher
	shard   int
	to      *replicas
	reads   []*pendingRead // nil once settled
	open    int
	kind    fb.ReadKind // the costliest

	first, second attempt
	hedgeAt       time.Time // zero unless the second attempt may yet begin by the clock
	retries       int
	overdue       bool // the first has been slow, with no budget to hedge it
}

// attempt is a call's request to one replica. It implements client.Receiver.
type attempt struct {
	call    *clientCall
	to      *member
	indexes []int // in the call, of what it asked; nil if that was all
	began   time.Time
	started client.Started
	reader  wire.Reader
	live    bool
	lost    bool  // its connection failed, so it will hear nothing more
	failure error // the latest of a read
}

// newClientCall begins the first attempt of some reads, which are in order of kind.
func newClientCall(b *batcher, shard int, to *replicas, reads []*pendingRead) *clientCall {
	c := b.newCall()
	*c = clientCall{batcher: b, shard: shard, to: to, reads: reads, open: len(reads), kind: reads[len(reads)-1].kind}
	var favourite *member
	for i, r := range reads {
		r.call, r.index = c, i
		favourite = cmp.Or(favourite, r.favourite)
	}
	b.caller.budget.Earn()
	c.begin(&c.first, to.chooseWith(favourite))
	if len(to.members) > 1 {
		c.hedgeAt = c.first.began.Add(b.caller.latencies[c.kind].HedgeAfter(c.timeLeft()))
	}
	return c
}

// timeLeft is that of the open read which has the least.
func (c *clientCall) timeLeft() time.Duration {
	var deadline time.Time
	for _, r := range c.reads {
		if r != nil {
			deadline = earlier(deadline, r.fanout.deadline)
		}
	}
	return time.Until(deadline)
}

func (c *clientCall) begin(a *attempt, to *member) {
	*a = attempt{call: c, to: to, began: time.Now(), live: true}
	for i, r := range c.reads {
		if r != nil && c.open < len(c.reads) {
			a.indexes = append(a.indexes, i)
		}
	}
	h := c.batcher.header
	h.shard = c.shard
	message := encodeCall(h, c.open, func(i int) *read {
		r := a.readAt(i)
		r.timeout = r.fanout.deadline.Sub(a.began)
		return &r.read
	})
	c.batcher.caller.calls.Add(1)
	c.batcher.caller.sent.Add(int64(len(message.FinishedBytes())))
	to.conn.Start(&a.started, message, a)
}

func (c *clientCall) beginSecond() {
	c.hedgeAt = time.Time{}
	c.batcher.caller.secondTries.Add(1)
	c.retries++
	// Before a third attempt, the replicas of both others have been ejected.
	c.begin(&c.second, c.to.choose(c.first.to.conn))
}

// mayAttemptAgain allows a third attempt, in the second's place, only for the loss of two replicas.
func (c *clientCall) mayAttemptAgain(failure error) bool {
	if c.retries == 0 {
		return len(c.to.members) > 1 && mayRetry(failure)
	}
	lost := c.first.lost && c.second.lost
	return lost && c.retries+1 < min(client.MostTries, len(c.to.members))
}

// hedge deals with a first attempt that is slow. If slow calls have spent their budget, it waits until this one is
// as good as failed.
func (c *clientCall) hedge() {
	budget := &c.batcher.caller.budget
	c.hedgeAt = time.Time{}
	switch {
	case !c.overdue && budget.TakeIfSlow(), c.overdue && budget.TakeIfFailed():
		c.beginSecond()
	case !c.overdue:
		c.first.to.conn.Eject()
		c.overdue = true
		c.hedgeAt = time.Now().Add(c.timeLeft() / 2)
	}
}

// drop takes out a read that is settled. With the last, it calls off the attempts.
func (c *clientCall) drop(index int) {
	c.reads[index] = nil
	if c.open--; c.open > 0 {
		return
	}
	c.hedgeAt = time.Time{}
	c.first.cancel()
	c.second.cancel()
}

func (a *attempt) cancel() {
	if a.live {
		a.live = false
		a.started.Cancel()
		a.call.batcher.cancelled = true
	}
}

// readAt returns one of the attempt's reads, or nil if that is settled or there is none.
func (a *attempt) readAt(i int) *pendingRead {
	switch {
	case a.indexes == nil && i < len(a.call.reads):
		return a.call.reads[i]
	case i < len(a.indexes):
		return a.call.reads[a.indexes[i]]
	}
	return nil
}

// Reply implements client.Receiver.
func (a *attempt) Reply(message *wire.Received, last bool) {
	c, b := a.call, a.call.batcher
	b.caller.received.Add(int64(len(message.Bytes)))
	b.mu.Lock()
	defer b.mu.Unlock()
	if !a.live {
		return // it has been cancelled
	}
	if c.kind != fb.ReadKindChain { // whose members and failures go into traces, which outlive the request
		b.recycle(message)
	}
	reply := a.reader.Root(message.Bytes)
	a.live = !last
	if reply.ReplyErr() == nil {
		reply.Each(replyAnswers, a.take)
	}
	if reply.Err() != nil {
		a.cancel()
	}
	if failure := cmp.Or(failureOf(reply), a.failure); !a.live {
		a.end(failure)
	}
	a.reader = wire.Reader{} // or a pooled call would keep the message in memory
}

// take settles the read that an answer is for, unless another replica may do better.
func (a *attempt) take(answer wire.Table) {
	c, r := a.call, a.readAt(int(wire.Scalar[uint32](answer, answerRead)))
	body, err := answer.Table(answerBody), failureOf(answer)
	switch {
	case r == nil || answer.Err() != nil:
	case err == nil:
		if c.open == 1 && a == &c.second && c.first.live {
			c.first.to.conn.Eject()
		}
		r.answer, r.from = r.reader.Fork(body), a.to
		r.settle(nil)
	case mayRetry(err) && len(c.to.members) > 1 || a == &c.second:
		r.err, a.failure = err, err
	default:
		a.failure = cmp.Or(a.failure, err)
		r.settle(err)
	}
}

// Fail implements client.Receiver.
func (a *attempt) Fail(err error) {
	c := a.call
	c.batcher.mu.Lock()
	defer c.batcher.mu.Unlock()
	switch {
	case !a.live:
	case errors.Is(err, client.ErrStale):
		c.begin(a, a.to)
	default:
		a.live = false
		a.lost = fault.From(err).Code == fault.Unavailable
		a.end(err)
	}
}

// end follows an attempt's last reply, or its failure.
func (a *attempt) end(failure error) {
	c, shared := a.call, a.call.batcher.caller
	if failure == nil && c.open == 0 {
		shared.latencies[c.kind].Observe(time.Since(a.began))
		return
	}
	if failure == nil {
		failure = wire.ErrDamagedReply // as it left a read out
	}
	if fault.From(failure).Code == fault.Unavailable {
		a.to.conn.Eject()
		a.to.beatSoon()
	}
	switch {
	case c.open == 0, a == &c.second && c.first.live, c.second.live && mayRetry(failure):
	case c.mayAttemptAgain(failure) && shared.budget.TakeIfFailed():
		c.beginSecond()
	default:
		for _, r := range c.reads {
			if r != nil {
				r.settle(cmp.Or(r.err, failure))
			}
		}
	}
}
