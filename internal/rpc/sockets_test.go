package rpc

import (
	"context"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/rpc/auth"
	"github.com/trawl/trawl/internal/rpc/frame"
	"github.com/trawl/trawl/internal/wire"
)

func TestAShardCallOfAFrozenCallerEndsAfterTheLongestTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Server{Options: Options{Config: &config.Config{Limits: limits.Default()}}, sockets: newSockets()}
		s.Config.Limits.TimeoutMS = 60_000
		ended := make(chan bool, 1)
		s.HandleShardCalls(auth.Open, func(_ context.Context, x *Exchange) error {
			_ = x.Send(wire.EncodeQueryFailure(io.EOF)) // which no one reads
			ended <- true
			return nil
		})
		caller, accepted := net.Pipe()
		go func() {
			_, _ = io.WriteString(caller, wire.ShardCallMethod)
			_ = new(frame.Header).Read(caller)
			_ = frame.Write(caller, frame.Request, nil)
		}()
		if err := s.accept(accepted, len(wire.ShardCallMethod)); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		if len(ended) > 0 {
			t.Error("the call was cut off within its timeout")
		}
		time.Sleep(time.Minute)
		if len(ended) == 0 {
			t.Error("the call still waits for its caller")
		}
		caller.Close()
		time.Sleep(time.Second) // for the clock to stop
	})
}
