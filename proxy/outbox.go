package proxy

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

const (
	// holdFor is the longest that a read waits for the request's running nodes, which may have reads to add.
	// Nor does it wait for more than its time divided by holdShare.
	holdFor, holdShare = 2 * time.Millisecond, 8

	// sharedBytes is the size past which a call takes no more reads, so that sharing breaks no limit.
	sharedBytes = 1 << 20

	// recycledReplies bounds the replies that a request holds on to, in order to use their memory again.
	recycledReplies = 64
)

var errLate = fault.From(context.DeadlineExceeded)

// outbox collects a request's reads of other shards, and sends those that are ready together in one call to each.
// It has no goroutine: its methods run on those of the request, the connections and one timer.
type outbox struct {
	caller *caller
	routes *atomic.Pointer[routes]
	ctx    context.Context
	header header

	mu      sync.Mutex
	parcels []*parcel
	flushAt time.Time // zero unless some are queued
	flights []*flight // that may yet be hedged
	replies []*wire.Received

	timer   *time.Timer // nil until the first post
	timerAt time.Time   // zero unless it is set
	unwatch func() bool
}

// post takes a parcel, which must be withdrawn. Unless it is staged, it is sent at once.
func (o *outbox) post(p *parcel, staged bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if p.open == 0 {
		p.reached = settled
		return
	}
	p.waiting = p.room[:0]
	if o.unwatch == nil {
		o.unwatch = context.AfterFunc(o.ctx, o.cancel)
		o.parcels = make([]*parcel, 0, 8)
	}
	if err := o.ctx.Err(); err != nil {
		p.fail(fault.From(err))
		return
	}
	o.parcels = append(o.parcels, p)
	if !staged {
		o.send()
	} else {
		now := time.Now()
		o.flushAt = earlier(o.flushAt, now.Add(min(holdFor, p.deadline.Sub(now)/holdShare)))
	}
	o.setTimer()
}

// await returns once a parcel has come so far.
func (o *outbox) await(p *parcel, wanted progress, waiter table.Waiter) {
	o.mu.Lock()
	waits := p.reached < wanted
	if waits {
		p.waiting = append(p.waiting, waiting{waiter, wanted})
	}
	o.mu.Unlock()
	if waits {
		waiter.Park()
	}
}

// has reports whether a parcel has come so far.
func (o *outbox) has(p *parcel, wanted progress) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return p.reached >= wanted
}

// withdraw forgets a parcel, and calls off what is still asked for it.
func (o *outbox) withdraw(p *parcel) {
	o.mu.Lock()
	defer o.mu.Unlock()
	p.fail(errLate)
	o.parcels = slices.DeleteFunc(o.parcels, func(posted *parcel) bool { return posted == p })
}

func (o *outbox) cancel() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, p := range o.parcels {
		p.fail(fault.From(o.ctx.Err()))
	}
}

// flush sends the parcels that are queued.
func (o *outbox) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.flushAt.IsZero() {
		o.send()
		o.setTimer()
	}
}

func (o *outbox) send() {
	o.flushAt = time.Time{}
	ready := make([]*parcel, 0, 16)
	for _, p := range o.parcels {
		if p.reached == queued {
			ready = append(ready, p)
		}
	}
	// A shard answers in turn, so the cheap ones go first.
	slices.SortStableFunc(ready, func(a, b *parcel) int { return cmp.Compare(a.kind, b.kind) })
	routes, questions := o.routes.Load(), make([]*question, 0, len(ready)*o.header.shards)
	for shard := range o.header.shards {
		to, from, size := routes.replicas[assignment{o.header.release, shard}], len(questions), 0
		for _, p := range ready {
			a := &p.questions[shard]
			if a.parcel == nil {
				continue
			}
			if size += a.size(); size > sharedBytes || a.kind == fb.ReadKindChain {
				o.launch(shard, to, questions[from:])
				from, size = len(questions), a.size()
			}
			questions = append(questions, a)
		}
		o.launch(shard, to, questions[from:])
	}
	for _, p := range ready {
		p.reach(sent)
	}
}

// launch makes one call, unless there is nothing to ask.
func (o *outbox) launch(shard int, to *replicas, questions []*question) {
	if len(questions) == 0 {
		return
	}
	if to == nil {
		for _, a := range questions {
			a.settle(fault.New(fault.Unavailable, "no replica is serving release %s", o.header.release))
		}
		return
	}
	if f := newFlight(o, shard, to, questions); !f.hedgeAt.IsZero() {
		o.flights = append(o.flights, f)
	}
}

// setTimer has tick called when the next thing is due.
func (o *outbox) setTimer() {
	next := o.flushAt
	for _, p := range o.parcels {
		if p.reached != settled {
			next = earlier(next, p.deadline)
		}
	}
	o.flights = slices.DeleteFunc(o.flights, func(f *flight) bool { return f.hedgeAt.IsZero() })
	for _, f := range o.flights {
		next = earlier(next, f.hedgeAt)
	}
	switch {
	case next.IsZero() || next.Equal(o.timerAt):
		return
	case o.timer == nil:
		o.timer = time.AfterFunc(time.Until(next), o.tick)
	default:
		o.timer.Reset(time.Until(next))
	}
	o.timerAt = next
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}

func (o *outbox) tick() {
	o.mu.Lock()
	defer o.mu.Unlock()
	now := time.Now()
	due := func(at time.Time) bool { return !at.IsZero() && !now.Before(at) }
	for _, p := range o.parcels {
		if due(p.deadline) {
			p.fail(errLate)
		}
	}
	for _, f := range o.flights {
		if due(f.hedgeAt) {
			f.hedge()
		}
	}
	if due(o.flushAt) {
		o.send()
	}
	o.timerAt = time.Time{}
	o.setTimer()
}

// recycle has a reply's memory used again when the request has ended.
func (o *outbox) recycle(reply *wire.Received) {
	if o.replies == nil {
		o.replies = make([]*wire.Received, 0, 8)
	}
	if len(o.replies) < recycledReplies {
		o.replies = append(o.replies, reply)
	}
}

// close ends a request whose parcels have all been withdrawn.
func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.unwatch != nil {
		o.unwatch()
	}
	if o.timer != nil {
		o.timer.Stop()
	}
	for _, reply := range o.replies {
		reply.Release()
	}
	o.replies, o.flushAt = nil, time.Time{}
}
