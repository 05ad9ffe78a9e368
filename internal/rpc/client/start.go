package client

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/wire"
)

// Receiver hears how a started call goes, on a goroutine of the connection. It may hear once more after Cancel.
type Receiver interface {
	// Reply takes a reply, which is then its own, and reports whether another follows.
	Reply(*wire.Received) (more bool)

	// Fail ends a call that has not had its last reply.
	Fail(error)
}

// ErrStale fails a call whose stream had broken while it was idle, perhaps long before the node came back.
// It says nothing of the node, so start the call again.
var ErrStale = fault.New(fault.Unavailable, "a kept stream had ended")

// asyncStream is a kept stream with a goroutine of its own, which waits for its replies for as long as it lasts.
type asyncStream struct {
	grpc.ClientStream
	conn   *Conn
	method string
	cancel context.CancelFunc

	// Guarded by the connection's mu.
	receiver Receiver // nil between calls
	uses     int
	ended    bool
}

// Started is a call that may be under way.
type Started struct {
	stream *asyncStream
	use    int
}

// Start is Call for a caller that has others to make. It does not wait, and takes a finished builder.
func (c *Conn) Start(method string, request *wire.Builder, to Receiver) Started {
	c.load.Add(1)
	if started := c.takeAsync(method, to); started.stream != nil {
		// gRPC waits only for a stream's earlier messages, and those have been answered.
		// An error ends the stream, which its goroutine reports.
		_ = started.stream.SendMsg(request)
		return started
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &asyncStream{conn: c, method: method, cancel: cancel, receiver: to, uses: 1}
	go s.receive(ctx, request)
	return Started{s, 1}
}

// Cancel has the node stop its work on the call, unless that has ended.
func (s Started) Cancel() {
	async := s.stream
	async.conn.mu.Lock()
	open := async.uses == s.use && async.receiver != nil
	if open {
		async.ended = true
		async.endCall()
	}
	async.conn.mu.Unlock()
	if open {
		async.cancel()
	}
}

func (c *Conn) takeAsync(method string, to Receiver) Started {
	c.mu.Lock()
	defer c.mu.Unlock()
	idle := c.idleAsync[method]
	if len(idle) == 0 {
		return Started{}
	}
	last := len(idle) - 1
	s := idle[last]
	idle[last], c.idleAsync[method] = nil, idle[:last]
	s.receiver = to
	s.uses++
	return Started{s, s.uses}
}

func (s *asyncStream) endCall() {
	s.receiver = nil
	s.conn.load.Add(-1)
}

func (s *asyncStream) receive(ctx context.Context, first *wire.Builder) {
	defer s.cancel()
	stream, err := s.conn.grpc.NewStream(ctx, bothWays, s.method)
	if err != nil {
		s.fail(err, false)
		return
	}
	s.ClientStream = stream
	_ = stream.SendMsg(first) // RecvMsg has the cause
	for idle := false; ; {
		reply := wire.NewReceived()
		if err := stream.RecvMsg(reply); err != nil {
			s.fail(err, idle && status.Code(err) != codes.ResourceExhausted)
			return
		}
		to := s.currentReceiver()
		if to == nil {
			s.fail(errors.New("a reply to no call"), true)
			return
		}
		if idle = !to.Reply(reply); idle && !s.keep() {
			return
		}
	}
}

func (s *asyncStream) currentReceiver() Receiver {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.receiver
}

// keep ends a call, and reports whether the stream waits for another.
func (s *asyncStream) keep() bool {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.ended {
		return false
	}
	s.endCall()
	if s.uses >= mostUses || len(c.idleAsync[s.method]) >= mostIdle {
		return false
	}
	c.idleAsync[s.method] = append(c.idleAsync[s.method], s)
	return true
}

// fail ends the stream, and its call if it has one.
func (s *asyncStream) fail(err error, stale bool) {
	c := s.conn
	c.mu.Lock()
	to := s.receiver
	if to != nil {
		s.endCall()
	}
	c.idleAsync[s.method] = slices.DeleteFunc(c.idleAsync[s.method], func(idle *asyncStream) bool { return idle == s })
	c.mu.Unlock()
	switch {
	case to == nil:
	case stale:
		to.Fail(ErrStale)
	default:
		to.Fail(c.explain(context.Background(), err))
	}
}
