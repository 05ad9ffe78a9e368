package rpc_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/trust"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/rpc"
	"github.com/trawl/trawl/internal/rpc/auth"
	"github.com/trawl/trawl/internal/rpc/client"
	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/wire"
)

// shard is a server of shard calls under TLS and a token, and a connection that counts its handshakes.
type shard struct {
	*client.Conn
	handshakes atomic.Int32
	options    rpc.Options
	handle     rpc.Handler
	stop       func()
}

func startShard(t *testing.T, token string, handle rpc.Handler) *shard {
	cert, key := testbin.Certificate(t)
	s := &shard{handle: handle, options: rpc.Options{
		Address: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler), Tokens: auth.Tokens{Admin: "owner"},
		Config: &config.Config{Limits: limits.Default(), TLS: &config.TLS{Cert: cert, Key: key}},
	}}
	s.serve(t)
	trusted, err := trust.Only(cert)
	if err != nil {
		t.Fatal(err)
	}
	s.Conn, err = client.Dial(s.options.Address, client.Credentials{Token: token, TLS: trusted, RenewTLS: func() (*tls.Config, error) {
		s.handshakes.Add(1)
		return trusted, nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func (s *shard) serve(t *testing.T) {
	server, err := rpc.Listen(rpc.Node{}, s.options)
	if err != nil {
		t.Fatal(err)
	}
	s.options.Address = server.Addr()
	server.HandleShardCalls(auth.Admin, s.handle)
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(ctx) })
	s.stop = func() {
		cancel()
		serving.Wait()
	}
	t.Cleanup(s.stop)
}

// heard takes a call's replies and failure.
type heard chan any

func (h heard) Reply(r *wire.Received, _ bool) { h <- r.Bytes }
func (h heard) Fail(err error)                 { h <- err }

// next returns the body of a reply that message made.
func (h heard) next() ([]byte, error) {
	got := <-h
	if err, failed := got.(error); failed {
		return nil, err
	}
	reply := wire.Root(got.([]byte))
	return wire.Vector[byte](reply, 1), reply.ReplyErr()
}

func message(body []byte) *wire.Builder {
	b := wire.NewBuilder()
	at := b.CreateByteVector(body)
	b.StartObject(2)
	b.PrependUOffsetTSlot(1, at, 0)
	b.Finish(b.EndObject())
	return b
}

func bodyOf(x *rpc.Exchange) []byte { return wire.Vector[byte](wire.Root(x.Request), 1) }

func echo(_ context.Context, x *rpc.Exchange) error {
	x.Replies = append(x.Replies, message(bodyOf(x)))
	return nil
}

func (s *shard) start(body []byte) (heard, *client.Started) {
	h, call := make(heard, 4), new(client.Started)
	s.Start(call, message(body), h)
	return h, call
}

func (s *shard) call(body []byte) ([]byte, error) {
	for {
		h, _ := s.start(body)
		if got, err := h.next(); !errors.Is(err, client.ErrStale) {
			return got, err
		}
	}
}

func TestEachShardCallGetsItsOwnRepliesWhateverIsCancelled(t *testing.T) {
	const callers = 24
	s := startShard(t, "owner", func(ctx context.Context, x *rpc.Exchange) error {
		if bodyOf(x)[0] == 0 {
			<-ctx.Done()
		}
		return errors.Join(ctx.Err(), x.Send(message(bodyOf(x))), echo(ctx, x))
	})
	var all sync.WaitGroup
	for caller := range callers {
		all.Go(func() {
			source := rand.NewChaCha8([32]byte{byte(caller)})
			random := rand.New(source)
			for range 40 {
				body := make([]byte, 1+random.IntN(1<<random.IntN(21)))
				_, _ = source.Read(body)
				body[0] = byte(random.IntN(8)) // 0 waits for its cancellation, and 1 races with it
				h, call := s.start(body)
				if body[0] < 2 {
					call.Cancel()
					continue
				}
				for range 2 {
					if got, err := h.next(); err != nil || !bytes.Equal(got, body) {
						t.Errorf("%d bytes came back as %d, or with %v", len(body), len(got), err)
						return
					}
				}
			}
		})
	}
	all.Wait()
	if s.Load() != 0 {
		t.Errorf("%d calls are left under way", s.Load())
	}
}

func TestACancelledShardCallStopsAndLeavesItsSocketToTheNext(t *testing.T) {
	began, stopped := make(chan bool), make(chan bool)
	s := startShard(t, "owner", func(ctx context.Context, x *rpc.Exchange) error {
		if string(bodyOf(x)) == "wait" {
			began <- true
			<-ctx.Done()
			stopped <- true
		}
		return errors.Join(ctx.Err(), echo(ctx, x))
	})
	const rounds = 30
	for range rounds {
		_, call := s.start([]byte("wait"))
		<-began
		call.Cancel()
		<-stopped
		if got, err := s.call([]byte("next")); err != nil || string(got) != "next" {
			t.Fatalf("the call after a cancelled one got %q, %v", got, err)
		}
	}
	if n := s.handshakes.Load(); n > rounds/2 {
		t.Errorf("%d cancelled calls took %d handshakes", rounds, n)
	}
}

func TestASlowShardCallIsTold(t *testing.T) {
	s := startShard(t, "owner", func(ctx context.Context, x *rpc.Exchange) error {
		told := make(chan bool)
		x.IfSlow(new(func() { close(told) }))
		<-told
		if x.StopSlow() {
			return errors.New("work that has begun was stopped")
		}
		return echo(ctx, x)
	})
	for range 2 {
		if _, err := s.call(nil); err != nil {
			t.Fatal(err)
		}
	}
}

func TestShardCallsAreRefusedWithTheirCause(t *testing.T) {
	_, err := startShard(t, "guest", echo).call(nil)
	if fault.From(err).Code != fault.Unauthorized || !strings.Contains(err.Error(), auth.AdminVariable) {
		t.Errorf("a wrong token got %v", err)
	}
	if _, err = startShard(t, "owner", nil).call(nil); fault.From(err).Code != fault.Unavailable {
		t.Errorf("a node with no shard gave %v", err)
	}
	s := startShard(t, "owner", echo)
	_, err = s.call(make([]byte, limits.Default().RequestBytes+1<<20))
	if fault.From(err).Code != fault.TooLarge || !strings.Contains(err.Error(), "limits.request_bytes") {
		t.Errorf("a call past the limit got %v", err)
	}
	if got, err := s.call([]byte("next")); err != nil || string(got) != "next" {
		t.Errorf("the call after it got %q, %v", got, err)
	}
}

func TestAShardCallOutlastsAShutdownAndTheNextFindsTheNewNode(t *testing.T) {
	began, end := make(chan bool), make(chan bool)
	s := startShard(t, "owner", func(ctx context.Context, x *rpc.Exchange) error {
		if string(bodyOf(x)) == "wait" {
			began <- true
			<-end
		}
		return errors.Join(ctx.Err(), echo(ctx, x))
	})
	h, _ := s.start([]byte("wait"))
	<-began
	var stopping sync.WaitGroup
	stopping.Go(s.stop)
	var err error
	for err == nil {
		_, err = s.call(nil)
	}
	if fault.From(err).Code != fault.Unavailable {
		t.Errorf("a node that is shutting down gave %v", err)
	}
	close(end)
	if got, err := h.next(); err != nil || string(got) != "wait" {
		t.Errorf("the call under way got %q, %v", got, err)
	}
	stopping.Wait()
	s.serve(t)
	if got, err := s.call([]byte("next")); err != nil || string(got) != "next" {
		t.Errorf("the new node gave %q, %v", got, err)
	}
}
