package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/trawl/trawl/sdk"
	"github.com/trawl/trawl/tools/bench/workload"
	"github.com/trawl/trawl/tools/internal/load"
)

const (
	batchesASecond = 100
	pollEvery      = 5 * time.Millisecond
	catchUpTime    = time.Minute
)

// traffic produces updates, and polls a node to learn when they show.
type traffic struct {
	broker *broker
	node   *deployment
	tables []changes
	shop   *workload.Generator
	random *rand.Rand

	// decoy sends every update to a topic that the benchmark fetches in the node's place. The
	// producer, broker and polls then take as much of the cores as ever, and the node is spared.
	decoy bool

	mu       sync.Mutex
	produced []time.Time // when each batch was, from batch 1 on
	shown    map[string]int
}

func (b *bench) newTraffic(k *broker, node *deployment, tables ...changes) *traffic {
	return &traffic{
		broker: k, node: node, tables: tables, decoy: node == b.plain, shown: map[string]int{},
		shop: workload.Shop{Items: b.Items, Edition: 1}.Generator(), random: rand.New(rand.NewPCG(1, 2)),
	}
}

// during keeps up so many updates a second while work runs, and then waits until all of
// them show. It returns the times from produced to seen by a query.
func (t *traffic) during(ctx context.Context, rate float64, work func() error) (*load.Histogram, error) {
	visible := load.NewHistogram()
	producing, stop := context.WithCancel(ctx)
	defer stop()
	var both errgroup.Group
	both.Go(func() error {
		plan := load.Plan{
			Rate: batchesASecond, Duration: time.Hour, Timeout: load.MaxTimeout, InFlight: load.MaxInFlight,
		}
		r, err := load.Open(producing, plan, func(context.Context, int) error {
			return t.produce(ctx, rate/batchesASecond)
		})
		if err != nil {
			return err
		}
		return r.Err()
	})
	both.Go(func() (err error) {
		for producing.Err() == nil && err == nil {
			_, err = t.poll(ctx, visible)
		}
		return err
	})
	if t.decoy {
		both.Go(func() error { return t.broker.fetchDecoys(producing, t.tables) })
	}
	err := work()
	stop()
	if err := cmp.Or(err, both.Wait()); err != nil {
		return nil, err
	}
	for began, behind := time.Now(), !t.decoy; behind && err == nil; {
		behind, err = t.poll(ctx, visible)
		if time.Since(began) > catchUpTime {
			err = fmt.Errorf("%v after the last of %d batches, the tables show only %v",
				catchUpTime, len(t.produced), t.shown)
		}
	}
	return visible, err
}

// produce hands the producer one batch. The lock keeps the markers in order.
func (t *traffic) produce(ctx context.Context, updates float64) error {
	t.mu.Lock()
	t.produced = append(t.produced, time.Now())
	var records []*kgo.Record
	for _, c := range t.tables {
		topic := c.table
		if t.decoy {
			topic = decoyOf(topic)
		}
		for range int(updates*c.share) - 1 {
			key, update := c.next(t.shop, t.random)
			records = append(records, &kgo.Record{
				Topic: topic, Key: strconv.AppendInt(nil, int64(key), 10), Value: update,
			})
		}
		records = append(records, &kgo.Record{Topic: topic, Key: []byte(markerKey), Value: c.marker(len(t.produced))})
	}
	acknowledged := kgo.AbortingFirstErrPromise(t.broker.producer)
	for _, record := range records {
		t.broker.producer.Produce(ctx, record, acknowledged.Promise())
	}
	t.mu.Unlock()
	return acknowledged.Err()
}

// poll pauses, reads the markers, counts the batches that have newly shown, and reports
// whether any has not.
func (t *traffic) poll(ctx context.Context, visible *load.Histogram) (behind bool, err error) {
	time.Sleep(pollEvery)
	var nodes, outputs []string
	for _, c := range t.tables {
		nodes, outputs = append(nodes, c.nodes), append(outputs, strconv.Quote(c.table))
	}
	dag := fmt.Sprintf(`{"nodes": [%s], "outputs": [%s]}`, strings.Join(nodes, ","), strings.Join(outputs, ","))
	response, err := t.node.Client.Query(ctx, sdk.Request{DAG: dag, Timeout: workload.LongTimeout})
	if err != nil {
		return false, err
	}
	answered := time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.tables {
		var marker []struct {
			Batch float64 `trawl:"score"`
		}
		if err := response.Decode(c.table, &marker); err != nil {
			return false, err
		}
		for ; len(marker) > 0 && t.shown[c.table] < int(math.Round(marker[0].Batch)); t.shown[c.table]++ {
			visible.Add(answered.Sub(t.produced[t.shown[c.table]]))
		}
		behind = behind || t.shown[c.table] < len(t.produced)
	}
	return behind, nil
}
