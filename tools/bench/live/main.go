// Command live measures a node that is kept fresh while it serves the workload's feed:
// through swaps of its tables, and through updates from Kafka.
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

	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/tools/bench/report"
	"github.com/trawl/trawl/tools/bench/workload"
	"github.com/trawl/trawl/tools/internal/load"
)

// runs is how often each figure is measured. The median is printed.
const runs = 3

type bench struct {
	workload.Built
	round time.Duration
	out   report.Report

	plain    *deployment // takes no updates
	capacity float64     // of plain, in feeds a second
}

func main() {
	b := new(bench)
	all := workload.Parts{
		{Name: "swaps", Run: b.swaps},
		{Name: "updates", Run: b.updates},
		{Name: "vectors", Run: b.vectors},
		{Name: "checkpoints", Run: b.checkpoints},
		{Name: "events", Run: b.events},
		{Name: "key", Run: b.oneKey},
	}
	items := flag.Int("items", 1_000_000, "how many items")
	parts := flag.String("parts", all.String(), "what to measure")
	port := flag.Int(brokerFlag, 0, "only be the Kafka broker, on this port")
	flag.DurationVar(&b.round, "round", 2*time.Second, "the length of one round; every other time is a multiple of it")
	flag.Parse()
	chosen, err := all.Only(*parts)
	if err == nil {
		err = b.run(workload.Shop{Items: *items}, chosen, *port)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(shop workload.Shop, parts workload.Parts, brokerPort int) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if brokerPort != 0 {
		return beBroker(ctx, brokerPort)
	}
	if name := parts.String(); name == "events" || name == "key" { // which need no shop
		b.Shop = shop
		return errors.Join(parts.Run(ctx), b.out.Print(os.Stdout))
	}
	b.Built, err = shop.Build(ctx)
	if err != nil {
		return err
	}
	b.plain, err = deploy(ctx, b.Built, "")
	if err != nil {
		return err
	}
	defer b.plain.Close()
	for rounds := range time.Duration(2) { // the first warms up
		b.capacity, err = b.capacityOf(ctx, b.plain, 1+rounds)
		if err != nil {
			return err
		}
	}
	err = parts.Run(ctx)
	fmt.Printf("\n%d items, %d cores for all processes together, a capacity of %.0f feeds a second\n\n",
		shop.Items, runtime.GOMAXPROCS(0), b.capacity)
	return errors.Join(err, b.out.Print(os.Stdout))
}

func (b *bench) capacityOf(ctx context.Context, d *deployment, rounds time.Duration) (float64, error) {
	return workload.Capacity(ctx, rounds*b.round, b.Calls(d.Client, workload.Feed, workload.LongTimeout, nil))
}

// atHalf offers feeds at half of capacity, with the default deadline, until the time is up
// or ctx ends.
func (b *bench) atHalf(ctx context.Context, d *deployment, duration time.Duration) (*load.Result, error) {
	plan := load.Plan{
		Rate: b.capacity / 2, Duration: duration, Timeout: query.DefaultTimeout, InFlight: load.MaxInFlight,
	}
	r, err := load.Open(ctx, plan, b.Calls(d.Client, workload.Feed, 0, nil))
	if err == nil && r.Failed > 0 {
		log.Print(r.Err())
	}
	return r, err
}
