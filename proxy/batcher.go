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

	// recycledCalls bounds the calls, and the replies, that a request holds on to in order to use their memory again.
	recycledCalls = 64
)

var errLate = fault.From(context.DeadlineExceeded)

// batcher collects a request's reads of other shards, and sends those that are ready together in one call to each.
// It has no goroutine: its methods run on those of the request, the connections and one timer.
type batcher struct {
	caller *caller
	routes *atomic.Pointer[routes]
	ctx    context.Context
	header header

	mu      sync.Mutex
	fanouts []*fanout
	flushAt time.Time     // zero unless some are queued
	calls   []*clientCall // that may yet be hedged
	replies []*wire.Received

	// Memory that later requests use again.
	made      []*clientCall  // by this request; those of earlier ones lie past its length
	reads     []*pendingRead // of the calls, end to end
	ready     []*fanout      // for send alone
	cancelled bool           // some call was, and may yet hear a reply, so the memory is not free

	timer   *time.Timer // nil until the first submit
	timerAt time.Time   // zero unless it is set
	unwatch func() bool
}

// submit takes a fanout, which must be removed later. Unless it is staged, it is sent at once.
func (b *batcher) submit(f *fanout, staged bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if f.open == 0 {
		f.reached = settled
		return
	}
	f.waiting = f.room[:0]
	if b.unwatch == nil {
		b.unwatch = context.AfterFunc(b.ctx, b.cancel)
	}
	if err := b.ctx.Err(); err != nil {
		f.fail(fault.From(err))
		return
	}
	b.fanouts = append(b.fanouts, f)
	if !staged {
		b.send()
	} else {
		now := time.Now()
		b.flushAt = earlier(b.flushAt, now.Add(min(holdFor, f.deadline.Sub(now)/holdShare)))
	}
	b.setTimer()
}

// await returns once a fanout has come so far.
func (b *batcher) await(f *fanout, wanted progress, waiter table.Waiter) {
	b.mu.Lock()
	waits := f.reached < wanted
	if waits {
		f.waiting = append(f.waiting, waiting{waiter, wanted})
	}
	b.mu.Unlock()
	if waits {
		waiter.Park()
	}
}

// has reports whether a fanout has come so far.
func (b *batcher) has(f *fanout, wanted progress) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return f.reached >= wanted
}

// remove forgets a fanout, and calls off what is still asked for it.
func (b *batcher) remove(f *fanout) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f.fail(errLate)
	b.fanouts = slices.DeleteFunc(b.fanouts, func(other *fanout) bool { return other == f })
}

func (b *batcher) cancel() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, f := range b.fanouts {
		f.fail(fault.From(b.ctx.Err()))
	}
}

// flush sends the fanouts that are queued.
func (b *batcher) flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.flushAt.IsZero() {
		b.send()
		b.setTimer()
	}
}

func (b *batcher) send() {
	b.flushAt = time.Time{}
	ready := b.ready[:0]
	for _, f := range b.fanouts {
		if f.reached == queued {
			ready = append(ready, f)
		}
	}
	// A shard answers in turn, so the cheap ones go first.
	slices.SortStableFunc(ready, func(x, y *fanout) int { return cmp.Compare(x.kind, y.kind) })
	routes, reads := b.routes.Load(), slices.Grow(b.reads, len(ready)*b.header.shards)
	for shard := range b.header.shards {
		to, from, size := routes.replicas[assignment{b.header.release, shard}], len(reads), 0
		for _, f := range ready {
			r := &f.reads[shard]
			if r.fanout == nil {
				continue
			}
			if size += r.size(); size > sharedBytes || r.kind == fb.ReadKindChain {
				b.launch(shard, to, reads[from:])
				from, size = len(reads), r.size()
			}
			reads = append(reads, r)
		}
		b.launch(shard, to, reads[from:])
	}
	for _, f := range ready {
		f.reach(sent)
	}
	clear(ready)
	b.ready, b.reads = ready, reads
}

// newCall returns the memory of a call.
func (b *batcher) newCall() *clientCall {
	at := len(b.made)
	if at == recycledCalls {
		return new(clientCall)
	}
	b.made = slices.Grow(b.made, 1)[:at+1]
	if b.made[at] == nil {
		b.made[at] = new(clientCall)
	}
	return b.made[at]
}

// launch makes one call, unless there is nothing to ask.
func (b *batcher) launch(shard int, to *replicas, reads []*pendingRead) {
	if len(reads) == 0 {
		return
	}
	if to == nil {
		for _, r := range reads {
			r.settle(fault.New(fault.Unavailable, "no replica is serving release %s", b.header.release))
		}
		return
	}
	if c := newClientCall(b, shard, to, reads); !c.hedgeAt.IsZero() {
		b.calls = append(b.calls, c)
	}
}

// setTimer has tick called when the next thing is due.
func (b *batcher) setTimer() {
	next := b.flushAt
	for _, f := range b.fanouts {
		if f.reached != settled {
			next = earlier(next, f.deadline)
		}
	}
	b.calls = slices.DeleteFunc(b.calls, func(c *clientCall) bool { return c.hedgeAt.IsZero() })
	for _, c := range b.calls {
		next = earlier(next, c.hedgeAt)
	}
	switch {
	case next.IsZero() || next.Equal(b.timerAt):
		return
	case b.timer == nil:
		b.timer = time.AfterFunc(time.Until(next), b.tick)
	default:
		b.timer.Reset(time.Until(next))
	}
	b.timerAt = next
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}

func (b *batcher) tick() {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	due := func(at time.Time) bool { return !at.IsZero() && !now.Before(at) }
	for _, f := range b.fanouts {
		if due(f.deadline) {
			f.fail(errLate)
		}
	}
	for _, c := range b.calls {
		if due(c.hedgeAt) {
			c.hedge()
		}
	}
	if due(b.flushAt) {
		b.send()
	}
	b.timerAt = time.Time{}
	b.setTimer()
}

// recycle has a reply's memory used again when the request has ended.
func (b *batcher) recycle(reply *wire.Received) {
	if len(b.replies) < recycledCalls {
		b.replies = append(b.replies, reply)
	}
}

// close ends a request whose fanouts have all been removed. It reports whether the batcher can serve another.
// A late tick does the next request no harm, since it does only what is due.
func (b *batcher) close() (free bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	free = (b.unwatch == nil || b.unwatch()) && !b.cancelled
	if b.timer != nil {
		b.timer.Stop()
	}
	for _, reply := range b.replies {
		reply.Release()
	}
	clear(b.replies)
	clear(b.reads)
	b.replies, b.calls = b.replies[:0], b.calls[:0]
	b.made, b.reads = b.made[:0], b.reads[:0]
	b.flushAt, b.timerAt = time.Time{}, time.Time{}
	b.unwatch = nil
	return free
}
