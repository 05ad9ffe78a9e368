package proxy

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/discovery"
	"github.com/trawl/trawl/internal/rpc"
	"github.com/trawl/trawl/internal/rpc/auth"
	"github.com/trawl/trawl/internal/rpc/client"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

// standIn is a replica that answers every call as behave says, and counts them.
func standIn(t *testing.T, behave func(context.Context) error) (*member, *atomic.Int64) {
	calls := new(atomic.Int64)
	s := must(rpc.Listen(rpc.Node{}, rpc.Options{Address: "127.0.0.1:0", Config: &config.Config{Limits: limits.Default()}, Logger: slog.New(slog.DiscardHandler)}))
	s.HandleShardCalls(auth.Open, func(ctx context.Context, x *rpc.Exchange) error {
		calls.Add(1)
		b := wire.NewBuilder()
		finishReply(b, []wire.Offset{putAnswer(b, 0, fb.ReadKindRows, putRows(b, []bool{true}, nil), nil)})
		x.Replies = append(x.Replies, b)
		return behave(ctx)
	})
	go func() { _ = s.Serve(t.Context()) }()
	conn := must(client.Dial(s.Addr(), client.Credentials{}))
	t.Cleanup(func() { conn.Close() })
	eventually(t, "a connection", conn.Healthy)
	return &member{conn: conn}, calls
}

// batcherOf returns the batcher of a request to one shard.
func batcherOf(ctx context.Context, c *caller, to *replicas) *batcher {
	b := &batcher{caller: c, routes: new(atomic.Pointer[routes]), ctx: ctx, header: header{shards: 1}}
	b.routes.Store(&routes{replicas: map[assignment]*replicas{{}: to}})
	return b
}

// readOnce sends one read, and returns it settled.
func readOnce(b *batcher) *pendingRead {
	p := &fanout{deadline: time.Now().Add(time.Minute), reads: make([]pendingRead, 1)}
	p.include(0)
	b.submit(p, false)
	b.await(p, settled, &blockingWaiter{call: new(table.Call), wake: make(chan struct{}, 1)})
	b.remove(p)
	return &p.reads[0]
}

// askOnce sends one read to some replicas, and returns its error.
func askOnce(ctx context.Context, c *caller, to *replicas) error {
	b := batcherOf(ctx, c, to)
	defer b.close()
	return readOnce(b).err
}

func TestACancelledRequestStopsItsCalls(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	replica, _ := standIn(t, func(call context.Context) error {
		cancel()
		<-call.Done()
		close(stopped)
		return nil
	})
	one := new(replicas)
	one.add(replica, false, false)
	wantError(t, askOnce(ctx, new(caller), one), fault.Timeout, "canceled")
	<-stopped
	if load := replica.conn.Load(); load != 0 {
		t.Errorf("%d calls are left under way", load)
	}
}

func TestASecondReplicaIsTriedOnceAndWithinBudget(t *testing.T) {
	refuse := func(code fault.Code) func(context.Context) error {
		return func(context.Context) error { return fault.New(code, "no") }
	}
	answer := func(context.Context) error { return nil }
	hang := func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}
	for name, c := range map[string]struct {
		near, far func(context.Context) error
		usual     time.Duration
		spent     bool
		farCalls  int64
		code      fault.Code
	}{
		"the own zone answers": {answer, answer, time.Hour, false, 0, ""},
		"it is unavailable":    {refuse(fault.Unavailable), answer, time.Hour, false, 1, ""},
		"both are":             {refuse(fault.Unavailable), refuse(fault.Unavailable), time.Hour, false, 1, fault.Unavailable},
		"it is slow":           {hang, answer, 0, false, 1, ""},
		"it is overloaded":     {refuse(fault.Overloaded), answer, time.Hour, false, 0, fault.Overloaded},
		"the request is bad":   {refuse(fault.BadRequest), answer, time.Hour, false, 0, fault.BadRequest},
		"the budget is spent":  {refuse(fault.Unavailable), answer, time.Hour, true, 0, fault.Unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			p := new(caller)
			p.latencies[fb.ReadKindRows].Observe(c.usual)
			for c.spent && p.budget.TakeIfFailed() {
				p.secondTries.Add(1)
			}
			near, _ := standIn(t, c.near)
			far, farCalls := standIn(t, c.far)
			both := new(replicas)
			both.add(far, false, true)
			both.add(near, false, false)
			var code fault.Code
			if err := askOnce(t.Context(), p, both); err != nil {
				code = fault.From(err).Code
			}
			if code != c.code || farCalls.Load() != c.farCalls {
				t.Errorf("got %q after %d calls to the other zone, want %q after %d", code, farCalls.Load(), c.code, c.farCalls)
			}
		})
	}
}

func TestWhoMayRoll(t *testing.T) {
	// Each word is a member: its shard, its release, and r if it is rolling. The first asks.
	for members, want := range map[string]string{
		"01 01 11 11":     "",
		"01 01 11r 11":    "",
		"01 01r 01 11 11": "another replica of shard 0 is rolling",
		"01 11 11":        "needs a second replica",
		"01 02 11 11":     "held back",
		"01 02 12r 11":    "held back",
		"01 02 12 11":     "",
		"02 01 11 13":     "",
		"01 01":           "",
		"01 02":           "held back",
		"01 02 12":        "",
	} {
		var all []node.Member
		for i, word := range strings.Fields(members) {
			m := discovery.Member{Name: string(rune('a' + i)), Shard: int(word[0] - '0'), Shards: 2, Releases: []string{word[1:2]}}
			m.Release = m.Releases[0]
			if len(word) > 2 {
				m.Away = discovery.Rolling
			}
			all = append(all, node.Member{Member: m})
		}
		if err := maySpare("a", all); want != "" {
			wantError(t, err, fault.Unavailable, want)
		} else if err != nil {
			t.Errorf("%s: %v", members, err)
		}
	}
}

func TestAdvertisedAddresses(t *testing.T) {
	for given, want := range map[string]string{
		"":            "10.0.0.1:7701 http://10.0.0.2:7700",
		"trawl-0":     "trawl-0:7701 http://trawl-0:7700",
		"trawl-0:900": "trawl-0:900 http://trawl-0:7700",
		"fd00::1":     "[fd00::1]:7701 http://[fd00::1]:7700",
	} {
		if rpcAt, httpAt, err := advertised(given, "10.0.0.1:7701", "http://10.0.0.2:7700"); err != nil || rpcAt+" "+httpAt != want {
			t.Errorf("%q gives %s %s (%v), want %s", given, rpcAt, httpAt, err, want)
		}
	}
}
