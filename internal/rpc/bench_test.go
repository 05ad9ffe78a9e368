package rpc_test

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"syscall"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/rpc"
	"github.com/trawl/trawl/sdk"
)

type queryFunc = func(context.Context, *query.Request, func(*query.Result) error) error

// serve starts a server in front of a function, and returns what drains it.
func serve(t testing.TB, answer queryFunc) (address string, drain func()) {
	s, err := rpc.Listen(rpc.Node{Query: answer}, rpc.Options{
		Address: "127.0.0.1:0", Config: &config.Config{Limits: limits.Default()}, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := s.Serve(ctx); err != nil {
			t.Error(err)
		}
	}()
	drain = func() {
		cancel()
		<-ended
	}
	t.Cleanup(drain)
	return s.Addr(), drain
}

func connect(t testing.TB, addresses ...string) *sdk.Client {
	client, err := sdk.New(sdk.Config{Addresses: addresses})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// page makes a feed's result: three fields, and two of eight channels for each candidate.
func page(n int) *query.Result {
	o := query.Output{Node: "page", Channels: make([]query.Channel, 8), Fields: []query.Field{
		{Name: "title", Values: value.NewColumn(nil, value.String, n)},
		{Name: "price", Values: value.NewColumn(nil, value.Float, n)},
		{Name: "stock", Values: value.NewColumn(nil, value.Int, n)},
	}}
	for c := range o.Channels {
		o.Channels[c].Name = fmt.Sprint("channel", c)
	}
	for i := range n {
		o.IDs, o.Scores = append(o.IDs, fmt.Sprint(100_000+i)), append(o.Scores, float64(n-i))
		o.Fields[0].Values.Strings[i] = fmt.Sprint("A made-up product, number ", i)
		for c := range o.Channels {
			score := math.NaN()
			if c%4 == i%4 {
				score = 1
			}
			o.Channels[c].Scores = append(o.Channels[c].Scores, score)
		}
	}
	return &query.Result{Outputs: []query.Output{o}, Release: "000001", TraceID: "0123456789abcdef"}
}

type product struct {
	ID    string  `trawl:"id"`
	Score float64 `trawl:"score"`
	Title string  `trawl:"title"`
	Price float64 `trawl:"price"`
	Stock int     `trawl:"stock"`
}

// BenchmarkPage counts the CPU time of both ends of a call whose answer is ready.
func BenchmarkPage(b *testing.B) {
	result := page(100)
	address, _ := serve(b, func(_ context.Context, _ *query.Request, emit func(*query.Result) error) error { return emit(result) })
	client := connect(b, address)
	for _, callers := range []int{1, 8} {
		b.Run(fmt.Sprint(callers, "-callers-a-core"), func(b *testing.B) {
			b.ReportAllocs()
			b.SetParallelism(callers)
			began := cpuTime(b)
			b.RunParallel(func(pb *testing.PB) {
				var products []product
				for pb.Next() {
					response, err := client.Query(b.Context(), sdk.Request{Stored: "feed", Params: map[string]any{"user": "17850", "k": 100}})
					if err != nil || response.Decode("page", &products) != nil {
						b.Error("no page:", err)
						return
					}
				}
			})
			b.ReportMetric(float64(cpuTime(b)-began)/float64(b.N), "cpu-ns/op")
		})
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
