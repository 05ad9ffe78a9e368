package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/trawl/trawl/tools/internal/load"
)

const (
	// Vector updates start at the first rate. It doubles while it is sustained, or else halves until it is. A rate
	// is sustained if, in most runs, no feed fails and 99 of 100 updates show within freshMS.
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
	return b.streaming(ctx, k, []changes{vectorChanges}, func(t *traffic) error {
		rate, err := b.sustainedRate(ctx, t)
		if err == nil {
			b.out.Row()
			b.out.Figure("vector_updates_per_s", rate)
		}
		return err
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

// sustains reports whether the median run holds a rate. It gives up once that cannot be.
func (b *bench) sustains(ctx context.Context, t *traffic, rate float64) (bool, error) {
	failed := 0
	for range runs {
		holds, err := b.holdsThroughFold(ctx, t, rate)
		if !holds {
			failed++
		}
		if err != nil || failed > runs/2 {
			return false, err
		}
	}
	return true, nil
}

// holdsThroughFold keeps up a rate beside feeds at half of capacity until a fold has ended, and prints a row. The run
// before it stopped as one ended too, so a whole fold lies within this one.
func (b *bench) holdsThroughFold(ctx context.Context, t *traffic, rate float64) (bool, error) {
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
