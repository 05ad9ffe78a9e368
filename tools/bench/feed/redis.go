package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/trawl/trawl/tools/bench/feed/peer"
	"github.com/trawl/trawl/tools/bench/workload"
)

const comparedPages = 500

func (b *bench) againstRedis(ctx context.Context) error {
	redis, err := peer.StartRedis(ctx, b.redis, b.trawl.Shop)
	if err != nil {
		return err
	}
	defer redis.Stop()
	service, err := redis.Connect(workload.Callers())
	if err != nil {
		return err
	}
	defer service.Close()
	if err := b.samePages(ctx, service); err != nil {
		return err
	}
	search, err := b.trawl.calibrate(peer.LeastEf, service.Near)
	if err != nil {
		return err
	}
	pages := sync.Pool{New: func() any { return new([]workload.Card) }}
	ours, theirs := b.trawl.contender(), &contender{
		name: "Redis, glue in the caller", server: redis.Process, search: fmt.Sprintf("%.3f (HNSW, ef %d)", search.recall, search.effort),
		call: func(_ context.Context, n int) (err error) {
			page := pages.Get().(*[]workload.Card)
			defer pages.Put(page)
			*page, err = service.Page(b.trawl.User(n), search.effort, *page)
			return err
		},
	}
	if err := b.alternate(ctx, ours, theirs); err != nil {
		return err
	}
	b.printCosts(fmt.Sprintf("the feed (%d pages alike with ANN off)", comparedPages), ours, theirs)
	b.out.Figure("redis_ratio", float64(theirs.median().cpu())/float64(ours.median().cpu()))
	b.out.Figure("memory_ratio", theirs.resident()/ours.resident())
	return nil
}

// samePages fails unless, with ANN off, both sides give the same cards in the same order.
func (b *bench) samePages(ctx context.Context, service *peer.Service) error {
	for n := range comparedPages {
		user := b.trawl.User(n)
		ours, errOurs := b.trawl.page(ctx, workload.Feed, user, map[string]any{"near": 0})
		theirs, errTheirs := service.Page(user, 0, nil)
		if err := errors.Join(errOurs, errTheirs); err != nil {
			return err
		}
		if len(ours) != workload.PageLength || !slices.EqualFunc(ours, theirs, sameCard) {
			return fmt.Errorf("the pages of user %d differ, or are short:\nTrawl: %v\nRedis: %v", user, ours, theirs)
		}
	}
	return nil
}

// sameCard allows for a compiler that fuses the peer's multiplications and additions.
func sameCard(a, b workload.Card) bool {
	near := math.Abs(a.Score-b.Score) <= 1e-12*a.Score
	a.Score = b.Score
	return near && a == b
}
