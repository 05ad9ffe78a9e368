package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/trawl/trawl/internal/load"
	"github.com/trawl/trawl/tools/bench/workload"
)

const (
	wantedRecall = 0.95
	recallUsers  = 100
	mostEffort   = 4096
)

// trawlSide is a node whose ANN channel has been set to the wanted recall.
type trawlSide struct {
	workload.Built
	*workload.Node
	truth  [][]int // for each of the first users, what an exact search gives
	search setting
}

// setting is how hard an ANN index searches, and the recall that was measured for that.
type setting struct {
	effort int
	recall float64
}

func startTrawl(ctx context.Context, shop workload.Shop) (t *trawlSide, err error) {
	t = new(trawlSide)
	if t.Built, err = shop.Build(ctx); err != nil {
		return nil, err
	}
	if t.Node, err = workload.Serve(ctx, t.Config()); err != nil {
		return nil, err
	}
	for n := 0; n < recallUsers && err == nil; n++ {
		var exact []int
		exact, err = t.near(ctx, t.User(n), map[string]any{"exact": true})
		t.truth = append(t.truth, exact)
	}
	if err == nil {
		t.search, err = t.calibrate(1, func(user, nprobe int) ([]int, error) {
			return t.near(ctx, user, map[string]any{"nprobe": nprobe})
		})
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *trawlSide) page(ctx context.Context, dag string, user int, params map[string]any) ([]workload.Card, error) {
	request := workload.Request(dag, user)
	request.Timeout = workload.Patience
	maps.Copy(request.Params, params)
	return workload.Page(ctx, t.Client, request, nil)
}

func (t *trawlSide) near(ctx context.Context, user int, params map[string]any) (items []int, err error) {
	page, err := t.page(ctx, workload.Near, user, params)
	for _, card := range page {
		items = append(items, card.ID)
	}
	return items, err
}

// calibrate finds the least effort, from least up, at which a search has the wanted recall.
func (t *trawlSide) calibrate(least int, search func(user, effort int) ([]int, error)) (setting, error) {
	tooLittle, enough := least-1, setting{}
	for effort := least; enough.effort != tooLittle+1; {
		recall, err := t.recall(effort, search)
		if err != nil {
			return enough, err
		}
		if recall >= wantedRecall {
			enough = setting{effort, recall}
		} else if tooLittle = effort; effort >= mostEffort {
			return enough, fmt.Errorf("ANN recall is only %.3f at an effort of %d", recall, effort)
		}
		if effort *= 2; enough.effort != 0 {
			effort = (tooLittle + enough.effort) / 2
		}
	}
	return enough, nil
}

func (t *trawlSide) recall(effort int, search func(user, effort int) ([]int, error)) (float64, error) {
	found := 0
	for n, exact := range t.truth {
		items, err := search(t.User(n), effort)
		if err != nil {
			return 0, err
		}
		for _, item := range exact {
			if slices.Contains(items, item) {
				found++
			}
		}
	}
	return float64(found) / (recallUsers * workload.NearLimit), nil
}

func (t *trawlSide) feed(timeout time.Duration) load.Call {
	return t.Calls(t.Client, workload.Feed, timeout, map[string]any{"nprobe": t.search.effort})
}

func (t *trawlSide) contender() *contender {
	return &contender{
		name: "Trawl", server: t.Process, call: t.feed(workload.Patience),
		search: fmt.Sprintf("%.3f (IVF, nprobe %d)", t.search.recall, t.search.effort),
	}
}
