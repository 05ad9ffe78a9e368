package rpc_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/sdk"
)

var feed = sdk.Request{Stored: "feed"}

// counted answers with a small page, or an error, and counts its calls.
func counted(calls *atomic.Int32, err error) queryFunc {
	return func(_ context.Context, _ *query.Request, emit func(*query.Result) error) error {
		if calls.Add(1); err != nil {
			return err
		}
		return emit(page(1))
	}
}

func TestCallersGetTheirOwnAnswers(t *testing.T) {
	address, _ := serve(t, func(_ context.Context, r *query.Request, emit func(*query.Result) error) error {
		return emit(page(int(r.Params["k"].(value.Value).Int())))
	})
	client := connect(t, address)
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for i := range 20 {
				k := caller + []int{0, 100, 4000}[i%10/4]
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*20*time.Microsecond)
				_, _ = client.Query(ctx, sdk.Request{Stored: "feed", Params: map[string]any{"k": 77}}) // given up at any point
				cancel()
				var products []product
				response, err := client.Query(t.Context(), sdk.Request{Stored: "feed", Params: map[string]any{"k": k}})
				if err == nil {
					err = response.Decode("", &products)
				}
				if err != nil || len(products) != k || k > 0 && products[k-1].ID != fmt.Sprint(100_000+k-1) {
					t.Errorf("asked for %d, got %d: %v", k, len(products), err)
				}
			}
		})
	}
	callers.Wait()
}

func TestCancellingStopsTheWork(t *testing.T) {
	began, stopped := make(chan struct{}), make(chan struct{})
	address, _ := serve(t, func(ctx context.Context, r *query.Request, emit func(*query.Result) error) error {
		if r.Name == "feed" {
			return emit(page(1))
		}
		began <- struct{}{}
		<-ctx.Done()
		stopped <- struct{}{}
		return ctx.Err()
	})
	client := connect(t, address)
	for range 2 { // on a new stream, and on a kept one
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			<-began
			cancel()
		}()
		if _, err := client.Query(ctx, sdk.Request{Stored: "slow"}); !errors.Is(err, context.Canceled) || !errors.Is(err, sdk.ErrTimeout) {
			t.Errorf("got %v", err)
		}
		<-stopped
		if _, err := client.Query(t.Context(), feed); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheDeadlineReachesTheNode(t *testing.T) {
	address, _ := serve(t, func(ctx context.Context, r *query.Request, _ func(*query.Result) error) error {
		if deadline, ok := ctx.Deadline(); !ok || time.Until(deadline) > time.Minute || r.Timeout != time.Hour {
			t.Errorf("the node has until %v, and a timeout of %v", deadline, r.Timeout)
		}
		return &query.TracedError{Err: fault.At("near", context.DeadlineExceeded), Trace: &query.Trace{Nodes: []query.NodeTrace{{ID: "near"}}}}
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := connect(t, address).Query(ctx, sdk.Request{Stored: "feed", Timeout: time.Hour})
	failure, ok := errors.AsType[*sdk.Error](err)
	if !ok || !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, sdk.ErrInternal) || failure.Node != "near" || !strings.Contains(string(failure.Trace), `"id":"near"`) {
		t.Errorf("got %#v", err)
	}
}

func TestOnlyUnavailableIsRetriedAndOnEachNodeOnlyOnce(t *testing.T) {
	for code, want := range map[fault.Code]int32{fault.Unavailable: 2, fault.Overloaded: 1, fault.Internal: 1, fault.Timeout: 1} {
		var calls atomic.Int32
		var addresses []string
		for range 2 {
			address, _ := serve(t, counted(&calls, fault.New(code, "no")))
			addresses = append(addresses, address)
		}
		_, err := connect(t, addresses...).Query(t.Context(), feed)
		if failure, ok := errors.AsType[*sdk.Error](err); !ok || failure.Code != string(code) || calls.Load() != want {
			t.Errorf("%s: %d calls, and %v", code, calls.Load(), err)
		}
	}
}

func TestLoadIsSpreadOverTheNodesThatAnswer(t *testing.T) {
	var a, b, unready atomic.Int32
	first, _ := serve(t, counted(&a, nil))
	second, _ := serve(t, counted(&b, nil))
	third, _ := serve(t, counted(&unready, fault.New(fault.Unavailable, "no release yet")))
	client := connect(t, first, second, third)
	for i := 0; min(a.Load(), b.Load()) < 50 || unready.Load() == 0; i++ {
		if _, err := client.Query(t.Context(), feed); err != nil || i > 100_000 {
			t.Fatalf("after %d and %d answers: %v", a.Load(), b.Load(), err)
		}
	}
}

func TestADrainFinishesWhatHasBegunAndEndsIdleStreams(t *testing.T) {
	began, finish := make(chan struct{}), make(chan struct{})
	address, drain := serve(t, func(_ context.Context, r *query.Request, emit func(*query.Result) error) error {
		if r.Name == "slow" {
			close(began)
			<-finish
		}
		return emit(page(5000))
	})
	busy, idle := connect(t, address), connect(t, address)
	for _, client := range []*sdk.Client{busy, idle} {
		if _, err := client.Query(t.Context(), feed); err != nil {
			t.Fatal(err)
		}
	}
	var work sync.WaitGroup
	work.Go(func() {
		if _, err := busy.Query(t.Context(), sdk.Request{Stored: "slow"}); err != nil {
			t.Error(err)
		}
	})
	<-began
	work.Go(drain)
	var err error
	for err == nil {
		_, err = idle.Query(t.Context(), feed)
	}
	if !errors.Is(err, sdk.ErrUnavailable) {
		t.Errorf("a draining node gives %v", err)
	}
	close(finish)
	work.Wait()
}

func TestAPlainClientIsToldOfDamageAndPanics(t *testing.T) {
	address, _ := serve(t, func(context.Context, *query.Request, func(*query.Result) error) error { panic("a bug") })
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	sound, _ := wire.EncodeQuery(&query.Request{Name: "feed"}, 0)
	for want, request := range map[fault.Code][]byte{fault.BadRequest: sound[:9], fault.Internal: sound} {
		var reply []byte
		if err := conn.Invoke(t.Context(), wire.QueryMethod, request, &reply, grpc.ForceCodecV2(wire.Codec{})); err != nil {
			t.Fatal(err)
		}
		if _, err := new(wire.Answer).Add(reply); err == nil || fault.From(err).Code != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
