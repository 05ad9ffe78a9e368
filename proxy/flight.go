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

// flight is one call to a shard. It asks one replica and, if that fails or is slow, one other for what is still
// open. The outbox's lock guards it.
type flight struct {
	outbox    *outbox
	shard     int
	to        *replicas
	questions []*question // nil once settled
	open      int
	kind      fb.ReadKind // the costliest

	first, second try
	hedgeAt       time.Time // zero unless the second try may yet begin by the clock
	retries       int
	overdue       bool // the first has been slow, with no budget to hedge it
}

// try is a call to one replica. It implements client.Receiver.
type try struct {
	flight  *flight
	to      *member
	indexes []int // in the flight, of what it asked; nil if that was all
	began   time.Time
	started client.Started
	live    bool
	lost    bool  // its connection failed, so it will hear nothing more
	failure error // the latest of a read
}

// newFlight begins the first try of some questions, which are in order of kind.
func newFlight(o *outbox, shard int, to *replicas, questions []*question) *flight {
	f := &flight{outbox: o, shard: shard, to: to, questions: questions, open: len(questions), kind: questions[len(questions)-1].kind}
	var favourite *member
	for i, a := range questions {
		a.flight, a.index = f, i
		favourite = cmp.Or(favourite, a.favourite)
	}
	o.caller.budget.Earn()
	f.begin(&f.first, to.chooseWith(favourite))
	if len(to.members) > 1 {
		f.hedgeAt = f.first.began.Add(o.caller.latencies[f.kind].HedgeAfter(f.timeLeft()))
	}
	return f
}

// timeLeft is that of the open question which has the least.
func (f *flight) timeLeft() time.Duration {
	var deadline time.Time
	for _, a := range f.questions {
		if a != nil {
			deadline = earlier(deadline, a.parcel.deadline)
		}
	}
	return time.Until(deadline)
}

func (f *flight) begin(t *try, to *member) {
	*t = try{flight: f, to: to, began: time.Now(), live: true}
	for i, a := range f.questions {
		if a != nil && f.open < len(f.questions) {
			t.indexes = append(t.indexes, i)
		}
	}
	h := f.outbox.header
	h.shard = f.shard
	call := encodeCall(h, f.open, func(i int) *read {
		a := t.questionAt(i)
		a.timeout = a.parcel.deadline.Sub(t.began)
		return &a.read
	})
	f.outbox.caller.calls.Add(1)
	f.outbox.caller.sent.Add(int64(len(call.FinishedBytes())))
	t.started = to.conn.Start(wire.ShardCallMethod, call, t)
}

func (f *flight) beginSecond() {
	f.hedgeAt = time.Time{}
	f.outbox.caller.secondTries.Add(1)
	f.retries++
	// Before a third try, the replicas of both others have been ejected.
	f.begin(&f.second, f.to.choose(f.first.to.conn))
}

// mayTryAgain allows a third try, in the second's place, only for the loss of two replicas.
func (f *flight) mayTryAgain(failure error) bool {
	if f.retries == 0 {
		return len(f.to.members) > 1 && mayRetry(failure)
	}
	lost := f.first.lost && f.second.lost
	return lost && f.retries+1 < min(client.MostTries, len(f.to.members))
}

// hedge deals with a first try that is slow. If slow calls have spent their budget, it waits until this one is
// as good as failed.
func (f *flight) hedge() {
	budget := &f.outbox.caller.budget
	f.hedgeAt = time.Time{}
	switch {
	case !f.overdue && budget.TakeIfSlow(), f.overdue && budget.TakeIfFailed():
		f.beginSecond()
	case !f.overdue:
		f.first.to.conn.Eject()
		f.overdue = true
		f.hedgeAt = time.Now().Add(f.timeLeft() / 2)
	}
}

// drop takes out a question that is settled. With the last, it calls off the tries.
func (f *flight) drop(index int) {
	f.questions[index] = nil
	if f.open--; f.open > 0 {
		return
	}
	f.hedgeAt = time.Time{}
	f.first.cancel()
	f.second.cancel()
}

func (t *try) cancel() {
	if t.live {
		t.live = false
		t.started.Cancel()
	}
}

// questionAt returns the question of one of the try's reads, or nil if that is settled or there is none.
func (t *try) questionAt(i int) *question {
	switch {
	case t.indexes == nil && i < len(t.flight.questions):
		return t.flight.questions[i]
	case i < len(t.indexes):
		return t.flight.questions[t.indexes[i]]
	}
	return nil
}

// Reply implements client.Receiver.
func (t *try) Reply(message *wire.Received) (more bool) {
	f, o := t.flight, t.flight.outbox
	o.caller.received.Add(int64(len(message.Bytes)))
	o.mu.Lock()
	defer o.mu.Unlock()
	if !t.live {
		return true // its stream has been ended
	}
	if f.kind != fb.ReadKindChain { // whose members and failures go into traces, which outlive the request
		o.recycle(message)
	}
	reply := wire.Root(message.Bytes)
	more = reply.Bool(replyMore)
	t.live = more
	if reply.ReplyErr() == nil {
		reply.Each(replyAnswers, t.take)
	}
	if reply.Err() != nil {
		t.live = false
		t.started.Cancel()
	}
	if failure := cmp.Or(failureOf(reply), t.failure); !t.live {
		t.end(failure)
	}
	return more
}

// take settles the question of an answer, unless another replica may do better.
func (t *try) take(answer wire.Table) {
	f, a := t.flight, t.questionAt(int(wire.Scalar[uint32](answer, answerRead)))
	body, err := answer.Table(answerBody), failureOf(answer)
	switch {
	case a == nil || answer.Err() != nil:
	case err == nil:
		if f.open == 1 && t == &f.second && f.first.live {
			f.first.to.conn.Eject()
		}
		a.answer, a.from = a.fork.Of(body), t.to
		a.settle(nil)
	case mayRetry(err) && len(f.to.members) > 1 || t == &f.second:
		a.err, t.failure = err, err
	default:
		t.failure = cmp.Or(t.failure, err)
		a.settle(err)
	}
}

// Fail implements client.Receiver.
func (t *try) Fail(err error) {
	f := t.flight
	f.outbox.mu.Lock()
	defer f.outbox.mu.Unlock()
	switch {
	case !t.live:
	case errors.Is(err, client.ErrStale):
		f.begin(t, t.to)
	default:
		t.live = false
		t.lost = fault.From(err).Code == fault.Unavailable
		t.end(err)
	}
}

// end follows a try's last reply, or its failure.
func (t *try) end(failure error) {
	f, c := t.flight, t.flight.outbox.caller
	if failure == nil && f.open == 0 {
		c.latencies[f.kind].Observe(time.Since(t.began))
		return
	}
	if failure == nil {
		failure = wire.ErrDamagedReply // as it left a read out
	}
	if fault.From(failure).Code == fault.Unavailable {
		t.to.conn.Eject()
		t.to.beatSoon()
	}
	switch {
	case f.open == 0, t == &f.second && f.first.live, f.second.live && mayRetry(failure):
	case f.mayTryAgain(failure) && c.budget.TakeIfFailed():
		f.beginSecond()
	default:
		for _, a := range f.questions {
			if a != nil {
				a.settle(cmp.Or(a.err, failure))
			}
		}
	}
}
