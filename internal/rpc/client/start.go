package client

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/wire"
)

const (
	// mostDials bounds the sockets that are being opened, so that a frozen node costs no more than these.
	mostDials = 16

	// A socket that has been spare for so long is closed.
	spareFor = time.Minute
)

// Receiver hears how a started call goes, on a goroutine of the connection. It may hear once more after Cancel.
type Receiver interface {
	// Reply takes a reply, which is then its own. The last one ends the call.
	Reply(message *wire.Received, last bool)

	// Fail ends a call that has not had its last reply.
	Fail(error)
}

// ErrStale fails a call whose socket had broken while it was idle, perhaps long before the node came back.
// It says nothing of the node, so start the call again.
var ErrStale = fault.New(fault.Unavailable, "a kept socket had closed")

// socketPool is a connection's sockets for calls between shards. It has as many as there are calls under way.
type socketPool struct {
	life  context.Context
	close context.CancelFunc

	mu      sync.Mutex
	idle    []*socket  // the longest idle first
	waiting []*Started // for whichever socket is free first
	dials   int
}

// Started is a call that may be under way. The pool's lock guards it.
type Started struct {
	conn    *Conn
	to      Receiver      // nil once it has ended
	request *wire.Builder // while it waits
	socket  *socket
}

// Start begins a call to a shard. It does not wait, and takes a finished builder. The memory of call may serve
// another once the receiver has heard of its end, but never after Cancel.
func (c *Conn) Start(call *Started, request *wire.Builder, to Receiver) {
	c.load.Add(1)
	*call = Started{conn: c, to: to}
	p := &c.sockets
	p.mu.Lock()
	last := len(p.idle) - 1
	if last < 0 {
		defer p.mu.Unlock()
		call.request = request
		p.waiting = append(p.waiting, call)
		c.dialForWaiting()
		return
	}
	s := p.idle[last]
	p.idle = slices.Delete(p.idle, last, last+1)
	s.begin(call)
	p.mu.Unlock()
	s.send(request)
}

// Cancel has the node stop its work on the call, unless that has ended.
func (call *Started) Cancel() {
	p := &call.conn.sockets
	p.mu.Lock()
	defer p.mu.Unlock()
	if call.end() == nil {
		return
	}
	if call.socket != nil {
		call.socket.cancel()
	} else {
		p.waiting = slices.DeleteFunc(p.waiting, func(other *Started) bool { return other == call })
	}
}

// end returns the call's receiver, or nil if it had ended already.
func (call *Started) end() Receiver {
	to := call.to
	if to != nil {
		call.to = nil
		call.conn.load.Add(-1)
	}
	return to
}

// dialForWaiting needs the pool's lock. A dial outlasts its call, or a deadline shorter than a handshake would fail for ever.
func (c *Conn) dialForWaiting() {
	for p := &c.sockets; p.dials < min(len(p.waiting), mostDials); p.dials++ {
		go c.dial()
	}
}

func (c *Conn) dial() {
	s, err := c.openSocket()
	p := &c.sockets
	p.mu.Lock()
	p.dials--
	if err == nil {
		request := p.offer(s)
		c.dialForWaiting()
		p.mu.Unlock()
		s.send(request)
		s.receive()
		return
	}
	var failed []Receiver
	for _, call := range p.waiting {
		failed = append(failed, call.end())
	}
	p.waiting = nil
	p.mu.Unlock()
	for _, to := range failed {
		to.Fail(c.explainSocket(err))
	}
}

// offer needs the pool's lock. It gives a free socket to the first call that waits and returns its request, or else
// keeps the socket.
func (p *socketPool) offer(s *socket) *wire.Builder {
	if len(p.waiting) > 0 {
		call := p.waiting[0]
		p.waiting = slices.Delete(p.waiting, 0, 1)
		s.begin(call)
		return call.request
	}
	s.call, s.idleSince = nil, time.Now()
	p.idle = append(p.idle, s)
	if oldest := p.idle[0]; s.idleSince.Sub(oldest.idleSince) > spareFor {
		p.idle = slices.Delete(p.idle, 0, 1)
		go oldest.Close()
	}
	return nil
}
