package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/trawl/trawl/tools/bench/report"
	"github.com/trawl/trawl/tools/bench/workload"
	"github.com/trawl/trawl/tools/internal/load"
)

const (
	rowUpdates = 20_000 // a second

	// A node takes so many updates at once before it is measured. With those of the runs, every table then gets past
	// the 500,000 at which it is folded.
	headStart = 1_000_000
	// The runs take turns, so many each, so that they meet the folds alike.
	turns = 6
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

// updateRun is what one run has measured.
type updateRun struct {
	with, without  []float64 // capacities
	atHalf, atFull *load.Histogram
	failed         int
}

func mean(samples []float64) (m float64) {
	for _, sample := range samples {
		m += sample / float64(len(samples))
	}
	return m
}

// capacityUnder measures it beside rowUpdates.
func (b *bench) capacityUnder(ctx context.Context, t *traffic) (capacity float64, visible *load.Histogram, err error) {
	visible, err = t.during(ctx, rowUpdates, func() (err error) {
		capacity, err = workload.Capacity(ctx, b.round*3/2, b.Calls(t.node.Client, workload.Feed, workload.LongTimeout, nil))
		return err
	})
	return capacity, visible, err
}

// updates has a node that takes them and one that does not take turns.
func (b *bench) updates(ctx context.Context) error {
	k, err := startBroker(ctx, b.plain.dir)
	if err != nil {
		return err
	}
	defer k.Close()
	var all [runs]updateRun
	var folds int
	err = b.streaming(ctx, k, rowChanges, func(t *traffic) error {
		defer func() { folds = t.node.folds() }()
		return b.takeTurns(ctx, t, b.newTraffic(k, b.plain, rowChanges...), &all)
	})
	if err != nil {
		return err
	}
	b.out.Row(fmt.Sprintf("%d updates a second, %d folds", rowUpdates, folds), "at half: visible p50 ms", "p99 ms",
		"feeds failed", "at capacity: visible p99 ms", "feeds a second", "without updates")
	var visible, ratios []float64
	for i, r := range all {
		b.out.Row(fmt.Sprint("run ", i+1), r.atHalf.Milliseconds(50), r.atHalf.Milliseconds(99), r.failed,
			r.atFull.Milliseconds(99), int(mean(r.with)), int(mean(r.without)))
		visible, ratios = append(visible, r.atHalf.Milliseconds(99)), append(ratios, mean(r.with)/mean(r.without))
	}
	b.out.Row()
	b.out.Figure("visible_p99_ms", report.Median(visible))
	b.out.Figure("updating_qps_ratio", report.Median(ratios))
	return nil
}

// capacityWithout freezes the node that takes updates meanwhile, as that would go on folding.
func (b *bench) capacityWithout(ctx context.Context, updating, decoy *traffic) (capacity float64, err error) {
	err = updating.node.Frozen(func() (err error) {
		capacity, _, err = b.capacityUnder(ctx, decoy)
		return err
	})
	if err == nil && decoy.broker.decoyBytes.Swap(0) == 0 {
		err = errors.New("the broker sent no update on the side without a node that follows it")
	}
	return capacity, err
}

func (b *bench) takeTurns(ctx context.Context, t, decoy *traffic, all *[runs]updateRun) error {
	for range headStart / rowUpdates {
		if err := t.produce(ctx, rowUpdates); err != nil {
			return err
		}
	}
	if _, err := t.during(ctx, rowUpdates, func() error { return nil }); err != nil { // until they show
		return err
	}
	for i := range all {
		all[i].atHalf, all[i].atFull = load.NewHistogram(), load.NewHistogram()
	}
	for turn := range runs * turns {
		r := &all[turn%runs]
		visible, feeds, err := b.atHalfUnder(ctx, t)
		if err != nil {
			return err
		}
		r.atHalf.Merge(visible)
		r.failed += feeds.Failed
		capacity, visible, err := b.capacityUnder(ctx, t)
		if err != nil {
			return err
		}
		r.atFull.Merge(visible)
		without, err := b.capacityWithout(ctx, t, decoy)
		if err != nil {
			return err
		}
		r.with, r.without = append(r.with, capacity), append(r.without, without)
	}
	return nil
}

// atHalfUnder measures rowUpdates beside feeds at half of capacity, for a round.
func (b *bench) atHalfUnder(ctx context.Context, t *traffic) (visible *load.Histogram, feeds *load.Result, err error) {
	visible, err = t.during(ctx, rowUpdates, func() (err error) {
		feeds, err = b.atHalf(ctx, t.node, b.round)
		return err
	})
	return visible, feeds, err
}
