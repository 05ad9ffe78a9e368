// Command shop builds the benchmarks' shop in the cache, and prints the path of its
// trawl.yaml, so that it can be served, queried and profiled by hand.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/trawl/trawl/tools/bench/workload"
)

func main() {
	items := flag.Int("items", 1_000_000, "how many items")
	flag.Parse()
	built, err := workload.Shop{Items: *items}.Build(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(built.Config())
}
