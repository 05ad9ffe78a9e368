package operators

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/testutil/testbin"
)

const ordersConfig = `
parts: 3
kafka: {brokers: [%q]}
tables:
  o:
    kind: kv
    source: o.jsonl
    key: id
    stream: {topic: o}
    invert: [title, brand, status]
    fields: {title: {type: text, language: english}, brand: text, status: string, total: float, post: int,
             gift: bool, at: time, tags: strings, round: int}
`

func jsonLines(rows []args) (text string) {
	for _, row := range rows {
		line, _ := json.Marshal(row)
		text += string(line) + "\n"
	}
	return text
}

func TestMatchingSortingAndCountingAgreeWithPlainLoops(t *testing.T) {
	zooKeeper := testbin.StartZooKeeper(t)
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "o"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	o := &orders{r: rand.New(rand.NewPCG(5, 5)), rows: map[string]args{}}
	for i := range 200 {
		o.rows[strconv.Itoa(i)] = o.randomRow(strconv.Itoa(i))
	}
	o.built = maps.Clone(o.rows)
	config := fmt.Sprintf(ordersConfig, broker.ListenAddrs()[0])
	p := testbin.New(t, map[string]string{
		"o.jsonl": jsonLines(slices.Collect(maps.Values(o.rows))), "trawl.yaml": config,
		"3.yaml": config + fmt.Sprintf("cluster: {name: orders, zookeeper: [%q], shards: 3}", zooKeeper.Address),
	})
	p.Run("build")
	servers := []*testbin.Server{p.Serve()}
	for shard := range 3 {
		servers = append(servers, p.Launch("-c", "3.yaml", "--shard", strconv.Itoa(shard), "--data-dir", t.TempDir()))
	}
	for _, s := range servers {
		s.AwaitReady()
	}
	for round := 1; round <= 2; round++ {
		found := 0
		for i := range 100 {
			found += o.check(t, servers[0], servers[1+i%3])
		}
		if found < 2000 {
			t.Fatalf("the searches found only %d rows, which tests little", found)
		}
		if round == 1 {
			o.update(t, servers)
		}
	}
}

// update changes, adds and deletes rows, and waits until every shard has applied that.
func (o *orders) update(t *testing.T, servers []*testbin.Server) {
	var updates []args
	for range 80 {
		id := strconv.Itoa(o.r.IntN(240))
		row := o.randomRow(id)
		switch old := o.rows[id]; {
		case o.r.IntN(4) == 0:
			delete(o.rows, id)
			row = args{"id": id, "_op": "delete"}
		case old != nil && o.r.IntN(2) == 0: // its words stay in the index
			row["title"], row["brand"] = old["title"], old["brand"]
			fallthrough
		default:
			o.rows[id] = row
		}
		updates = append(updates, row)
	}
	for i := range 30 { // some of these come last on each shard
		row := o.randomRow(fmt.Sprint("last", i))
		row["round"] = 2
		o.rows[row["id"].(string)] = row
		updates = append(updates, row)
	}
	if status, text := servers[0].Post("/v1/tables/o/updates", jsonLines(updates)); status != http.StatusOK {
		t.Fatal(status, text)
	}
	applied := args{"timeout_ms": 10_000, "dag": args{"nodes": []args{{"id": "n", "op": "count", "table": "o", "where": "o.round == 2"}}}}
	for _, s := range servers {
		s.Await(func() bool { return askServer(t, s, applied).Results["n"][0].Score == 30 })
	}
}

