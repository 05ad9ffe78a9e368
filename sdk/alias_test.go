package sdk_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

const aliasedTables = `
tables:
  old: {kind: kv, source: old.csv, key: id, fields: {total: int}}
  new: {kind: kv, source: new.csv, key: id, fields: {note: string, total: {type: int, column: sum}}}
  bare: {kind: kv, source: old.csv, key: id}
  empty: {kind: kv, key: id, fields: {total: int}}
  lists: {kind: kvv, source: old.csv, key: id, value: total}
  flat: {kind: dense, source: v.jsonl, key: id, vector: two}
  users: {kind: dense, source: v.jsonl, key: id, vector: two}
  deep: {kind: dense, source: v.jsonl, key: id, vector: three}
`

const largeOrders = `{"nodes": [{"id": "out", "op": "search", "table": "orders", "where": "orders.total > 5"}],
	"fields": ["orders.total"]}`

func newAliasedProject(t *testing.T) *testbin.Project {
	return testbin.New(t, map[string]string{
		"old.csv": "id,total\na,1\nb,10\n", "new.csv": "id,sum,note\na,20,x\nb,2,y\n", "dags/large.json": largeOrders,
		"v.jsonl": `{"id": "a", "two": [1, 2], "three": [1, 2, 3]}`,
	})
}

func expectText(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %.2000s, want %s", got, want)
	}
}

func TestAnAliasIsSwitchedAndRolledBackUnderItsCallers(t *testing.T) {
	p := newAliasedProject(t)
	p.Write("trawl.yaml", "aliases: {orders: old}"+aliasedTables)
	p.Run("check")
	p.Run("build")
	server := p.Serve()
	publish := func(args ...string) {
		p.Run(args...)
		server.Post("/v1/reload", "")
	}
	large := func() string {
		_, answer := server.Post("/v1/query", `{"dag": "large", "timeout_ms": 10000}`)
		return answer
	}
	get := func(path string) string {
		_, answer := server.Get(path)
		return answer
	}
	expectText(t, large(), `"orders.total":10`)
	server.Post("/v1/tables/orders/updates", `{"id": "c", "total": 11}`)
	if err := clientOf(t, server).Update(t.Context(), "orders", map[string]any{"id": "d", "total": 12}); err != nil {
		t.Fatal(err)
	}

	p.Write("trawl.yaml", "aliases: {orders: new}"+aliasedTables)
	p.Write("more.csv", "id,total,sum\ne,13,23\n")
	p.Run("push", "orders", "more.csv") // the release counts, not the config
	publish("build", "aliases")
	p.Run("push", "orders", "more.csv", "--server", server.URL)
	if answer := large(); strings.Contains(answer, `"orders.total":1`) || !strings.Contains(answer, `"orders.total":23`) {
		t.Errorf("after the switch the answer is %s", answer)
	}
	expectText(t, get("/v1/tables/orders/rows"), `"sum":20`)
	expectText(t, p.Run("export", "orders").Stdout, `"sum":23`)
	expectText(t, get("/v1/tables"), `"aliases":{"orders":"new"}`)
	expectText(t, p.Run("status").Stdout, `"orders": "new"`)

	p.Run("snapshot")
	publish("rollback", "aliases")
	for total := 10; total <= 13; total++ {
		expectText(t, large(), fmt.Sprint(`"orders.total":`, total))
	}
}

func TestAliasesAreChecked(t *testing.T) {
	p := newAliasedProject(t)
	p.Write("dags/near.json", `{"nodes": [{"id": "a", "op": "search", "table": "old", "where": "exists(users) && exists(items)"}]}`)
	p.Write("trawl.yaml", "aliases: {orders: old, items: flat, spare: old}"+aliasedTables)
	p.Run("build")
	for aliases, want := range map[string]string{
		"orders: olld, items: flat":              `unknown table "olld"`,
		"orders: items, items: flat":             "must name a table",
		"orders: old, new: old":                  "cannot be an alias too",
		"score: old":                             "cannot name a table",
		"items: flat":                            "breaks the stored DAG large",
		"orders: bare, items: flat":              "breaks the stored DAG large",
		"orders: empty, items: flat":             "more than half",
		"orders: old, items: deep":               "dim 2 to 3",
		"orders: old, items: flat, spare: lists": "to the kvv table lists",
	} {
		p.Write("trawl.yaml", "aliases: {"+aliases+"}"+aliasedTables)
		p.Refused([]string{"build", "aliases"}, want)
	}
	p.Write("trawl.yaml", "aliases: {orders: old, items: flat, new: newer}"+strings.Replace(aliasedTables, "new:", "newer:", 1))
	p.Refused([]string{"build", "aliases", "newer", "--force"}, "both a table and an alias")
	p.Refused([]string{"build", "orders"}, "aliases/orders")
	p.Run("build")
	expectText(t, p.Run("export", "new").Stdout, `"sum":20`)
	p.Refused([]string{"rollback", "aliases/orders", "new"}, "both a table and an alias")
}

func TestAPeersAliasIsFollowedAcrossItsShards(t *testing.T) {
	zooKeeper, far := testbin.StartZooKeeper(t).Address, newAliasedProject(t)
	cluster := fmt.Sprintf("cluster: {name: far, zookeeper: [%q], shards: 2}", zooKeeper)
	far.Write("trawl.yaml", "aliases: {orders: old}"+aliasedTables+cluster)
	far.Run("build")
	for _, shard := range []string{"0", "1"} {
		far.Launch("--shard", shard, "--data-dir", t.TempDir())
	}
	near := testbin.New(t, map[string]string{
		"trawl.yaml": fmt.Sprintf("aliases: {here: t}\ntables: {t: {kind: kv, source: t.csv, key: id, fields: {n: int}}}\n"+
			"peers: {far: {zookeeper: [%q]}}", zooKeeper),
		"t.csv": "id,n\na,7\nb,8\n",
	})
	near.Run("build")
	server := near.Serve()
	await := func(want string) {
		server.Await(func() bool {
			status, answer := server.Post("/v1/query", `{"timeout_ms": 10000, "dag": {"fields": ["here.n"], "nodes": [
				{"id": "a", "op": "search", "table": "orders", "where": "orders.total > 5"},
				{"id": "b", "op": "filter", "in": "a", "where": "here.n > 0"}]}}`)
			return status == http.StatusOK && strings.Contains(answer, want)
		})
	}
	await(`"here.n":8`)
	far.Write("trawl.yaml", "aliases: {orders: new}"+aliasedTables+cluster)
	far.Run("build", "aliases")
	await(`"here.n":7`)
}
