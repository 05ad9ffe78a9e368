// Command cluster measures what sharding costs the feed: CPU on two and eight shards against
// one node, memory on two, and CPU, calls and bytes as the shards grow in number.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/trawl/trawl/tools/bench/report"
	"github.com/trawl/trawl/tools/bench/workload"
)

type bench struct {
	items, scalingItems int
	round               time.Duration
	scalingShards       []int
	zooKeeper           *workload.ZooKeeper
	out                 report.Report
}

func main() {
	b := new(bench)
	all := workload.Parts{{Name: "ratios", Run: b.ratios}, {Name: "scaling", Run: b.scaling}}
	flag.IntVar(&b.items, "items", 1_000_000, "how many items, for ratios")
	flag.IntVar(&b.scalingItems, "scaling-items", 100_000, "how many items, for scaling")
	flag.DurationVar(&b.round, "round", 2*time.Second,
		"the length of one round of ratios; those of scaling are half as long")
	b.scalingShards = []int{1, 2, 4, 8}
	flag.Func("scaling-shards", "the counts of shards for scaling (default 1,2,4,8)", func(list string) error {
		return json.Unmarshal([]byte("["+list+"]"), &b.scalingShards)
	})
	parts := flag.String("parts", all.String(), "what to measure")
	flag.Parse()
	chosen, err := all.Only(*parts)
	if err == nil {
		err = b.run(chosen)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(parts workload.Parts) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "trawl-bench-cluster")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b.zooKeeper, err = workload.StartZooKeeper(ctx, dir)
	if err != nil {
		return err
	}
	defer b.zooKeeper.Stop()
	err = parts.Run(ctx)
	fmt.Printf("\n%d cores for the nodes, ZooKeeper and their caller together.\n"+
		"Calls and bytes are those between nodes, less the frames' headers.\n"+
		"Apart from its ANN search, a request does the same work at every size of shop.\n\n", runtime.GOMAXPROCS(0))
	return errors.Join(err, b.out.Print(os.Stdout))
}
