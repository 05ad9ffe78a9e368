package proxy

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/query"
)

// dearest lists the items of some shards of two, dearest first, and so many of each.
func dearest(each int, shards ...int) (list []string) {
	taken := map[int]int{}
	for i := shopItems - 1; i >= 0; i-- {
		if shard := ids.Part(strconv.Itoa(i), 2); slices.Contains(shards, shard) && taken[shard] < each {
			list, taken[shard] = append(list, strconv.Itoa(i)), taken[shard]+1
		}
	}
	return list
}

const byPrice = `{"id": "out", "op": "search", "table": "items", "by": "items.price"}`

func TestTwoShards(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, 2, shopTables+"limits: {entries: 400}")
	nodes, alone := d.startReady(0, 1), d.alone()

	t.Run("hold their own parts", func(t *testing.T) {
		for shard, n := range nodes {
			if tables := n.Status().Tables; tables[0].Rows != 3 || tables[1].Rows != int64(len(dearest(shopItems, shard))) {
				t.Errorf("shard %d holds %+v", shard, tables)
			}
		}
	})

	t.Run("answer as one node does", func(t *testing.T) {
		for _, request := range []string{
			`"now": "2020-01-01T00:00:30Z", "params": {"cheap": 7}, "dag": {"params": {"cheap": {}}, "nodes": [
			{"id": "me", "op": "get", "table": "items", "keys": ["4", "5"]},
			{"id": "near", "op": "list", "table": "similar", "key": "3"},
			{"id": "out", "op": "search", "table": "items", "text": "red", "field": "title", "exclude": "me", "limit": 9,
			 "where": "items.brand in values($me.brand) && items.price > $cheap && items.price < now() - date('2020-01-01')",
			 "by": "score * $me.price + (lookup($near, id) ?? 0) + log(items.price - 12)"}]}`,
			dagOf(`{"id": "some", "op": "items", "ids": ["1", "2", "40", "none"]},
			{"id": "out", "op": "ann", "in": "some", "table": "vectors", "per_trigger": 2, "where": "bucket(id, 's') < 30 && exists(similar)"}`),
			dagOf(`{"id": "out", "op": "ann", "table": "vectors", "vector": [9, 2], "limit": 26,
			"where": "id in ['` + strings.Join(dearest(shopItems, 0), "', '") + `']"}`), // all from one shard, past its share
			dagOf(`{"id": "some", "op": "items", "ids": ["1", "2", "40"]},
			{"id": "found", "op": "ann", "in": "some", "table": "vectors", "combine": "mean", "limit": 60},
			{"id": "rated", "op": "join", "in": "found", "table": "brands", "on": "items.brand"},
			{"id": "scored", "op": "score", "in": "rated", "expr": "rating * log(items.price - 3)"},
			{"id": "all", "op": "gather", "in": "scored"},
			{"id": "out", "op": "filter", "in": "all", "where": "rating > 3 && channel('found') < -9"}`),
		} {
			want := must(ask(alone, request))
			for _, n := range nodes {
				got := must(ask(n, request))
				if len(want.Results.Out) < 2 || !reflect.DeepEqual(got.Results, want.Results) || !slices.Equal(got.Warnings, want.Warnings) {
					t.Errorf("%s\ngot  %+v\nwant %+v", request, got, want)
				}
			}
		}
	})

	t.Run("count entries together", func(t *testing.T) {
		var searches []string
		for i := range 7 { // 420 rows in all, and about half of them on each shard
			searches = append(searches, fmt.Sprintf(`{"id": "s%d", "op": "search", "table": "items", "by": "items.price", "limit": 1}`, i))
		}
		_, err := ask(nodes[0], dagOf(strings.Join(searches, ",")+`, {"id": "out", "op": "merge", "in": ["s0", "s1", "s2", "s3", "s4", "s5", "s6"]}`))
		wantError(t, err, fault.TooLarge, "limits.entries")
	})

	t.Run("run a chain to a gather with its limits on each", func(t *testing.T) {
		want := dearest(2, 0, 1)
		got := must(ask(nodes[1], `"debug": true, "why": ["`+want[3]+`", "0"], `+dagOf(`
			{"id": "found", "op": "search", "table": "items", "by": "items.price", "limit": 5},
			{"id": "few", "op": "filter", "in": "found", "limit": 2}, {"id": "out", "op": "gather", "in": "few"}`)))
		if found := got.Trace.Nodes[0]; !slices.Equal(got.ids(), want) || found.Count != 10 || strings.Count(found.Member, ",") != 1 {
			t.Errorf("got %v from %+v, want %v", got.ids(), found, want)
		}
		if member := got.Trace.Nodes[2].Member; member != nodes[1].Status().Cluster.Member {
			t.Errorf("the gather ran on %q", member)
		}
		if kept, cut := got.Why[want[3]], got.Why["0"]; len(kept) != 3 || kept[2].Outcome != query.Kept || len(cut) != 1 || cut[0].Outcome != query.Cut {
			t.Errorf("why is %+v", got.Why)
		}
	})

	t.Run("refuse a chain that leaves its shard", func(t *testing.T) {
		for _, middle := range []string{`"op": "x2i", "table": "similar"`, `"op": "join", "table": "items", "on": "items.price"`} {
			_, err := ask(nodes[0], dagOf(`{"id": "found", "op": "search", "table": "items"},
				{"id": "middle", "in": "found", `+middle+`}, {"id": "out", "op": "gather", "in": "middle"}`))
			wantError(t, err, fault.BadRequest, "node middle: it lies between found and a gather")
		}
	})

	t.Run("blame the node of a chain that fails", func(t *testing.T) {
		request := dagOf(`{"id": "found", "op": "ann", "table": "vectors", "vector": "$me.price"},
			{"id": "me", "op": "get", "table": "items", "keys": "4"}, {"id": "out", "op": "gather", "in": "found"}`)
		_, want := ask(alone, request)
		if _, err := ask(nodes[0], request); want == nil || !reflect.DeepEqual(fault.From(err), fault.From(want)) {
			t.Errorf("got %v, want %v", err, want)
		}
	})

	t.Run("say what they lack", func(t *testing.T) {
		nodes[1].stop()
		_, err := ask(nodes[0], dagOf(byPrice))
		wantError(t, err, fault.Unavailable, "shard 1")
		got := must(ask(nodes[0], `"partial": true, `+dagOf(byPrice)))
		if !slices.Equal(got.ids(), dearest(shopItems, 0)) || got.Coverage.Answered != 1 || got.Coverage.Shards != 2 || !strings.Contains(got.Warnings[0], "lacks shard 1") {
			t.Errorf("the partial answer is %+v", got)
		}
		got = must(ask(nodes[0], dagOf(`{"id": "out", "op": "search", "table": "items", "optional": true}`)))
		if len(got.Degraded) != 1 || got.Degraded[0].Code != fault.Unavailable || got.Coverage.Answered != 1 {
			t.Errorf("with an optional node the answer is %+v", got)
		}
		eventually(t, "an unready node", func() bool { return nodes[0].Ready() != nil })
		wantError(t, nodes[0].Ready(), fault.Unavailable, "no replica of shard 1")
	})
}
