package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/trawl/trawl/tools/bench/report"
	"github.com/trawl/trawl/tools/bench/workload"
)

const comparedPages = 200

var itemsPlacements = map[string]string{"none": "on every node", "key": "sharded"}

// race is a shop on one node, and on clusters that answer as that node does.
type race struct {
	shop      workload.Built
	zooKeeper *workload.ZooKeeper
	node      *workload.Node
	single    *workload.Contender
	pages     [][]workload.Card // the node's, for the first users
	clusters  []*entrant
}

// entrant is a cluster in a race.
type entrant struct {
	*workload.Cluster
	*workload.Contender
	before workload.Traffic
	calls  float64 // for a request
}

func (b *bench) newRace(ctx context.Context, items int) (r *race, err error) {
	r = &race{zooKeeper: b.zooKeeper}
	r.shop, err = (workload.Shop{Items: items}).Build(ctx)
	if err != nil {
		return nil, err
	}
	r.node, err = workload.Serve(ctx, r.shop.Config())
	if err != nil {
		return nil, err
	}
	caller, err := r.shop.Caller(ctx, r.node.Client)
	if err == nil {
		r.single = caller.Contender("one node", r.node.Process)
		r.pages, err = r.exactPages(ctx, caller)
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *race) exactPages(ctx context.Context, caller *workload.Caller) (pages [][]workload.Card, err error) {
	pages = make([][]workload.Card, comparedPages)
	for n := 0; n < len(pages) && err == nil; n++ {
		pages[n], err = caller.ExactPage(ctx, r.shop.User(n))
	}
	return pages, err
}

// enter starts a cluster on a layout of the shop for each count of shards.
func (r *race) enter(ctx context.Context, layout workload.Layout, counts ...int) error {
	variant, err := r.shop.Variant(ctx, layout)
	if err != nil {
		return err
	}
	for _, shards := range counts {
		name := fmt.Sprintf("shards: %d, items %s", shards, itemsPlacements[layout.ItemsShard])
		e := new(entrant)
		e.Cluster, err = r.zooKeeper.Serve(ctx, variant, shards)
		if err == nil {
			r.clusters = append(r.clusters, e)
			err = r.prepare(ctx, e, name)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// prepare sets a cluster's ANN channel, and fails unless its other answers are the node's.
func (r *race) prepare(ctx context.Context, e *entrant, name string) error {
	caller, err := r.shop.Caller(ctx, e.Client)
	if err != nil {
		return err
	}
	pages, err := r.exactPages(ctx, caller)
	if err != nil {
		return err
	}
	for n, page := range pages {
		if len(page) != workload.PageLength || !slices.Equal(page, r.pages[n]) {
			return fmt.Errorf("the pages of user %d differ, or are short:\none node: %v\ncluster: %v",
				r.shop.User(n), r.pages[n], page)
		}
	}
	e.Contender = caller.Contender(name, r.zooKeeper.Process)
	for _, n := range e.Nodes {
		e.Servers = append(e.Servers, n.Process)
	}
	e.before, err = e.Traffic(ctx)
	return err
}

// run measures the node and the clusters in turn, and adds their tables.
func (r *race) run(ctx context.Context, round time.Duration, out *report.Report, title string) error {
	all := []*workload.Contender{r.single}
	for _, e := range r.clusters {
		all = append(all, e.Contender)
	}
	if err := workload.Alternate(ctx, round, all...); err != nil {
		return err
	}
	workload.PrintCosts(out, title, all...)
	out.Row(fmt.Sprintf("a request (%d pages alike with ANN off)", comparedPages), "CPU over one node's", "calls", "kB")
	for _, e := range r.clusters {
		after, err := e.Traffic(ctx)
		if err != nil {
			return err
		}
		each := func(total int64) float64 { return float64(total) / float64(e.Answered) }
		e.calls = each(after.Calls - e.before.Calls)
		out.Row(e.Name, fmt.Sprintf("%.2f", e.CPUOver(r.single)), fmt.Sprintf("%.1f", e.calls),
			fmt.Sprintf("%.1f", each(after.Bytes-e.before.Bytes)/1000))
	}
	out.Row()
	return nil
}

func (r *race) close() {
	for _, e := range r.clusters {
		e.Close()
	}
	r.node.Close()
}
