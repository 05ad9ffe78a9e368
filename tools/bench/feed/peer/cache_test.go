package peer

import (
	"slices"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/testutil/testenv"
	"github.com/trawl/trawl/tools/bench/workload"
)

func TestCacheFollowsRedis(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	program, dir := testenv.Program(t, "redis-server"), t.TempDir()
	g := workload.Shop{Items: 2 * workload.TopicItems}.Generator()
	check(save(t.Context(), program, dir, g))
	redis, err := start(t.Context(), program, dir)
	check(err)
	defer redis.Stop()
	cache, err := redis.Cache(g.Items)
	check(err)
	defer cache.Close()
	plain, err := redis.Connect(1, nil)
	check(err)
	defer plain.Close()
	caching, err := redis.Connect(1, cache)
	check(err)
	defer caching.Close()
	writer, err := dial(redis.address)
	check(err)
	defer writer.Close()

	var before []workload.Card
	for round := range 3 {
		cache.due = time.Time{}
		want, err := plain.Page(1, 0, nil)
		check(err)
		got, err := caching.Page(1, 0, nil)
		check(err)
		if len(want) != workload.PageLength || slices.Equal(want, before) || !slices.Equal(got, want) {
			t.Fatalf("round %d: the cache gives\n%v\nand Redis\n%v", round, got, want)
		}
		before = want

		item, inStock := g.Item(want[0].ID), slices.Clone(cache.common.Load().stock)
		item.Title += " renamed"
		item.Quality += 0.5
		inStock[want[1].ID/8] = 0
		pending := set(writer, itemKey, want[0].ID, appendRow(nil, item)) + set(writer, stockKey, 0, inStock)
		writer.flush()
		for range pending {
			writer.number()
		}
		check(writer.err)
	}
}
