package proxy

import (
	"context"
	"runtime/debug"
	"sync"
	"time"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/rpc"
	"github.com/trawl/trawl/internal/wire"
)

// together is how long a call's reads are done in turn, for one reply. After that a slow one would hold the others
// back, so each that is left gets a goroutine, and each answer a reply.
const together = 2 * time.Millisecond

// answering is one call on the shard that answers it.
type answering struct {
	responder *responder
	ctx       context.Context
	exchange  *rpc.Exchange // nil for a call of one read from this server
	own       *node.View
	header    header
	reads     []read
	began     time.Time

	timer  *time.Timer
	others sync.WaitGroup // the timer's goroutine, and those that it starts

	mu          sync.Mutex
	begun, done int           // reads
	reply       *wire.Builder // with the answers that have not been sent
	answers     []wire.Offset
	apart       bool
	failure     error // of the whole call
}

var answerings = sync.Pool{New: func() any { return new(answering) }}

// run does the reads, and returns the last reply.
func (a *answering) run() (*wire.Builder, error) {
	a.reply = wire.NewBuilder()
	timed := len(a.reads) > 1 && a.exchange != nil
	if timed {
		a.others.Add(1)
		if a.timer == nil {
			a.timer = time.AfterFunc(together, a.goApart)
		} else {
			a.timer.Reset(together)
		}
	}
	for i, ok := a.next(); ok; i, ok = a.next() {
		a.answer(i)
	}
	if timed && a.timer.Stop() {
		a.others.Done()
	}
	a.others.Wait()
	if a.failure != nil {
		return nil, a.failure
	}
	finishReply(a.reply, a.answers, false)
	return a.reply, nil
}

func (a *answering) release() {
	clear(a.reads)
	*a = answering{reads: a.reads[:0], answers: a.answers[:0], timer: a.timer}
	answerings.Put(a)
}

// next takes a read that no goroutine has begun.
func (a *answering) next() (index int, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.begun == len(a.reads) {
		return 0, false
	}
	a.begun++
	return a.begun - 1, true
}

func (a *answering) goApart() {
	defer a.others.Done()
	for i, ok := a.next(); ok; i, ok = a.next() {
		a.others.Go(func() { a.answer(i) })
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.apart = true
	a.sendAhead()
}

// sendAhead sends the answers that there are, unless they are the last.
func (a *answering) sendAhead() {
	if len(a.answers) == 0 || a.done == len(a.reads) || a.failure != nil {
		return
	}
	finishReply(a.reply, a.answers, true)
	a.failure = a.exchange.Send(a.reply)
	a.reply, a.answers = wire.NewBuilder(), a.answers[:0]
}

func (a *answering) answer(index int) {
	r := &a.reads[index]
	err := a.responder.guarded(func() error {
		if r.isFragment() {
			return a.runFragment(index)
		}
		return a.readTable(index)
	})
	if err != nil {
		a.put(index, err, nil)
	}
	if a.exchange != nil {
		a.responder.note(a.ctx, a.header.traceID, kindNames[r.kind], a.began, err)
	}
}

var errHalfWritten = fault.New(fault.Internal, "an answer could not be written")

// put adds a read's failure to the reply, or else the body that write writes.
func (a *answering) put(index int, failure error, write func(*wire.Builder) wire.Offset) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.failure != nil {
		return
	}
	var body wire.Offset
	if failure == nil {
		a.failure = errHalfWritten // stays if write panics, as on a mapped file that has been cut short
		body = write(a.reply)
		a.failure = nil
	}
	a.answers = append(a.answers, putAnswer(a.reply, index, a.reads[index].kind, body, failure))
	a.done++
	if a.apart {
		a.sendAhead()
	}
}

// guarded turns a panic into the failure of one read, whose goroutine may not be the server's.
func (s *responder) guarded(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.node.Logger.Error("panic", "cause", cause, "stack", string(debug.Stack()))
			err = fault.New(fault.Internal, "panic: %v", cause)
		}
	}()
	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
	return work()
}
