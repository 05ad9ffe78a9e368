package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/trawl/trawl/tools/bench/report"
	"github.com/trawl/trawl/tools/internal/load"
)

const (
	// Vector updates start at the first rate. It doubles while it is sustained, or else halves until it is. A rate
	// is sustained if no feed fails and 99 of 100 updates show within freshMS, from one fold's end to the next one's.
	firstVectorRate, leastVectorRate, mostVectorRate = 5000, 2500, 10_000
	freshMS                                          = 100

	leastVectorRounds = 3
	mostFoldWait      = 5 * time.Minute
)

func (b *bench) vectors(ctx context.Context) error {
	k, err := startBroker(ctx, b.plain.dir)
	if err != nil {
		return err
	}
	defer k.Close()
	b.out.Row("vector updates a second", "seconds", "folds", "visible p50 ms", "visible p99 ms", "feeds failed", "feed p99 ms")
	return b.streaming(ctx, k, []changes{vectorChanges}, func(t *traffic) (err error) {
		rates := make([]float64, runs)
		for i := range rates {
			if rates[i], err = b.sustainedRate(ctx, t); err != nil {
				return err
			}
		}
		b.out.Row()
		b.out.Figure("vector_updates_per_s", report.Median(rates))
		return nil
	})
}

// sustainedRate returns the highest that it finds, or 0.
func (b *bench) sustainedRate(ctx context.Context, t *traffic) (sustained float64, err error) {
	for rate, tooHigh := float64(firstVectorRate), 2.0*mostVectorRate; rate > sustained && rate < tooHigh; {
		holds, err := b.sustains(ctx, t, rate)
		switch {
		case err != nil:
			return 0, err
		case holds:
			sustained, rate = rate, 2*rate
		case rate/2 < leastVectorRate:
			return 0, nil
		default:
			tooHigh, rate = rate, rate/2
		}
	}
	return sustained, nil
}

// sustains keeps up a rate beside feeds at half of capacity until a fold has ended, and prints a row. The last call
// returned as one ended too, so a whole fold lies within this one.
func (b *bench) sustains(ctx context.Context, t *traffic, rate float64) (bool, error) {
	var feeds *load.Result
	began, before := time.Now(), t.node.folds()
	visible, err := t.during(ctx, rate, func() (err error) {
		feeding, done := context.WithCancel(ctx)
		defer done()
		outcome := make(chan error, 1)
		go func() {
			defer done()
			time.Sleep(leastVectorRounds * b.round)
			outcome <- t.node.awaitFold(feeding)
			time.Sleep(aftermath)
		}()
		if feeds, err = b.atHalf(feeding, t.node, time.Hour); err != nil {
			return err
		}
		return cmp.Or(<-outcome, ctx.Err())
	})
	if err != nil {
		return false, err
	}
	b.out.Row(fmt.Sprint(rate, ", feeds at half of capacity"), int(time.Since(began).Seconds()), t.node.folds()-before,
		visible.Milliseconds(50), visible.Milliseconds(99), feeds.Failed, feeds.Latency.Milliseconds(99))
	return feeds.Failed == 0 && visible.Milliseconds(99) <= freshMS, nil
}

// awaitFold returns when the next fold has ended.
func (d *deployment) awaitFold(ctx context.Context) error {
	for began, before := time.Now(), d.folds(); d.folds() == before && ctx.Err() == nil; time.Sleep(aftermath) {
		if time.Since(began) > mostFoldWait {
			return fmt.Errorf("no fold has ended in %v", mostFoldWait)
		}
	}
	return nil
}
