package client

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"slices"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/rpc/frame"
	"github.com/trawl/trawl/internal/wire"
)

const (
	// The kernel takes a request of up to inlineBytes at once, as the one before it has been answered.
	sendBufferBytes, inlineBytes = 256 << 10, 32 << 10

	// A socket is closed if the node takes so long to end a call that was cancelled.
	cancelTimeout = time.Second

	// The answer to a hello is no longer. Another kind of server may seem to announce gigabytes.
	refusalBytes = 4 << 10
)

// socket carries one call at a time, and has a goroutine that reads its replies. See package frame.
type socket struct {
	net.Conn
	conn   *Conn
	header frame.Header

	// Guarded by the pool's lock.
	call      *Started // nil while it is idle
	calls     uint32
	proven    bool // it is new, or the call has had a reply
	idleSince time.Time
}

// openSocket returns one that the node has accepted.
func (c *Conn) openSocket() (*socket, error) {
	ctx, cancel := context.WithTimeoutCause(c.sockets.life, connectTimeout, errSilent)
	defer cancel()
	dialled, err := new(net.Dialer).DialContext(ctx, "tcp", c.Address)
	if err != nil {
		return nil, err
	}
	abandon := context.AfterFunc(ctx, func() { dialled.Close() })
	s := &socket{conn: c}
	if err := s.greet(ctx, dialled.(*net.TCPConn)); err != nil && ctx.Err() == nil {
		return nil, err
	}
	if ctx.Err() != nil || !abandon() {
		return nil, context.Cause(ctx)
	}
	return s, nil
}

func (s *socket) greet(ctx context.Context, tcp *net.TCPConn) error {
	err := tcp.SetWriteBuffer(sendBufferBytes)
	if err != nil {
		return err
	}
	if s.Conn, _, err = s.conn.transport.ClientHandshake(ctx, s.conn.Address, tcp); err != nil {
		return err
	}
	if err := frame.Write(s, frame.Hello, []byte(wire.ShardCallMethod+"\n"+s.conn.authorization)); err != nil {
		return err
	}
	refusal, err := s.read(refusalBytes)
	if err != nil || s.header == frame.NewHeader(frame.Last, 0) {
		return err
	}
	if err := wire.Root(refusal.Bytes).ReplyErr(); err != nil && !errors.Is(err, wire.ErrDamagedReply) {
		return err
	}
	return errNotAShard
}

var (
	errNotAShard = errors.New("it does not answer as a node of this version does")
	errSilent    = errors.New("it did not answer a new connection in time")
)

func (s *socket) read(most uint32) (*wire.Received, error) {
	if err := s.header.Read(s); err != nil {
		return nil, err
	}
	if kind := s.header.Kind(); kind != frame.More && kind != frame.Last || s.header.Number() > most {
		return nil, errNotAShard
	}
	reply, size := wire.NewReceived(), int(s.header.Number())
	reply.Bytes = slices.Grow(reply.Bytes, size)[:size]
	_, err := io.ReadFull(s, reply.Bytes)
	return reply, err
}

func (s *socket) begin(call *Started) {
	s.proven = s.calls == 0 && s.idleSince.IsZero()
	s.call, call.socket = call, s
	s.calls++
}

// send writes a request, if there is one, and does not wait for the node.
func (s *socket) send(request *wire.Builder) {
	switch {
	case request == nil:
	case len(request.FinishedBytes()) <= inlineBytes:
		s.write(request)
	default:
		go s.write(request)
	}
}

func (s *socket) write(request *wire.Builder) {
	if frame.Send(s, frame.Request, request) != nil {
		s.Close() // which receive reports
	}
}

// cancel keeps the socket, since a new one for each late call would add handshakes to an overload.
func (s *socket) cancel() {
	_ = s.SetDeadline(time.Now().Add(cancelTimeout)) // receive finds out what fails here
	go func(h frame.Header) { _, _ = s.Write(h[:]) }(frame.NewHeader(frame.Cancel, s.calls))
}

// receive hands on replies for as long as the socket lasts.
func (s *socket) receive() {
	defer s.Close()
	p := &s.conn.sockets
	defer context.AfterFunc(p.life, func() { s.Close() })()
	for {
		reply, err := s.read(math.MaxInt32)
		p.mu.Lock()
		if err != nil || s.call == nil {
			s.fail(err)
			return
		}
		var next *wire.Builder
		to, last := s.call.to, s.header.Kind() == frame.Last
		s.proven = true
		if last {
			if s.call.end() == nil {
				_ = s.SetDeadline(time.Time{})
			}
			next = p.offer(s)
		}
		p.mu.Unlock()
		s.send(next)
		if to != nil {
			to.Reply(reply, last)
		}
	}
}

// fail takes the socket out of its pool, unlocks that, and ends the call if there is one.
func (s *socket) fail(err error) {
	p := &s.conn.sockets
	p.idle = slices.DeleteFunc(p.idle, func(other *socket) bool { return other == s })
	var to Receiver
	if s.call != nil {
		to = s.call.end()
	}
	proven := s.proven
	p.mu.Unlock()
	switch {
	case to == nil:
	case proven:
		to.Fail(s.conn.explainSocket(err))
	default:
		to.Fail(ErrStale)
	}
}

// explainSocket gives a fault code to an error that has none.
func (c *Conn) explainSocket(err error) error {
	if _, known := errors.AsType[*fault.Error](err); !known && !errors.Is(err, io.EOF) {
		err = fault.New(fault.Unavailable, "%s: %v", c.Address, err)
	}
	return c.explain(context.Background(), err)
}
