// Package client calls nodes, for the SDK and for other nodes.
package client

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/rpc/frame"
	"github.com/trawl/trawl/internal/wire"
)

// Credentials is how a client and a node trust each other.
type Credentials struct {
	Token string
	TLS   *tls.Config // nil for plain text

	// RenewTLS, unless nil, gives the config of each new connection, from files that may have changed.
	RenewTLS func() (*tls.Config, error)
}

// renewing is TLS with a fresh config for each handshake.
type renewing struct {
	credentials.TransportCredentials
	renew func() (*tls.Config, error)
}

func (r renewing) ClientHandshake(ctx context.Context, host string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	config, err := r.renew()
	if err != nil {
		return nil, nil, err
	}
	return credentials.NewTLS(config).ClientHandshake(ctx, host, raw)
}

func (r renewing) Clone() credentials.TransportCredentials { return r }

// rawTransport has gRPC read and write as the sockets between shards do, which wakes fewer threads.
type rawTransport struct {
	credentials.TransportCredentials
}

func (r rawTransport) ClientHandshake(ctx context.Context, host string, dialled net.Conn) (net.Conn, credentials.AuthInfo, error) {
	raw, err := frame.Raw(dialled.(*net.TCPConn))
	if err != nil {
		return nil, nil, err
	}
	return r.TransportCredentials.ClientHandshake(ctx, host, raw)
}

func (r rawTransport) Clone() credentials.TransportCredentials { return r }

// Conn is a connection to one node, which is made again whenever it breaks. It is safe
// for concurrent use, and its errors have a fault code.
type Conn struct {
	Address string

	grpc    *grpc.ClientConn
	load    atomic.Int32
	ejected atomic.Int64 // until when, in Unix nanoseconds

	mu   sync.Mutex
	idle map[string][]*stream // for Call, by method

	// For Start.
	transport     credentials.TransportCredentials
	authorization string
	sockets       socketPool
}

const connectTimeout = 5 * time.Second

// Fixed windows spare the pings with which gRPC would size them.
const streamWindow, connectionWindow = 4 << 20, 16 << 20

// Dial starts to connect to HOST:PORT, and does not wait.
func Dial(address string, c Credentials) (*Conn, error) {
	transport := insecure.NewCredentials()
	if c.TLS != nil {
		transport = credentials.NewTLS(c.TLS)
		if c.RenewTLS != nil {
			transport = renewing{transport, c.RenewTLS}
		}
	}
	transport = rawTransport{transport}
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(transport), grpc.WithNoProxy(), grpc.WithIdleTimeout(0),
		grpc.WithDisableServiceConfig(), grpc.WithDefaultServiceConfig(`{"loadBalancingConfig":[{"round_robin":{}}]}`),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(wire.Codec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithStaticStreamWindowSize(streamWindow), grpc.WithStaticConnWindowSize(connectionWindow),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{
				BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second,
			},
			MinConnectTimeout: connectTimeout,
		}),
	}
	var authorization string
	if token := strings.TrimSpace(c.Token); token != "" {
		authorization = "Bearer " + token
		options = append(options, grpc.WithPerRPCCredentials(bearer{"authorization": authorization}))
	}
	conn, err := grpc.NewClient("dns:///"+address, options...)
	if err != nil {
		return nil, fault.Bad("the address %q: %v", address, err)
	}
	conn.Connect()
	life, stop := context.WithCancel(context.Background())
	return &Conn{
		Address: address, grpc: conn, idle: map[string][]*stream{},
		transport: transport, authorization: authorization, sockets: socketPool{life: life, close: stop},
	}, nil
}

type bearer map[string]string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return b, nil
}

func (bearer) RequireTransportSecurity() bool { return false }

// Close ends the connection and the calls on it.
func (c *Conn) Close() error {
	c.sockets.close()
	return c.grpc.Close()
}

// Load counts the calls under way.
func (c *Conn) Load() int { return int(c.load.Load()) }

