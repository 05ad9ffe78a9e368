package rpc

import (
	"context"
	"errors"
	"io"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/rpc/auth"
	"github.com/trawl/trawl/internal/wire"
)

// Handler answers one request by appending to the exchange's Replies, or returns an
// error, which is then the only reply. ctx ends when the caller gives up.
type Handler func(ctx context.Context, x *Exchange) error

// Exchange is a request and its replies.
type Exchange struct {
	Request []byte // the handler may keep it, unless it came from another shard
	Replies []*wire.Builder

	// NotAdmin is the refusal of a caller who lacks the admin token, or nil.
	NotAdmin error

	stream                 *stream
	cutOff                 context.CancelFunc
	ifSlow                 atomic.Pointer[func()]
	requestHold, replyHold *limits.Hold // nil if small
}

// Send sends a reply at once, ahead of Replies. It is for one goroutine at a time, until the handler returns.
func (x *Exchange) Send(reply *wire.Builder) error { return x.stream.send(reply, false) }

// IfSlow has work start on another goroutine once a call from another shard has taken 2 to 4 ms.
// The handler must call StopSlow before it returns.
func (x *Exchange) IfSlow(work *func()) { x.ifSlow.Store(work) }

// StopSlow reports whether it kept the work from starting.
func (x *Exchange) StopSlow() bool { return x.ifSlow.Swap(nil) != nil }

func (x *Exchange) release() {
	x.requestHold.Release()
	x.replyHold.Release()
	x.requestHold, x.replyHold = nil, nil
}

// stream is the server's end of a gRPC stream or of a socket.
type stream struct {
	ctx      context.Context
	send     func(reply *wire.Builder, last bool) error
	body     body
	server   *Server
	method   string
	handle   Handler
	exchange Exchange

	room *limits.Room // for its large requests

	busy   sync.Mutex
	closed bool
}

// grpcStream is a stream that gRPC carries.
type grpcStream struct {
	stream
	frames frames
	header [5]byte // of a message: whether it is compressed, and its length
}

const shuttingDown = "the node is shutting down"

var errDraining = status.Error(codes.Unavailable, shuttingDown)

// serveStream always answers a stream's first request. It waits for later ones on
// another goroutine, since only its own return can end an idle stream for a drain.
func (s *Server) serveStream(name string, m method, transport grpc.ServerStream) error {
	st := &grpcStream{stream: stream{
		ctx: transport.Context(), server: s, method: name, handle: m.handle, room: s.transfers.Queries,
		send: func(reply *wire.Builder, _ bool) error { return transport.SendMsg(reply) },
	}}
	if m.needs&auth.Admin != 0 {
		st.room = s.transfers.Updates
	}
	st.frames = grpc.ServerTransportStreamFromContext(transport.Context()).(frames)
	st.body = st.frames
	st.exchange.stream = &st.stream
	st.exchange.cutOff = transport.Context().Value(cutOffKey{}).(context.CancelFunc)
	header, _ := metadata.FromIncomingContext(transport.Context())
	st.exchange.NotAdmin = s.Tokens.Check(authorization(header), auth.Admin)
	err := st.next()
	if err == nil {
		ended := make(chan error, 1)
		go func() { ended <- st.rest() }()
		select {
		case err = <-ended:
		case <-s.draining:
			err = st.close()
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (st *grpcStream) rest() (err error) {
	for err == nil {
		err = st.next()
	}
	return err
}

// close waits for the exchange under way, and lets no other begin.
func (st *stream) close() error {
	st.busy.Lock()
	defer st.busy.Unlock()
	st.closed = true
	return errDraining
}

func (st *grpcStream) next() error {
	defer st.exchange.release()
	refusal, err := st.receive()
	if err != nil {
		return err
	}
	return st.respond(refusal)
}

// respond answers the request that was received, or sends the failure that refused it.
func (st *stream) respond(failure error) error {
	x := &st.exchange
	st.busy.Lock()
	defer st.busy.Unlock()
	if st.closed {
		return errDraining
	}
	if failure == nil {
		failure = st.answer()
	}
	if failure != nil {
		if fault.From(failure).Code == fault.Internal {
			st.server.Logger.Error("a call failed", "method", st.method, "error", failure)
		}
		x.Replies = append(x.Replies[:0], wire.EncodeQueryFailure(failure))
	}
	for i, reply := range x.Replies {
		x.replyHold.Moving()
		if err := st.send(reply, i == len(x.Replies)-1); err != nil {
			return err
		}
	}
	clear(x.Replies)
	x.Request, x.Replies = nil, x.Replies[:0]
	return nil
}

func (st *stream) answer() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			st.server.Logger.Error("panic", "stack", string(debug.Stack()))
			err = fault.New(fault.Internal, "panic: %v", cause)
		}
	}()
	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
	return st.handle(st.ctx, &st.exchange)
}
