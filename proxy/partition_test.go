package proxy

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/engine/node"
)

func TestATableByDateGivesOneAnswerOnOneNodeAndThreeShards(t *testing.T) {
	t.Parallel()
	broker := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "orders")))
	t.Cleanup(broker.Close)
	d := newDeployment(t, 3, strings.Replace(shopTables, "parts: 4", "parts: 6", 1)+fmt.Sprintf(`
  orders: {kind: kv, key: id, fields: {at: time}, stream: {topic: orders},
    partition: {by: at, every: month, keep: 3, hot: 1}}
kafka: {brokers: [%q]}`, broker.ListenAddrs()[0]))
	nodes := d.startReady(0, 1, 2)

	random, months, newest := rand.New(rand.NewPCG(1, 2)), map[string]int{}, 0
	const all = `{"id": "out", "op": "search", "table": "orders", "limit": 100}`
	agrees := func(q node.Querier) bool {
		found := must(ask(q, dagOf(all))).ids()
		kept := maps.Clone(months) // a patch still finds the others, as no day passes
		maps.DeleteFunc(kept, func(_ string, month int) bool { return month <= newest-3 })
		return len(found) == len(kept) && !slices.ContainsFunc(found, func(id string) bool { return kept[id] == 0 })
	}
	for round := range 6 {
		batch := `{"id": "typo", "at": "2924-01-01"}` + "\n" + `{"id": "undated"}` + "\n"
		months["typo"], months["undated"] = 99, 99
		for i := range 15 {
			id, month, op := fmt.Sprint(random.IntN(30)), 1+round+random.IntN(4), "upsert"
			if i == 14 {
				month = 5 + round // one row, of one shard, opens a month for all
			} else if random.IntN(3) == 0 {
				op = "patch"
			}
			batch += fmt.Sprintf(`{"id": %q, "at": "2024-%02d-15", "_op": %q}`+"\n", id, month, op)
			if op == "upsert" || months[id] != 0 {
				months[id] = month
			}
			newest = max(newest, month)
		}
		must(nodes[0].node.Update(t.Context(), "orders", []byte(batch)))
		eventually(t, "the model's rows on three shards", func() bool { return agrees(nodes[round%3]) })
		if round%3 < 2 {
			continue
		}
		whole := d.alone()
		if !agrees(whole) {
			t.Fatalf("one node has %q, want %v", exported(t, whole, "orders"), months)
		}
		release := must(whole.Snapshot(t.Context())).Release
		eventually(t, "the snapshot", func() bool { return must(ask(nodes[0], dagOf(all))).Release == release })
		if !agrees(nodes[0]) {
			t.Fatalf("a snapshot has %q, want %v", exported(t, nodes[0], "orders"), months)
		}
	}
	must(build.Run(t.Context(), d.config(), build.Options{}))
	if !agrees(d.alone()) {
		t.Fatal("a build changed a table that has no source")
	}

	must(nodes[0].node.Update(t.Context(), "orders", []byte(`{"id": "old", "at": "2024-07-31"}`)))
	for _, out := range []string{all, `{"id": "out", "op": "get", "table": "orders", "keys": ["old"]}`} {
		detail := must(ask(nodes[1], `"why": ["old"], `+dagOf(out))).Why["old"][0].Detail
		if !strings.Contains(detail, "past keep") || !strings.Contains(detail, "before 2024-08-01") {
			t.Errorf("why says %q", detail)
		}
	}
}