// ejectFor is how long a node that failed or was slow is called only for want of another.
const ejectFor = time.Second

// Healthy reports whether the node is connected, and is not ejected.
func (c *Conn) Healthy() bool {
	if until := c.ejected.Load(); until != 0 && time.Now().UnixNano() < until {
		return false
	}
	return c.grpc.GetState() == connectivity.Ready
}

// Eject has Choose pass the node over for a moment. A call that finds it unavailable does so too.
func (c *Conn) Eject() { c.ejected.Store(time.Now().Add(ejectFor).UnixNano()) }

// Reader takes a reply, which it may keep, and reports whether another follows.
type Reader func(reply []byte) (more bool, err error)

// Call makes a request that does no harm if it arrives twice, on a stream that is kept
// for later calls. When ctx ends, so does the node's work, but its deadline reaches the
// node only if the request holds it.
func (c *Conn) Call(ctx context.Context, method string, request []byte, read Reader) error {
	c.load.Add(1)
	defer c.load.Add(-1)
	if ctx.Err() != nil {
		return c.explain(ctx, ctx.Err())
	}
	if kept := c.takeIdle(method); kept != nil {
		heard, err := c.callOn(ctx, kept, request, read)
		if heard || ctx.Err() != nil || status.Code(err) == codes.ResourceExhausted {
			return c.explain(ctx, err)
		}
		// The stream broke while it was idle, perhaps long before the node came back.
	}
	fresh := &stream{method: method}
	fresh.ctx, fresh.cancel = context.WithCancel(context.Background())
	_, err := c.callOn(ctx, fresh, request, read)
	return c.explain(ctx, err)
}

// CallOnce makes a request that must not be repeated, and reports whether it may have
// reached the node.
func (c *Conn) CallOnce(ctx context.Context, method string, request []byte, read Reader) (sent bool, err error) {
	c.load.Add(1)
	defer c.load.Add(-1)
	s := &stream{method: method}
	s.ctx, s.cancel = context.WithCancel(ctx)
	defer s.cancel()
	_, _, err = s.exchange(c.grpc, request, read)
	return s.ClientStream != nil, c.explain(ctx, err)
}

var errOverdue = errors.New("did not answer long after the request's timeout")

// Overdue returns a context in which a call that takes longer than d finds its node
// unavailable. A node that is frozen or cut off gives no other sign for many seconds.
func Overdue(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, d, errOverdue)
}

var faultCodes = map[codes.Code]fault.Code{
	codes.Unauthenticated:  fault.Unauthorized,
	codes.DeadlineExceeded: fault.Timeout,
	codes.Unavailable:      fault.Unavailable,
	codes.Canceled:         fault.Unavailable, // not by the caller, so by Close or by the node
	codes.Unimplemented:    fault.NotFound,
}

// explain gives an error of the transport a fault code.
func (c *Conn) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	cause, known := errors.AsType[*fault.Error](err)
	switch s := status.Convert(err); {
	case known:
	case errors.Is(context.Cause(ctx), errOverdue):
		cause = &fault.Error{Code: fault.Unavailable, Message: c.Address + " " + errOverdue.Error()}
	case ctx.Err() != nil:
		cause = &fault.Error{Code: fault.Timeout, Message: ctx.Err().Error()}
	case errors.Is(err, io.EOF):
		cause = &fault.Error{Code: fault.Unavailable, Message: c.Address + " ended the call without an answer"}
	case s.Code() == codes.ResourceExhausted:
		cause = &fault.Error{
			Code: fault.TooLarge, Message: "the size of the request is past the node's limit (limits.request_bytes)",
		}
	case faultCodes[s.Code()] != "":
		cause = &fault.Error{Code: faultCodes[s.Code()], Message: c.Address + ": " + s.Message()}
	default:
		cause = &fault.Error{Code: fault.Internal, Message: c.Address + ": " + s.Message()}
	}
	if cause.Code == fault.Unavailable {
		c.Eject()
	}
	return cause
}
