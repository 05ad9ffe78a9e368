package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/sdk"
	"github.com/trawl/trawl/tools/bench/report"
	"github.com/trawl/trawl/tools/bench/workload"
	"github.com/trawl/trawl/tools/internal/load"
)

const (
	// A run has at least so many swaps, and swaps for at least so many rounds.
	leastSwaps, swapRounds = 6, 3

	// aftermath is the only pause between swaps. It is when the old tables are freed.
	aftermath = 100 * time.Millisecond
)

// edition is a build of the tables that are swapped.
type edition struct {
	*workload.Generator
	release *store.Manifest
}

// swaps rolls between two builds of items and of one X2I table, with a calm stretch before and after each run.
func (b *bench) swaps(ctx context.Context) error {
	editions, err := b.editions(ctx)
	if err != nil {
		return err
	}
	before, err := b.atHalf(ctx, b.plain, 2*b.round)
	if err != nil {
		return err
	}
	b.out.Row("feeds at half of capacity", "swaps", "median swap ms", "failed", "p99 ms", "calm: failed", "p99 ms")
	var failed, ratios []float64
	for run := range runs {
		during, took, err := b.whileSwapping(ctx, editions)
		if err != nil {
			return err
		}
		after, err := b.atHalf(ctx, b.plain, 2*b.round)
		if err != nil {
			return err
		}
		calm := before.Latency
		calm.Merge(after.Latency)
		b.out.Row(fmt.Sprint("run ", run+1), took.Count(), took.Milliseconds(50), during.Failed,
			during.Latency.Milliseconds(99), before.Failed+after.Failed, calm.Milliseconds(99))
		failed = append(failed, float64(during.Failed))
		ratios = append(ratios, during.Latency.Milliseconds(99)/calm.Milliseconds(99))
		before = after
	}
	b.out.Row()
	b.out.Figure("failed", report.Median(failed))
	b.out.Figure("swap_p99_ratio", report.Median(ratios))
	return nil
}

// whileSwapping is one run, which ends on the edition that it began with. It also returns how long the swaps took.
func (b *bench) whileSwapping(ctx context.Context, editions [2]edition) (*load.Result, *load.Histogram, error) {
	swapping, done := context.WithCancel(ctx)
	defer done()
	took, outcome, end := load.NewHistogram(), make(chan error, 1), time.Now().Add(swapRounds*b.round)
	go func() {
		defer done()
		var err error
		for n := 1; (n <= leastSwaps || n%2 == 0 || time.Now().Before(end)) && err == nil; n++ {
			began := time.Now()
			err = b.plain.swapTo(ctx, editions[n%2])
			took.Add(time.Since(began))
			time.Sleep(aftermath)
		}
		outcome <- err
	}()
	during, err := b.atHalf(swapping, b.plain, time.Hour)
	return during, took, cmp.Or(<-outcome, err)
}

// editions returns the one that serves, and the next day's.
func (b *bench) editions(ctx context.Context) (both [2]edition, err error) {
	next, err := workload.Shop{Items: b.Items, Edition: 1}.Build(ctx, "items", workload.X2ITables[0])
	if err != nil {
		return both, err
	}
	both[0].Generator, both[1].Generator = b.Generator(), next.Generator()
	both[0].release, err = b.Manifest(ctx)
	if err != nil {
		return both, err
	}
	rebuilt, err := b.plain.link(ctx, next)
	if err == nil { // numbering is the build's work, as the parts are
		both[1].release, err = b.plain.replacing(ctx, both[0].release, rebuilt)
	}
	return both, err
}

// swapTo publishes an edition, and checks that both of its tables then answer.
func (d *deployment) swapTo(ctx context.Context, e edition) error {
	if err := d.publish(ctx, e.release); err != nil {
		return err
	}
	if _, err := d.Call(ctx, http.MethodPost, "/v1/reload"); err != nil {
		return err
	}
	response, err := d.Client.Query(ctx, sdk.Request{Timeout: workload.LongTimeout, DAG: fmt.Sprintf(
		`{"nodes": [{"id": "best", "op": "list", "table": %q, "key": "1", "limit": 1}], "fields": ["items.ctr"]}`,
		workload.X2ITables[0])})
	if err != nil {
		return err
	}
	var got []struct {
		ID    int     `trawl:"id"`
		Score float64 `trawl:"score"`
		CTR   float64 `trawl:"items.ctr"`
	}
	if err := response.Decode("", &got); err != nil {
		return err
	}
	want := e.Neighbours(0, 1)[0]
	if len(got) != 1 || got[0].ID != want.Item || got[0].Score != want.Score || got[0].CTR != e.ItemRow(want.Item).CTR {
		return fmt.Errorf("release %s answers %v, which is not from edition %d", response.Release, got, e.Edition)
	}
	return nil
}
