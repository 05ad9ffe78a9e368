package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trawl/trawl/sdk"
	"github.com/trawl/trawl/tools/bench/workload"
)

const (
	eventsPerBatch, eventsPerKey = 1000, 2
	eventSenders                 = 4 // one alone would mostly wait for the disk
	trendingSize                 = 200

	eventsConfig = `tables:
  stats:
    kind: kv
    source: stats.csv
    key: item
    time: at
    fields: {type: string, qty: int}
    counts:
      clicks: {window: 1h, where: 'type == "click"'}
      sold: {window: 7d, sum: qty}
      heat: {half_life: 1h}
  lists: {kind: kvv, source: lists.csv, key: list, value: item, score: score}
events:
  log: {time: at, tables: {stats: {}}}
`
)

// counted is a node with a table of three counts, in which every key has had an event.
type counted struct {
	*workload.Node
	keys   int
	random *rand.Rand
}

// key scatters the ranks over the keys, so that the busy ones are no neighbours.
func (c *counted) key(rank int) int { return int(int64(rank) * 2654435761 % int64(c.keys)) }

// events measures a node of its own, with as many keys as the shop has items.
func (b *bench) events(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "trawl-bench-events")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	c := &counted{keys: max(b.Items, 10*trendingSize), random: rand.New(rand.NewPCG(1, 8))}
	log.Printf("events: building %d keys and, unless TRAWL_TEST_BINARY names it, the trawl binary", c.keys)
	if err := c.start(ctx, dir); err != nil {
		return err
	}
	defer c.Close()
	log.Print("events: sending")
	sent, cpu, err := c.sendAll(ctx)
	if err != nil {
		return err
	}
	log.Printf("events: %d took %s of CPU", sent, cpu)
	b.out.Row("events", "keys", "CPU s of the node", "folds")
	b.out.Row(sent, c.keys, fmt.Sprintf("%.2f", cpu.Seconds()), strings.Count(c.Log(), "msg=folded"))
	b.out.Row()
	b.out.Figure("events_per_core", float64(sent)/cpu.Seconds())

	list := c.contender("list", `"op": "list", "table": "lists", "key": "top"`)
	heat := c.contender("by a half-life", `"op": "search", "table": "stats", "by": "stats.heat"`)
	clicks := c.contender("by a window", `"op": "search", "table": "stats", "by": "stats.clicks"`)
	if err := workload.Alternate(ctx, b.round/4, list, heat, clicks); err != nil {
		return err
	}
	workload.PrintCosts(&b.out, fmt.Sprint("the top ", trendingSize), list, heat, clicks)
	worse := max(heat.Median().Servers, clicks.Median().Servers)
	b.out.Figure("trending_ratio", float64(worse)/float64(list.Median().Servers))
	return nil
}

func (c *counted) start(ctx context.Context, dir string) error {
	stats, lists := []byte("item,type,qty,at\n"), []byte("list,item,score\n")
	now := time.Now()
	for key := range c.keys {
		stats = fmt.Appendf(stats, "%d,click,0,%d\n", key, now.Unix()-c.random.Int64N(3000))
	}
	for rank := range 5 * trendingSize {
		lists = fmt.Appendf(lists, "top,%d,%g\n", c.key(rank), 1e5/float64(1+rank))
	}
	write := func(name string, text []byte) error { return os.WriteFile(filepath.Join(dir, name), text, 0o666) }
	err := errors.Join(write("stats.csv", stats), write("lists.csv", lists))
	if err == nil {
		c.Node, err = serveNew(ctx, dir, eventsConfig)
	}
	return err
}

// sendAll returns the node's CPU for the events, and for the folds that they make due.
func (c *counted) sendAll(ctx context.Context) (sent int, cpu time.Duration, err error) {
	before, err := c.Usage()
	if err != nil {
		return 0, 0, err
	}
	// They span the last 50 minutes, so that a busy key's window has most of its buckets.
	total, first := eventsPerKey*c.keys, time.Now().Add(-50*time.Minute)
	senders, sending := errgroup.WithContext(ctx)
	senders.SetLimit(eventSenders)
	for ; sent < total && sending.Err() == nil; sent += eventsPerBatch {
		lines := c.batch(first.Add(50 * time.Minute / time.Duration(total) * time.Duration(sent)))
		senders.Go(func() error { return post(sending, c.URL+"/v1/events/log", lines) })
	}
	if err := cmp.Or(senders.Wait(), ctx.Err()); err != nil {
		return 0, 0, err
	}
	err = awaitFolds(ctx, c.Node, max(foldAfterUpdates, c.keys))
	after, errAfter := c.Usage()
	return sent, after.CPU - before.CPU, cmp.Or(err, errAfter)
}

// batch draws each key about as often as 1/its rank. One event in ten is a purchase.
func (c *counted) batch(at time.Time) (lines []byte) {
	when := at.UTC().Format(time.RFC3339)
	for range eventsPerBatch {
		key, kind, qty := c.key(int(math.Pow(float64(c.keys), c.random.Float64()))-1), "click", 0
		if c.random.IntN(10) == 0 {
			kind, qty = "buy", 1+c.random.IntN(3)
		}
		lines = fmt.Appendf(lines, `{"item":"%d","type":%q,"qty":%d,"at":%q}`+"\n", key, kind, qty, when)
	}
	return lines
}

// contender asks for the top of one node, which must lead with the busiest key.
func (c *counted) contender(name, node string) *workload.Contender {
	request := sdk.Request{
		DAG: fmt.Sprintf(`{"nodes": [{"id": "top", %s, "limit": %d}]}`, node, trendingSize), Timeout: workload.LongTimeout,
	}
	busiest := fmt.Sprint(c.key(0))
	return &workload.Contender{Name: name, Servers: []*workload.Process{c.Process}, Call: func(ctx context.Context, _ int) error {
		response, err := c.Client.Query(ctx, request)
		if err != nil {
			return err
		}
		var top []struct {
			ID string `trawl:"id"`
		}
		if err := response.Decode("top", &top); err != nil {
			return err
		}
		if len(top) != trendingSize || top[0].ID != busiest {
			return fmt.Errorf("got %d candidates, and want %d from key %s on", len(top), trendingSize, busiest)
		}
		return nil
	}}
}
