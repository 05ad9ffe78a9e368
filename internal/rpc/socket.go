package rpc

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/mem"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/rpc/frame"
	"github.com/trawl/trawl/internal/wire"
)

// dispatcher takes other shards' sockets away from gRPC, after the handshake of TLS and within gRPC's time for it.
type dispatcher struct {
	credentials.TransportCredentials
	server *Server
}

func (d dispatcher) ServerHandshake(accepted net.Conn) (net.Conn, credentials.AuthInfo, error) {
	raw, err := frame.Raw(accepted.(*net.TCPConn))
	if err != nil {
		return nil, nil, err
	}
	conn, info, err := d.TransportCredentials.ServerHandshake(raw)
	if err != nil {
		return nil, nil, err
	}
	var first frame.Header
	if err := first.Read(conn); err != nil {
		return nil, nil, err
	}
	if first.Kind() != frame.Hello {
		return &unread{conn, first[:]}, info, nil
	}
	if err := d.server.accept(conn, int(first.Number())); err != nil {
		return nil, nil, err
	}
	return nil, nil, credentials.ErrConnDispatched
}

// unread is a connection with some bytes put back.
type unread struct {
	net.Conn
	first []byte
}

func (u *unread) Read(data []byte) (int, error) {
	if len(u.first) == 0 {
		return u.Conn.Read(data)
	}
	n := copy(data, u.first)
	u.first = u.first[n:]
	return n, nil
}

// socket is the server's end of one from another shard. Its goroutine reads a request and answers it.
type socket struct {
	stream
	conn   net.Conn
	next   frame.Header
	small  []byte // holds one request after another
	calls  uint32
	cancel context.CancelFunc // of stream.ctx

	// A call that is slow has another goroutine read on, in case it is cancelled. That ends with the next request's header.
	watched bool // guarded by the lock of the server's sockets during a call, as ticks is
	ticks   int
	ahead   chan error
}

// accept reads the body of a hello, and serves the socket unless it refuses that.
func (s *Server) accept(conn net.Conn, size int) error {
	if size > headerBytes {
		return errors.New("the hello is too long")
	}
	hello := make([]byte, size)
	if _, err := io.ReadFull(conn, hello); err != nil {
		return err
	}
	name, token, _ := strings.Cut(string(hello), "\n")
	c := &socket{conn: conn, ahead: make(chan error, 1)}
	c.stream = stream{server: s, method: name, handle: s.shardCalls.handle, room: s.transfers.Updates, body: c, send: c.send}
	c.exchange = Exchange{stream: &c.stream, cutOff: func() { go conn.Close() }}
	refusal := s.Tokens.Check(token, s.shardCalls.needs)
	switch {
	case name != wire.ShardCallMethod || c.handle == nil:
		refusal = fault.New(fault.Unavailable, "this node holds no shard, or its protocol %d is not its caller's", wire.Protocol)
	case refusal == nil:
		refusal = s.sockets.start(c)
	}
	if refusal != nil {
		return errors.Join(refusal, c.send(wire.EncodeQueryFailure(refusal), true))
	}
	return nil
}

func (c *socket) send(reply *wire.Builder, last bool) error {
	if last {
		return frame.Send(c.conn, frame.Last, reply)
	}
	return frame.Send(c.conn, frame.More, reply)
}

// Read reads a step of a large request.
func (c *socket) Read(n int) (mem.BufferSlice, error) {
	data := make([]byte, n)
	_, err := io.ReadFull(c.conn, data)
	return mem.BufferSlice{mem.SliceBuffer(data)}, err
}

// serve answers calls until the socket fails or is closed. life ends when they are cut off.
func (c *socket) serve(life context.Context) {
	defer c.conn.Close()
	c.ctx, c.cancel = context.WithCancel(life)
	defer func() { c.cancel() }()
	for err := frame.Write(c.conn, frame.Last, nil); err == nil; {
		if c.watched {
			err = <-c.ahead
		} else {
			err = c.awaitRequest()
		}
		if c.ctx.Err() != nil {
			c.ctx, c.cancel = context.WithCancel(life)
		}
		if err == nil {
			err = c.call()
		}
	}
}

// awaitRequest reads up to the body of the next one. It cancels the call before, if it is told to or the socket fails.
func (c *socket) awaitRequest() error {
	for {
		err := c.next.Read(c.conn)
		switch kind := c.next.Kind(); {
		case err != nil:
			c.cancel()
			return err
		case kind == frame.Request:
			return nil
		case kind != frame.Cancel:
			return wire.ErrDamaged
		case c.next.Number() == c.calls:
			c.cancel()
		}
	}
}

func (c *socket) call() error {
	defer c.exchange.release()
	c.calls++
	c.watched, c.ticks = false, 0
	refusal, err := c.receiveRequest(int(c.next.Number()))
	if err != nil {
		return err
	}
	c.server.sockets.begin(c)
	defer c.server.sockets.end(c)
	defer clear(c.small) // so that whatever keeps a part of it fails at once, in any test
	return c.respond(refusal)
}

func (c *socket) receiveRequest(size int) (refusal, err error) {
	if refusal := c.server.checkSize(size); refusal != nil {
		_, err := io.CopyN(io.Discard, c.conn, int64(size))
		return refusal, err
	}
	if size > limits.Small {
		return c.receiveBody(size)
	}
	c.small = slices.Grow(c.small[:0], size)[:size]
	c.exchange.Request = c.small
	_, err = io.ReadFull(c.conn, c.exchange.Request)
	return nil, err
}

// tick notes that a call is still under way. By the second it has taken a whole period.
func (c *socket) tick() {
	if c.ticks++; c.ticks < 2 {
		return
	}
	if !c.watched {
		c.watched = true
		go func() { c.ahead <- c.awaitRequest() }()
	}
	if work := c.exchange.ifSlow.Swap(nil); work != nil {
		go (*work)()
	}
	longest := time.Duration(c.server.Config.Limits.TimeoutMS) * time.Millisecond
	if c.ticks == int((longest+abandonAfter)/tickEvery) {
		go c.conn.Close()
	}
}
