package rpc_test

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/trust"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/rpc"
	"github.com/trawl/trawl/internal/rpc/client"
	"github.com/trawl/trawl/internal/testutil/testbin"
)

func TestConnectionsAreMadeAnewUnderRenewedCertificatesAndNoCallFails(t *testing.T) {
	cert, key := testbin.Certificate(t)
	s, err := rpc.Listen(rpc.Node{}, rpc.Options{
		Address: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler), ConnectionAge: 50 * time.Millisecond,
		Config: &config.Config{Limits: limits.Default(), TLS: &config.TLS{Cert: cert, Key: key}},
	})
	if err != nil {
		t.Fatal(err)
	}
	const method = "/test.Test/Call"
	s.Handle(method, 0, func(context.Context, *rpc.Exchange) error { return errors.New("an answer") })
	var serving sync.WaitGroup
	serving.Go(func() { _ = s.Serve(t.Context()) })
	t.Cleanup(serving.Wait)

	var handshakes atomic.Int32
	conn, err := client.Dial(s.Addr(), client.Credentials{TLS: new(tls.Config), RenewTLS: func() (*tls.Config, error) {
		// Between handshakes, so that both ends see the same files. Each trusts only the newest.
		newCert, newKey := testbin.Certificate(t)
		if err := errors.Join(os.Rename(newCert, cert), os.Rename(newKey, key)); err != nil {
			return nil, err
		}
		handshakes.Add(1)
		return trust.Only(cert)
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for handshakes.Load() < 4 {
		if err := conn.Call(ctx, method, nil, func([]byte) (bool, error) { return false, nil }); err != nil {
			t.Fatalf("after %d handshakes: %v", handshakes.Load(), err)
		}
		time.Sleep(time.Millisecond)
	}
}
