package clients

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

const shopConfig = `
tables:
  items:
    kind: kv
    source: items.jsonl
    key: id
    fields: {title: string, about: text, price: float, stock: int, fresh: bool, added: time,
      tags: strings, sizes: ints, taste: floats}
  history: {kind: kvv, source: history.csv, key: user, value: item, score: weight}
  tastes: {kind: dense, source: tastes.jsonl, key: id, vector: vector}
experiments:
  trial: {by: user, variants: [{name: a, dag: feed, share: 1}, {name: b, dag: feed, share: 0}]}
`

const allFields = `"fields": ["items.title", "items.about", "items.price", "items.stock", "items.fresh", "items.added",
	"items.tags", "items.sizes", "items.taste"]`

const purchases = "user,item,weight\n17850,18446744073709551615,3\n17850,9007199254740993,2\n17850,007,1\n"

// hardRows has each type at its extremes, empty and null.
var hardRows = rows(
	`{"id": 18446744073709551615, "title": "Thé \"vert\" 🍵\u0000\n<&>", "about": "tea", "price": 0.1,
		"stock": 9223372036854775807, "fresh": true, "added": "2024-02-29T12:00:00.000001Z",
		"tags": ["é", "", "b,c"], "sizes": [-9223372036854775808, 9007199254740993], "taste": [5e-324, 1e300]}`,
	`{"id": 9007199254740993, "title": "", "price": -2.5, "stock": -9007199254740993, "fresh": false,
		"added": "1969-12-31T23:59:59.5Z", "tags": [], "sizes": [], "taste": [1, 2]}`,
	`{"id": "007", "title": null, "price": null, "stock": null, "fresh": null, "added": null, "tags": null}`,
)

func rows(texts ...string) (all []json.RawMessage) {
	for _, text := range texts {
		all = append(all, json.RawMessage(text))
	}
	return all
}

// shop builds the hard rows, and so many plain ones. User 17850 has the hard ones in their feed.
func shop(t *testing.T, plain int, settings string) *testbin.Project {
	needDrivers(t)
	items := []string{jsonLines(hardRows)}
	for i := range plain {
		more := ""
		if i < plain/2 || i%7 != 0 { // so that only some chunks have nulls
			more = fmt.Sprintf(`, "title": "Mug %d", "stock": %[1]d, "price": %[1]d.5, "tags": ["t%[1]d"], "sizes": [%[1]d]`, i)
		}
		items = append(items, fmt.Sprintf(`{"id": "p%06d"%s}`+"\n", i, more))
	}
	p := testbin.New(t, map[string]string{
		"trawl.yaml":   shopConfig + settings,
		"items.jsonl":  strings.Join(items, ""),
		"tastes.jsonl": `{"id": "007", "vector": [1, 2]}`,
		"history.csv":  purchases,
		"dags/feed.json": `{"params": {"user": {"type": "string"}, "k": {"default": 20}}, ` + allFields + `,
			"nodes": [{"id": "page", "op": "list", "table": "history", "key": "$user", "limit": "$k"}]}`,
	})
	p.Run("build")
	return p
}

var feed = command{Do: "query", Stored: "feed", Params: json.RawMessage(`{"user": "17850"}`), TimeoutMS: 10_000}

func TestEveryKindOfAnswerIsTheSameAsHTTP(t *testing.T) {
	t.Parallel()
	server := shop(t, 4000, "").Serve()
	clients := connectAll(t, server.RPC)
	for _, body := range []string{
		`{"dag": "feed", "params": {"user": 17850}, "partial": true, "why": ["007", "p000001"]}`,
		`{"dag": "feed", "params": {"user": "nobody"}}`,
		`{"dag": "trial", "params": {"user": "17850"}, "variant": "b"}`,
		// Several outputs, one in many chunks, with channels that found only some of it.
		`{"dag": {"outputs": ["all", "mine"], ` + allFields + `, "nodes": [
			{"id": "mine", "op": "list", "table": "history", "key": "17850"},
			{"id": "any", "op": "search", "table": "items", "limit": 5000},
			{"id": "all", "op": "merge", "in": ["any", "mine"], "limit": 5000}]}}`,
		`{"params": {"keys": [18446744073709551615, 9007199254740993], "none": null, "no": [], "x": 0.1, "yes": true,
			"big": 9007199254740993, "words": ["é", "$b"]}, "now": "1969-01-01T00:00:00.25Z",
		  "dag": {"params": {"keys": {}, "none": {}, "no": {}, "x": {}, "yes": {}, "big": {}, "words": {}},
			"fields": ["none", "no", "x", "yes", "big", "words", "at"], "nodes": [
			{"id": "got", "op": "get", "table": "items", "keys": "$keys"},
			{"id": "a", "op": "score", "in": "got", "as": "none", "expr": "$none"},
			{"id": "b", "op": "score", "in": "a", "as": "no", "expr": "$no"},
			{"id": "c", "op": "score", "in": "b", "as": "x", "expr": "$x"},
			{"id": "d", "op": "score", "in": "c", "as": "yes", "expr": "$yes"},
			{"id": "e", "op": "score", "in": "d", "as": "big", "expr": "$big"},
			{"id": "f", "op": "score", "in": "e", "as": "words", "expr": "$words"},
			{"id": "page", "op": "score", "in": "f", "as": "at", "expr": "now()"}]}}`,
		// A warning, and a node that fails.
		`{"dag": {"outputs": ["page", "broken"], "nodes": [
			{"id": "mine", "op": "list", "table": "history", "key": "17850"},
			{"id": "page", "op": "score", "in": "mine", "expr": "items.price"},
			{"id": "tea", "op": "get", "table": "items", "keys": "p000001"},
			{"id": "broken", "op": "ann", "table": "tastes", "vector": "$tea.sizes", "optional": true}]}}`,
	} {
		sameAsHTTP(t, server, clients, body, false)
	}
	sameAsHTTP(t, server, clients, `{"dag": "fed"}`, true)
	sameAsHTTP(t, server, clients, `{"dag": {"nodes": [{"id": "page", "op": "search", "table": "itms"}]}}`, true)
	traced := feed
	traced.Debug = 2
	for _, c := range clients {
		var got struct {
			Trace   struct{ Nodes []struct{ Candidates []any } }
			TraceID string  `json:"trace_id"`
			Took    float64 `json:"took_ms"`
			Release string
		}
		decode(t, c.do(traced).body, &got)
		if len(got.Trace.Nodes) != 1 || len(got.Trace.Nodes[0].Candidates) != 2 || got.TraceID == "" || got.Took <= 0 {
			t.Errorf("%s: a query with debug gives %+v", c.name, got)
		}
		got.Release = ""
		if decode(t, c.do(command{Do: "status"}).body, &got); got.Release != "000001" {
			t.Errorf("%s: the status has the release %q", c.name, got.Release)
		}
	}
}