// check asks one random request of a single node and of a cluster, and returns how many rows its search found.
func (o *orders) check(t *testing.T, alone, cluster *testbin.Server) int {
	found := args{"id": "found", "op": "search", "limit": 1000}
	rows := o.selected(found)
	with := func(changes args) args {
		node := maps.Clone(found)
		maps.Copy(node, changes)
		return node
	}
	page, totals := with(args{"id": "page"}), with(args{"id": "totals", "op": "count"})
	totalsIn := args{"id": "totals_in", "op": "count", "in": "found"}
	want := map[string][]candidate{"totals": o.counted(totals, rows), "totals_in": o.counted(totalsIn, rows)}
	beforeGather := maps.Clone(totals)
	beforeGather["id"] = "before_gather"
	var after []any
	want["page"], after = o.paged(page, slices.Clone(rows))
	want["page_in"], want["gathered"] = want["page"], want["totals"]
	asked := strconv.Itoa(o.r.IntN(240))
	request := args{"timeout_ms": 10_000, "params": args{"after": after}, "why": []string{asked, "paid"}, "dag": args{
		"params": args{"after": args{}}, "outputs": append(slices.Sorted(maps.Keys(want)), "found", "best"),
		"nodes": []args{
			found, page, totals, totalsIn, with(args{"id": "best", "limit": 3}),
			{"id": "page_in", "op": "sort", "in": "found", "sort": page["sort"], "after": page["after"], "limit": page["limit"]},
			beforeGather, {"id": "gathered", "op": "gather", "in": "before_gather"},
		},
	}}
	got, shown := askServer(t, alone, request), jsonLines([]args{request})
	if sharded := askServer(t, cluster, request); !reflect.DeepEqual(sharded, got) {
		t.Fatalf("three shards give\n%+v\nand one\n%+v\n%s", sharded, got, shown)
	}
	results := map[string][]candidate{}
	for name, list := range got.Results {
		for _, c := range list {
			results[name] = append(results[name], candidate{id: c.ID, score: c.Score})
		}
	}
	// Scores that differ in their last bits may change places, so the search is compared by id.
	want["best"], want["found"] = slices.Clone(results["found"][:min(3, len(results["found"]))]), rows
	for _, list := range [][]candidate{rows, results["found"]} {
		slices.SortFunc(list, func(a, b candidate) int { return strings.Compare(a.id, b.id) })
	}
	for name, list := range want {
		if !slices.EqualFunc(results[name], list, func(a, b candidate) bool {
			return a.id == b.id && (a.score == b.score || !strings.HasPrefix(name, "totals") && near(a.score, b.score))
		}) {
			t.Fatalf("%s:\ngot  %v\nwant %v\n%s", name, results[name], list, shown)
		}
	}
	for _, v := range got.Why[asked] {
		inPage := v.Outcome == query.Kept || v.Outcome == query.Cut
		isCounted := strings.Contains(v.Detail, "counted")
		if v.Node == "page" && (inPage != holds(rows, asked) || (v.Outcome == query.Kept) != holds(want["page"], asked)) ||
			v.Node == "totals" && isCounted != holds(rows, asked) {
			t.Fatalf("why %s: %+v\n%s", asked, v, shown)
		}
	}
	return len(rows)
}

func TestWrongSearchesAndCountsAreRefused(t *testing.T) {
	served := serve(t, newShop(rand.New(rand.NewPCG(6, 6))), 1, 1, false, false)
	const search, byStock = `"op": "search", "table": "items", `, `"sort": [{"by": "items.stock"}], `
	for node, want := range map[string]string{
		search + `"text": "a", "field": "title", "match": "every"`:       "every",
		search + `"text": "a", "field": "title", "fields": {"title": 1}`: "not both",
		search + `"text": "a", "fields": {}`:                             "text needs",
		search + `"text": "a", "fields": {"title": 0}`:                   "above 0",
		search + `"text": "a", "fields": {"title": "high"}`:              "above 0",
		search + `"text": "a", "fields": {"category": 1}`:                "needs text",
		search + `"sort": [{"by": "items.stock", "order": "down"}]`:      "down",
		search + byStock + `"after": [1, 2, "7"]`:                        "each of the 1 keys",
		search + byStock + `"after": [1, null]`:                          "then an id",
		search + byStock + `"after": ["many", "7"]`:                      "items.stock",
		`"op": "sort", "in": "a", "after": [1, "7"]`:                     "needs \"sort\"",
		`"op": "count"`: "either",
		`"op": "count", "in": "a", "table": "items"`:               "either",
		`"op": "count", "in": "a", "text": "red"`:                  "before the count",
		`"op": "count", "table": "items", "sum": "items.category"`: "number",
	} {
		dag := json.RawMessage(`{"nodes": [{"id": "a", "op": "items", "ids": [7]}, {"id": "b", ` + node + `}]}`)
		if _, err := served.ask(args{"dag": dag}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", node, err, want)
		}
	}
}

func TestTheDAGsWhereComesBeforeTheLimitOfWhatIsCounted(t *testing.T) {
	served := serve(t, newShop(rand.New(rand.NewPCG(6, 6))), 1, 1, false, false)
	got, err := served.ask(args{"dag": args{"where": "items.stock == 1", "nodes": []args{
		{"id": "some", "op": "search", "table": "items", "limit": 10}, {"id": "n", "op": "count", "in": "some"},
	}}})
	if err != nil || got.Results["n"][0].Score != 10 {
		t.Errorf("got %+v, %v", got, err)
	}
}
