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
	search, err := b.trawl.caller.Calibrate(peer.LeastEf, service.Near)
	if err != nil {
		return err
	}
	pages := sync.Pool{New: func() any { return new([]workload.Card) }}
	ours, theirs := b.trawl.contender("Trawl"), &workload.Contender{
		Name: "Redis, glue in the caller", Servers: []*workload.Process{redis.Process},
		Search: fmt.Sprintf("%.3f (HNSW, ef %d)", search.Recall, search.Effort),
		Call: func(_ context.Context, n int) (err error) {
			page := pages.Get().(*[]workload.Card)
			defer pages.Put(page)
			*page, err = service.Page(b.trawl.User(n), search.Effort, *page)
			return err
		},
	}
	if err := workload.Alternate(ctx, b.round, ours, theirs); err != nil {
		return err
	}
	workload.PrintCosts(&b.out, fmt.Sprintf("the feed (%d pages alike with ANN off)", comparedPages), ours, theirs)
	b.out.Figure("redis_ratio", theirs.CPUOver(ours))
	b.out.Figure("memory_ratio", theirs.Resident()/ours.Resident())
	return nil
}

// samePages fails unless, with ANN off, both sides give the same cards in the same order.
func (b *bench) samePages(ctx context.Context, service *peer.Service) error {
	for n := range comparedPages {
		user := b.trawl.User(n)
		ours, errOurs := b.trawl.caller.ExactPage(ctx, user)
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
