// Command search compares Trawl with OpenSearch on a history of orders: the CPU to index them, and
// that of a member's latest page, of words with a filter, and of facets.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/trawl/trawl/tools/bench/report"
	"github.com/trawl/trawl/tools/bench/workload"
	"github.com/trawl/trawl/tools/internal/load"
)

// compared is how many requests of each kind must get the same answer from both.
const compared = 300

type bench struct {
	shop
	environment, dir string
	round, warm      time.Duration
	out              report.Report
}

func main() {
	b := new(bench)
	all := workload.Parts{{Name: "build", Run: b.build}, {Name: "queries", Run: b.queries}}
	parts := flag.String("parts", all.String(), "what to measure")
	root := flag.String("dir", "", "the folder for the data, which has OpenSearch's conda environment as opensearch")
	flag.IntVar(&b.orders, "orders", 5_000_000, "how many orders")
	flag.DurationVar(&b.round, "round", 2*time.Second, "the length of one round")
	flag.DurationVar(&b.warm, "warm", 40*time.Second, "how long OpenSearch is first given each kind of request, to compile its code")
	flag.Parse()
	b.environment, b.dir = filepath.Join(*root, "opensearch"), filepath.Join(*root, fmt.Sprint("orders-", b.orders))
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
	return errors.Join(parts.Run(ctx), b.out.Print(os.Stdout))
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) build(ctx context.Context) error {
	source := b.path("orders.jsonl")
	if err := errors.Join(os.RemoveAll(b.dir), os.MkdirAll(b.dir, 0o755), b.write(source)); err != nil {
		return err
	}
	ours, err := buildTrawl(ctx, b.path("trawl"))
	if err != nil {
		return err
	}
	peer, err := startOpenSearch(ctx, b.environment, b.path("peer"))
	if err != nil {
		return err
	}
	defer peer.Stop()
	theirs, err := peer.index(ctx, source)
	if err != nil {
		return err
	}
	b.out.Row(fmt.Sprint("indexing ", b.orders, " orders"), "CPU s")
	b.out.Row("Trawl", fmt.Sprintf("%.1f", ours.Seconds()))
	b.out.Row("OpenSearch", fmt.Sprintf("%.1f", theirs.Seconds()))
	b.out.Row()
	b.out.Figure("search_build_ratio", theirs.Seconds()/ours.Seconds())
	return nil
}

func (b *bench) queries(ctx context.Context) error {
	node, err := workload.Serve(ctx, b.path("trawl/trawl.yaml"))
	if err != nil {
		return err
	}
	defer node.Close()
	peer, err := startOpenSearch(ctx, b.environment, b.path("peer"))
	if err != nil {
		return err
	}
	defer peer.Stop()
	worst := math.Inf(1)
	for _, kind := range kinds {
		if err := b.compare(ctx, node, peer, kind); err != nil {
			return err
		}
		ratio, err := b.measure(ctx, node, peer, kind)
		if err != nil {
			return err
		}
		b.out.Figure(kind+"_ratio", ratio)
		worst = min(worst, ratio)
	}
	b.out.Figure("opensearch_ratio", worst)
	return nil
}

// compare fails unless both give the same rows in the same order, and the same counts.
func (b *bench) compare(ctx context.Context, node *workload.Node, peer *openSearch, kind string) error {
	for n := range compared {
		q := b.question(-1 - n)
		ours, errOurs := askTrawl(ctx, node.Client, kind, q)
		theirs, errTheirs := peer.ask(ctx, kind, q, tiesByID)
		if err := errors.Join(errOurs, errTheirs); err != nil {
			return err
		}
		// Each question comes from an order, so its answer is never empty.
		if len(ours.rows)+len(ours.counts) == 0 || !slices.Equal(ours.rows, theirs.rows) || !maps.Equal(ours.counts, theirs.counts) {
			return fmt.Errorf("%s for %+v: Trawl gave\n%v\nand OpenSearch\n%v", kind, q, ours, theirs)
		}
	}
	return nil
}

func (b *bench) measure(ctx context.Context, node *workload.Node, peer *openSearch, kind string) (ratio float64, err error) {
	ours := &workload.Contender{Name: "Trawl", Servers: []*workload.Process{node.Process}}
	ours.Call = func(ctx context.Context, n int) error {
		_, err := askTrawl(ctx, node.Client, kind, b.question(n))
		return err
	}
	theirs := &workload.Contender{Name: "OpenSearch", Servers: []*workload.Process{peer.Process}}
	theirs.Call = func(ctx context.Context, n int) error {
		_, err := peer.ask(ctx, kind, b.question(n), "")
		return err
	}
	warmed := load.Closed(ctx, workload.Callers(), b.warm, theirs.Call)
	theirs.Answered = warmed.Answered
	if err := errors.Join(warmed.Err(), workload.Alternate(ctx, b.round, ours, theirs)); err != nil {
		return 0, err
	}
	workload.PrintCosts(&b.out, kind, ours, theirs)
	return theirs.CPUOver(ours), nil
}
