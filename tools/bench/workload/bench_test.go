package workload

import (
	"flag"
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
	for _, dag := range []string{Feed, Wide} {
		b.Run(dag, func(b *testing.B) {
			b.ReportAllocs()
			before, _ := OwnUsage()
			for i := 0; b.Loop(); i++ {
				request := &query.Request{
					Name: dag, Params: map[string]any{"user": strconv.Itoa(shop.User(i))}, Timeout: 10e9,
				}
				if *nprobe > 0 {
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
