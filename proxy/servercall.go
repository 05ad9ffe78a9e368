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

// serverCall is one call on the shard that answers it. Its reads are done in turn, for one reply. Once it is slow, a
// read would hold the others back, so each that is left gets a goroutine, and each answer a reply.
type serverCall struct {
	responder *responder
	ctx       context.Context
	exchange  *rpc.Exchange // nil for a call of one read from this server
	own       *node.View
	reader    wire.Reader
	header    header
	reads     []read
	began     time.Time

	ifSlow func()         // runConcurrently, made once
	others sync.WaitGroup // its goroutine, and those that it starts

	mu          sync.Mutex
	begun, done int           // reads
	reply       *wire.Builder // with the answers that have not been sent
	answers     []wire.Offset
	concurrent  bool
	failure     error // of the whole call
}

var serverCalls = sync.Pool{New: func() any { return new(serverCall) }}

// run does the reads, and returns the last reply.
func (c *serverCall) run() (*wire.Builder, error) {
	c.reply = wire.NewBuilder()
	timed := len(c.reads) > 1 && c.exchange != nil
	if timed {
		c.others.Add(1)
		if c.ifSlow == nil {
			c.ifSlow = c.runConcurrently
		}
		c.exchange.IfSlow(&c.ifSlow)
	}
	for i, ok := c.next(); ok; i, ok = c.next() {
		c.answer(i)
	}
	if timed && c.exchange.StopSlow() {
		c.others.Done()
	}
	c.others.Wait()
	if c.failure != nil {
		return nil, c.failure
	}
	finishReply(c.reply, c.answers)
	return c.reply, nil
}

func (c *serverCall) release() {
	clear(c.reads)
	*c = serverCall{reads: c.reads[:0], answers: c.answers[:0], ifSlow: c.ifSlow}
	serverCalls.Put(c)
}

// next takes a read that no goroutine has begun.
func (c *serverCall) next() (index int, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.begun == len(c.reads) {
		return 0, false
	}
	c.begun++
	return c.begun - 1, true
}

func (c *serverCall) runConcurrently() {
	defer c.others.Done()
	for i, ok := c.next(); ok; i, ok = c.next() {
		c.others.Go(func() { c.answer(i) })
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.concurrent = true
	c.sendAhead()
}

// sendAhead sends the answers that there are, unless they are the last.
func (c *serverCall) sendAhead() {
	if len(c.answers) == 0 || c.done == len(c.reads) || c.failure != nil {
		return
	}
	finishReply(c.reply, c.answers)
	c.failure = c.exchange.Send(c.reply)
	c.reply, c.answers = wire.NewBuilder(), c.answers[:0]
}

func (c *serverCall) answer(index int) {
	r := &c.reads[index]
	err := c.responder.guarded(func() error {
		if r.isFragment() {
			return c.runFragment(index)
		}
		return c.readTable(index)
	})
	if err != nil {
		c.put(index, err, nil)
	}
	if c.exchange != nil {
		c.responder.note(c.ctx, c.header.traceID, kindNames[r.kind], c.began, err)
	}
}

var errHalfWritten = fault.New(fault.Internal, "an answer could not be written")

// put adds a read's failure to the reply, or else the body that write writes.
func (c *serverCall) put(index int, failure error, write func(*wire.Builder) wire.Offset) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure != nil {
		return
	}
	var body wire.Offset
	if failure == nil {
		c.failure = errHalfWritten // stays if write panics, as on a mapped file that has been cut short
		body = write(c.reply)
		c.failure = nil
	}
	c.answers = append(c.answers, putAnswer(c.reply, index, c.reads[index].kind, body, failure))
	c.done++
	if c.concurrent {
		c.sendAhead()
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