func TestUpdatesArriveUnchanged(t *testing.T) {
	t.Parallel()
	server := shop(t, 0, "limits: {request_bytes: 100000}\n").Serve()
	_, want := server.Get("/v1/tables/items/rows")
	for _, c := range connectAll(t, server.RPC) {
		server.Post("/v1/tables/items/updates", `{"id": "18446744073709551615", "_op": "delete"}
			{"id": "9007199254740993", "_op": "delete"}`)
		c.do(command{Do: "update", Name: "items", Rows: hardRows[:2]}).equals(`{"applied": 2}`)
		server.Post("/v1/tables/items/updates", `{"id": "007", "price": 1}`)
		c.do(command{Do: "update", Name: "items", Rows: rows(
			`{"id": "007", "_op": "patch", "price": null, "prise": 1}`, `{"id": "none", "_op": "patch", "price": 1}`,
		)}).equals(`{"applied": 2, "ignored_columns": ["prise"], "not_found": 1}`)
		if _, got := server.Get("/v1/tables/items/rows"); !sameLines(got, want) {
			t.Errorf("%s left\n%s\nin place of\n%s", c.name, got, want)
		}
		c.do(command{Do: "update", Name: "items", Rows: []json.RawMessage{}}).equals(`{"applied": 0}`)
		c.do(command{Do: "update", Name: "itms", Rows: hardRows}).fails("not_found")
		large := rows(`{"id": "a", "title": "` + strings.Repeat("x", 200_000) + `"}`)
		c.do(command{Do: "update", Name: "items", Rows: large}).fails("too_large")
	}
}

func TestEventsFeedTheirTables(t *testing.T) {
	t.Parallel()
	server := shop(t, 0, "events: {sales: {tables: {history: {sum: weight}}}}\n").Serve()
	for _, c := range connectAll(t, server.RPC) {
		sale := fmt.Sprintf(`{"user": %q, "item": 18446744073709551615, "weight": 1.5}`, c.name)
		c.do(command{Do: "events", Name: "sales", Rows: rows(sale, sale)}).equals(`{"applied": 2}`)
		_, page := server.Post("/v1/query", fmt.Sprintf(`{"dag": "feed", "params": {"user": %q}, "timeout_ms": 10000}`, c.name))
		if !strings.Contains(page, `"id":"18446744073709551615","score":3,`) {
			t.Errorf("after the events of %s the feed is %s", c.name, page)
		}
		for stream, row := range map[string]string{"sails": sale, "sales": `{"user": "7"}`} {
			_, refusal := server.Post("/v1/events/"+stream, row)
			c.do(command{Do: "events", Name: stream, Rows: rows(row)}).equals(refusal)
		}
	}
}

func sameLines(a, b string) bool {
	return slices.Equal(slices.Sorted(strings.Lines(a)), slices.Sorted(strings.Lines(b)))
}

func TestExamplesAndEachLanguagesOwnChecks(t *testing.T) {
	needDrivers(t)
	t.Parallel()
	for _, d := range drivers {
		t.Run(d.language, func(t *testing.T) {
			t.Parallel()
			server := shop(t, 0, "").Serve()
			run := func(program string) string {
				process := exec.CommandContext(t.Context(), filepath.Join(installed, d.language, program))
				process.Dir, process.Env = t.TempDir(), append(os.Environ(), "TRAWL_ADDRESS="+server.RPC)
				output, err := process.CombinedOutput()
				if err != nil {
					t.Fatalf("%s: %v\n%s", program, err, output)
				}
				return string(output)
			}
			if output := run("example"); !strings.Contains(output, "18446744073709551615") {
				t.Errorf("the example does not print the feed:\n%s", output)
			}
			run("checks")
		})
	}
}
