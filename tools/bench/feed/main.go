// Command feed is the headline benchmark: a home feed from trawl serve, through the SDK,
// against the same feed from a Go service over Redis; and the node's tail latency,
// its behaviour past capacity, and how its cost grows with the catalogue.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/tools/bench/codec"
	"github.com/trawl/trawl/tools/bench/report"
	"github.com/trawl/trawl/tools/bench/workload"
)

type bench struct {
	redis string
	round time.Duration
	out   report.Report
	trawl *trawlSide

	kernels string // the instructions that each side uses
}

func main() {
	b := &bench{kernels: "Trawl " + simd.Kernels()}
	all := workload.Parts{
		{Name: "redis", Run: b.againstRedis}, {Name: "tail", Run: b.tail},
		{Name: "overload", Run: b.overload}, {Name: "json", Run: b.againstJSON}, {Name: "growth", Run: b.growth},
		{Name: "metrics", Run: b.metrics}, {Name: "fair", Run: b.fair},
		{Name: "locked", Run: b.againstLocked},
	}
	items := flag.Int("items", 1_000_000, "how many items; growth compares with a tenth of them")
	parts := flag.String("parts", all.String(), "what to measure")
	flag.StringVar(&b.redis, "redis", "redis-server", "the program of Redis 8")
	flag.DurationVar(&b.round, "round", 2*time.Second, "the length of one round; every other time is a multiple of it")
	flag.Parse()
	chosen, err := all.Only(*parts)
	if err == nil {
		err = b.run(workload.Shop{Items: *items}, chosen)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(shop workload.Shop, parts workload.Parts) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b.trawl, err = startTrawl(ctx, shop)
	if err != nil {
		return err
	}
	defer b.trawl.Close()
	err = parts.Run(ctx)
	fmt.Printf("\n%d items, %d users, %d cores for the servers and their callers together\n",
		shop.Items, shop.Users(), runtime.GOMAXPROCS(0))
	fmt.Printf("instructions: %s\n\n", b.kernels)
	return errors.Join(err, b.out.Print(os.Stdout))
}

func (b *bench) againstJSON(context.Context) error {
	r, err := codec.Measure()
	if err != nil {
		return err
	}
	b.out.Row("5,000 candidates, 20 fields", "CPU ms to encode and decode")
	b.out.Row("RPC", workload.Milliseconds(r.Ours))
	b.out.Row("encoding/json", workload.Milliseconds(r.JSON))
	b.out.Row()
	b.out.Figure("json_ratio", r.Ratio())
	return nil
}

func (b *bench) growth(ctx context.Context) error {
	small, err := startTrawl(ctx, workload.Shop{Items: b.trawl.Items / 10})
	if err != nil {
		return err
	}
	defer small.Close()
	large := b.trawl.contender(fmt.Sprint(b.trawl.Items, " items"))
	tenth := small.contender(fmt.Sprint(small.Items, " items"))
	if err := workload.Alternate(ctx, b.round, large, tenth); err != nil {
		return err
	}
	workload.PrintCosts(&b.out, "the feed as the shop grows", large, tenth)
	b.out.Figure("growth", large.CPUOver(tenth))
	return nil
}
