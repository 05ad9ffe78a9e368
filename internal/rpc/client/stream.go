package client

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"

	"github.com/trawl/trawl/internal/wire"
)

const (
	// mostIdle is for each method. Together they stay below the 100 streams that an HTTP/2
	// proxy may allow, since a call that finds no stream free waits for one to close.
	mostIdle = 40

	// mostUses retires a stream in time, so that load moves to new nodes behind one
	// address: name lookups and proxies balance streams, not messages.
	mostUses = 1000
)

// stream carries one exchange at a time. It opens at its first.
type stream struct {
	grpc.ClientStream
	method string
	ctx    context.Context
	cancel context.CancelFunc
	uses   int
	reply  []byte
}

var bothWays = &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}

// exchange reports whether any reply was heard, and whether the last one was.
func (s *stream) exchange(conn *grpc.ClientConn, request []byte, read Reader) (heard, whole bool, err error) {
	if s.ClientStream == nil {
		if s.ClientStream, err = conn.NewStream(s.ctx, bothWays, s.method); err != nil {
			return false, false, err
		}
	}
	s.uses++
	if err := s.SendMsg(request); err != nil && !errors.Is(err, io.EOF) { // after EOF, RecvMsg has the cause
		return false, false, err
	}
	for more := true; more && err == nil; whole = !more {
		if err := s.RecvMsg(&s.reply); err != nil {
			return heard, false, err
		}
		more, err = read(s.reply)
		heard, s.reply = true, nil
	}
	return heard, whole && !errors.Is(err, wire.ErrDamagedReply), err
}

// callOn makes an exchange, and keeps the stream if it is fit for another.
func (c *Conn) callOn(ctx context.Context, s *stream, request []byte, read Reader) (heard bool, err error) {
	unwatch := func() bool { return true }
	if ctx.Done() != nil {
		unwatch = context.AfterFunc(ctx, s.cancel)
	}
	heard, whole, err := s.exchange(c.grpc, request, read)
	if !unwatch() || !whole || s.uses >= mostUses || !c.putIdle(s) {
		s.cancel()
	}
	return heard, err
}

func (c *Conn) takeIdle(method string) *stream {
	c.mu.Lock()
	defer c.mu.Unlock()
	idle := c.idle[method]
	if len(idle) == 0 {
		return nil
	}
	last := len(idle) - 1
	s := idle[last]
	idle[last], c.idle[method] = nil, idle[:last]
	return s
}

func (c *Conn) putIdle(s *stream) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.idle[s.method]) >= mostIdle {
		return false
	}
	c.idle[s.method] = append(c.idle[s.method], s)
	return true
}
