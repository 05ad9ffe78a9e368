package workload

import (
	"flag"
	"maps"
	"strconv"
	"testing"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/query"
)

var (
	items  = flag.Int("items", 100_000, "the size of the shop")
	nprobe = flag.Int64("nprobe", 0, "the feed's nprobe, if not the default")
)

// BenchmarkEngine runs the stored DAGs with no network, for profiling.
func BenchmarkEngine(b *testing.B) {
	shop, err := Shop{Items: *items}.Build(b.Context())
	if err != nil {
		b.Fatal(err)
	}
	cfg, err := config.Load(shop.Config())
	if err != nil {
		b.Fatal(err)
	}
	cfg.DataDir = b.TempDir()
	n, err := node.Open(b.Context(), node.Options{Config: cfg, Role: node.OneShot})
	if err != nil {
		b.Fatal(err)
	}
	defer n.Close()
	for _, c := range []struct {
		name, dag string
		params    map[string]any
	}{{"feed", Feed, nil}, {"lists", Feed, map[string]any{"near": int64(0)}}, {"wide", Wide, nil}} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			before, _ := OwnUsage()
			for i := 0; b.Loop(); i++ {
				request := &query.Request{
					Name: c.dag, Params: map[string]any{"user": strconv.Itoa(shop.User(i))}, Timeout: 10e9,
				}
				maps.Copy(request.Params, c.params)
				if *nprobe > 0 && c.dag == Feed {
					request.Params["nprobe"] = *nprobe
				}
				if err := n.Query(b.Context(), request, func(*query.Result) error { return nil }); err != nil {
					b.Fatal(err)
				}
			}
			after, _ := OwnUsage()
			b.ReportMetric(float64((after.CPU-before.CPU).Microseconds())/float64(b.N), "cpu-µs/op")
		})
	}
}
