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
	kernels, err := peer.Kernels(b.redis)
	if err != nil {
		return err
	}
	b.kernels += ", Redis " + kernels + ", its callers plain Go"
	redis, err := peer.StartRedis(ctx, b.redis, b.trawl.Shop)
	if err != nil {
		return err
	}
	defer redis.Stop()
	cache, err := redis.Cache(b.trawl.Items)
	if err != nil {
		return err
	}
	defer cache.Close()
	plain, err := redis.Connect(workload.Callers(), nil)
	if err != nil {
		return err
	}
	defer plain.Close()
	caching, err := redis.Connect(workload.Callers(), cache)
	if err != nil {
		return err
	}
	defer caching.Close()
	search, err := b.trawl.caller.Calibrate(peer.LeastEf, plain.Near)
	if err != nil {
		return err
	}
	if err := b.samePages(ctx, plain, caching, search.Effort); err != nil {
		return err
	}
	untuned, err := b.trawl.caller.Untuned(ctx, "Trawl, no nprobe given", b.trawl.Process)
	if err != nil {
		return err
	}
	ours := b.trawl.contender("Trawl")
	ourLists := b.trawl.caller.WithoutANN("Trawl, no ANN", b.trawl.Process)
	theirs := b.peerContender("Redis, glue in the caller", redis, plain, search)
	cached := b.peerContender("Redis, caching caller", redis, caching, search)
	cachedLists := b.peerContender("Redis, caching caller, no ANN", redis, caching, workload.Setting{})
	all := []*workload.Contender{ours, untuned, theirs, cached, ourLists, cachedLists}
	if err := workload.Alternate(ctx, b.round, all...); err != nil {
		return err
	}
	workload.PrintCosts(&b.out, fmt.Sprintf("the feed (%d pages alike with ANN off)", comparedPages), all...)
	b.out.Figure("redis_ratio", theirs.CPUOver(ours))
	b.out.Figure("cached_redis_ratio", cached.CPUOver(ours))
	b.out.Figure("cached_lists_ratio", cachedLists.CPUOver(ourLists))
	b.out.Figure("default_ratio", untuned.CPUOver(ours))
	b.out.Figure("memory_ratio", theirs.Resident()/ours.Resident())
	return nil
}

// peerContender returns the feed from a service over Redis, with ANN off if the search has no effort.
func (b *bench) peerContender(name string, redis *peer.Redis, service *peer.Service,
	search workload.Setting,
) *workload.Contender {
	pages := sync.Pool{New: func() any { return new([]workload.Card) }}
	c := &workload.Contender{
		Name: name, Servers: []*workload.Process{redis.Process},
		Call: func(_ context.Context, n int) (err error) {
			page := pages.Get().(*[]workload.Card)
			defer pages.Put(page)
			*page, err = service.Page(b.trawl.User(n), search.Effort, *page)
			return err
		},
	}
	if search.Effort > 0 {
		c.Search = fmt.Sprintf("%.3f (HNSW, ef %d)", search.Recall, search.Effort)
	}
	return c
}

// samePages fails unless, with ANN off, all sides give the same cards in the same order. The two services search one
// graph, so they must also agree with ANN on.
func (b *bench) samePages(ctx context.Context, plain, caching *peer.Service, ef int) error {
	for n := range comparedPages {
		user := b.trawl.User(n)
		ours, errOurs := b.trawl.caller.ExactPage(ctx, user)
		theirs, errTheirs := plain.Page(user, 0, nil)
		cached, errCached := caching.Page(user, 0, nil)
		near, errNear := plain.Page(user, ef, nil)
		cachedNear, errCachedNear := caching.Page(user, ef, nil)
		if err := errors.Join(errOurs, errTheirs, errCached, errNear, errCachedNear); err != nil {
			return err
		}
		for _, c := range []struct {
			sides string
			a, b  []workload.Card
		}{
			{"Trawl and Redis", ours, theirs},
			{"Trawl and the caching caller", ours, cached},
			{"Redis and the caching caller, with ANN,", near, cachedNear},
		} {
			if len(c.a) != workload.PageLength || !slices.EqualFunc(c.a, c.b, sameCard) {
				return fmt.Errorf("%s give user %d different or short pages:\n%v\n%v", c.sides, user, c.a, c.b)
			}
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
