package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/trawl/trawl/tools/internal/load"
)

const (
	rowUpdates = 20_000 // a second

	// Vector updates start at the first rate and double up to the last. A rate is sustained
	// if no feed fails and 99 of 100 updates show within freshMS.
	firstVectorRate, lastVectorRate = 500, 16_000
	freshMS                         = 100
)

// streaming runs work with a new node whose tables follow a broker, and then checks that
// the node refused no update.
func (b *bench) streaming(ctx context.Context, k *broker, tables []changes, work func(*traffic) error) error {
	var names []string
	for _, c := range tables {
		names = append(names, c.table)
	}
	d, err := deploy(ctx, b.Built, k.address, names...)
	if err != nil {
		return err
	}
	defer d.Close()
	if _, err := b.capacityOf(ctx, d, 1); err != nil { // to warm up
		return err
	}
	if err := work(b.newTraffic(k, d, tables...)); err != nil {
		log.Print(d.Log())
		return err
	}
	status, err := d.Status(ctx)
	if err != nil {
		return err
	}
	for _, t := range status.Tables {
		if t.DeadLetters > 0 {
			return fmt.Errorf("table %s refused %d updates", t.Name, t.DeadLetters)
		}
	}
	return nil
}

// updates measures the capacity without updates before and after the node that takes them
// has lived, as that node goes on folding when they stop.
func (b *bench) updates(ctx context.Context) error {
	k, err := startBroker(ctx, b.plain.dir)
	if err != nil {
		return err
	}
	defer k.Close()
	capacityUnder := func(t *traffic, rounds time.Duration) (capacity float64, visible *load.Histogram, err error) {
		visible, err = t.during(ctx, rowUpdates, func() (err error) {
			capacity, err = b.capacityOf(ctx, t.node, rounds)
			return err
		})
		return capacity, visible, err
	}
	decoy := b.newTraffic(k, b.plain, rowChanges...)
	before, _, err := capacityUnder(decoy, 3)
	if err != nil {
		return err
	}
	var with float64
	var atHalf, atFull *load.Histogram
	b.printFreshnessHeader("kv and kvv updates a second")
	err = b.streaming(ctx, k, rowChanges, func(t *traffic) (err error) {
		atHalf, _, err = b.freshness(ctx, t, rowUpdates, 10)
		if err == nil {
			with, atFull, err = capacityUnder(t, 10)
		}
		if err == nil {
			b.out.Row(fmt.Sprint(rowUpdates, ", feeds at capacity"), atFull.Milliseconds(50), atFull.Milliseconds(99),
				"", "", t.node.folds())
		}
		return err
	})
	if err != nil {
		return err
	}
	after, _, err := capacityUnder(decoy, 3)
	if err != nil {
		return err
	}
	b.out.Row()
	b.out.Row("beside the broker and producer", "without updates", "with", "without again")
	b.out.Row("capacity, in feeds a second", int(before), int(with), int(after))
	b.out.Row()
	b.out.Figure("visible_p99_ms", atHalf.Milliseconds(99))
	b.out.Figure("updating_qps_ratio", with/((before+after)/2))
	return nil
}

func (b *bench) vectors(ctx context.Context) error {
	k, err := startBroker(ctx, b.plain.dir)
	if err != nil {
		return err
	}
	defer k.Close()
	b.printFreshnessHeader("vector updates a second")
	return b.streaming(ctx, k, []changes{vectorChanges}, func(t *traffic) error {
		sustained := 0.0
		for rate := float64(firstVectorRate); rate <= lastVectorRate; rate *= 2 {
			visible, feeds, err := b.freshness(ctx, t, rate, 4)
			if err != nil {
				return err
			}
			if feeds.Failed > 0 || visible.Milliseconds(99) > freshMS {
				break
			}
			sustained = rate
		}
		b.out.Row()
		b.out.Figure("vector_updates_per_s", sustained)
		return nil
	})
}

func (b *bench) printFreshnessHeader(title string) {
	b.out.Row(title, "visible p50 ms", "visible p99 ms", "feeds failed", "feed p99 ms", "folds so far")
}

// freshness measures and prints a rate of updates beside feeds at half of capacity.
func (b *bench) freshness(
	ctx context.Context, t *traffic, rate float64, rounds time.Duration,
) (visible *load.Histogram, feeds *load.Result, err error) {
	visible, err = t.during(ctx, rate, func() (err error) {
		feeds, err = b.atHalf(ctx, t.node, rounds*b.round)
		return err
	})
	if err == nil {
		b.out.Row(fmt.Sprint(rate, ", feeds at half of capacity"), visible.Milliseconds(50), visible.Milliseconds(99),
			feeds.Failed, feeds.Latency.Milliseconds(99), t.node.folds())
	}
	return visible, feeds, err
}
