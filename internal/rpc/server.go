// Package rpc is a node's gRPC server.
//
// Every call is an exchange: a request, then its replies. A stream may carry one
// exchange after another, which spares each the cost of opening a stream; a unary
// call is a stream with one. Calls between shards come to the same port, on sockets of
// their own: see package frame.
package rpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"path"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/trust"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/rpc/auth"
	"github.com/trawl/trawl/internal/wire"
)

const (
	// Fixed windows spare the pings with which gRPC would size them.
	streamWindow, connectionWindow = 1 << 20, 16 << 20

	headerBytes = 64 << 10

	// envelopeBytes lets a request just past the limit in, to be refused in our own words.
	envelopeBytes = 64 << 10

	// A stream has one size limit whatever its method, and a small request can make large calls
	// between nodes. So a low request_bytes is left to the public methods to enforce.
	nodeCallBytes = 16 << 20
)

// Options describes a server.
type Options struct {
	Address  string
	Tokens   auth.Tokens
	Insecure bool           // listens beyond loopback with no admin token
	Config   *config.Config // for limits, tls and inline_dags
	Logger   *slog.Logger

	// ConnectionAge is when a client is asked to connect anew, and so to find the nodes that have
	// been added behind its address. Its open streams go on. The default is two minutes.
	ConnectionAge time.Duration
}

// Server answers gRPC for one node.
type Server struct {
	Options
	listener net.Listener
	grpc     *grpc.Server
	methods  map[string]method // by full name
	draining chan struct{}

	shardCalls method
	sockets    *sockets
	transfers  limits.Transfers
}

type method struct {
	needs  auth.Rights
	handle Handler
}

// Listen takes the address, ready for Handle and Serve.
func Listen(node Node, o Options) (*Server, error) {
	s := &Server{Options: o, methods: map[string]method{}, draining: make(chan struct{}), sockets: newSockets()}
	s.transfers = limits.NewTransfers(o.Config.Limits)
	options := []grpc.ServerOption{
		grpc.ForceServerCodecV2(wire.Codec{}), grpc.InTapHandle(s.admit),
		grpc.MaxHeaderListSize(headerBytes),
		grpc.StaticStreamWindowSize(streamWindow), grpc.StaticConnWindowSize(connectionWindow),
		grpc.ConnectionTimeout(10 * time.Second),
		grpc.KeepaliveParams(keepalive.ServerParameters{
			Time: time.Minute, MaxConnectionAge: cmp.Or(o.ConnectionAge, 2*time.Minute),
		}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	}
	transport := insecure.NewCredentials()
	if files := o.Config.TLS; files != nil {
		secure, err := trust.Serving(files.Cert, files.Key, o.Logger)
		if err != nil {
			return nil, fmt.Errorf("tls: %w", err)
		}
		transport = credentials.NewTLS(secure)
	}
	var err error
	if s.listener, err = o.Tokens.Listen(o.Address, o.Insecure); err != nil {
		return nil, err
	}
	s.grpc = grpc.NewServer(append(options, grpc.Creds(dispatcher{transport, s}))...)
	s.handlePublic(node)
	return s, nil
}

// Addr is where the server listens.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Handle adds a method of any service, such as "/trawl.v1.Trawl/Query", before Serve.
func (s *Server) Handle(name string, needs auth.Rights, handle Handler) {
	s.methods[name] = method{needs, handle}
}

// HandleShardCalls sets what answers the sockets of other shards, before Serve.
func (s *Server) HandleShardCalls(needs auth.Rights, handle Handler) {
	s.shardCalls = method{needs, handle}
}

// admit checks a stream's token before any of its messages is read.
func (s *Server) admit(ctx context.Context, info *tap.Info) (context.Context, error) {
	m, ok := s.methods[info.FullMethodName]
	if !ok && wire.OfAnotherProtocol(info.FullMethodName) { // so that the caller tries another node
		return ctx, status.Errorf(codes.Unavailable,
			"this node speaks protocol %d, and its caller another version of trawl; see docs/upgrading.md", wire.Protocol)
	}
	if !ok {
		return ctx, status.Errorf(codes.Unimplemented, "this node has no call %.200q; the calls are %s",
			info.FullMethodName, strings.Join(slices.Sorted(maps.Keys(s.methods)), ", "))
	}
	if err := s.Tokens.Check(authorization(info.Header), m.needs); err != nil {
		return ctx, status.Error(codes.Unauthenticated, err.Error())
	}
	return withCutOff(ctx), nil
}

func authorization(header metadata.MD) string { return strings.Join(header["authorization"], ",") }

func (s *Server) register() {
	services := map[string][]grpc.StreamDesc{}
	for name, m := range s.methods {
		service := path.Base(path.Dir(name))
		services[service] = append(services[service], grpc.StreamDesc{
			StreamName: path.Base(name), ClientStreams: true, ServerStreams: true,
			Handler: func(_ any, stream grpc.ServerStream) error { return s.serveStream(name, m, stream) },
		})
	}
	for name, streams := range services {
		s.grpc.RegisterService(&grpc.ServiceDesc{ServiceName: name, Streams: streams}, nil)
	}
}

// Serve answers until ctx ends, and then finishes the requests that have begun.
func (s *Server) Serve(ctx context.Context) error {
	s.register()
	defer s.sockets.cutOff()
	failed := make(chan error, 1)
	go func() { failed <- s.grpc.Serve(s.listener) }()
	select {
	case err := <-failed:
		s.grpc.Stop()
		return err
	case <-ctx.Done():
	}
	close(s.draining)
	s.sockets.drain()
	cutOff := time.AfterFunc(limits.DrainTimeout, func() {
		s.Logger.Warn("cutting off the calls that are still running", "after", limits.DrainTimeout)
		s.sockets.cutOff()
		s.grpc.Stop()
	})
	defer cutOff.Stop()
	s.grpc.GracefulStop()
	s.sockets.serving.Wait()
	if err := <-failed; !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}
