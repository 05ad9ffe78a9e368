package operators

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

// described is a DAG whose features read a table, another node, a channel and the candidates' order.
// The stump reads a and b. Its nodes are left open for more.
const described = `{"features": {"a": "items.stock > 1", "b": "items.price", "was": "position", "kind": "items.category",
  "gift": "lookup($gifts, id)", "found": "channel('found')", "then": "date('1970-01-02')"},
  "nodes": [{"id": "gifts", "op": "list", "table": "lists", "key": "gift"},
    {"id": "found", "op": "search", "table": "items", "limit": 60}`

// describedDAGs each return features. The first two have those of described.
func describedDAGs(cluster any) []args {
	named, _ := json.Marshal(cluster)
	model := fmt.Sprintf(`, {"id": "ranked", "op": "model", "in": "found", "model": "stump", "cluster": %s}`, named)
	var requests []args
	for _, text := range []string{
		described + `], "fields": "features"}`,
		described + model + `, {"id": "page", "op": "sort", "in": "ranked", "limit": 30}], "fields": "features"}`,
		// Before a gather, the model runs on each shard.
		`{"features": {"a": "items.stock", "b": "items.price", "kind": "items.category"}, "fields": "features", "nodes": [
		  {"id": "found", "op": "search", "table": "items", "limit": 500}` + model + `,
		  {"id": "page", "op": "gather", "in": "ranked"}]}`,
	} {
		requests = append(requests, args{"dag": json.RawMessage(text), "timeout_ms": 10_000})
	}
	return requests
}

// checkFeatures holds a server's features to those of one that is alone.
func checkFeatures(t *testing.T, alone, other *testbin.Server, cluster any) {
	t.Helper()
	for i, request := range describedDAGs(cluster) {
		got, want := askServer(t, other, request), askServer(t, alone, describedDAGs(nil)[i])
		if !reflect.DeepEqual(got, want) {
			t.Errorf("features:\ngot  %+v\nwant %+v", got, want)
		}
	}
}

func TestFeaturesAreThoseThatTheModelSaw(t *testing.T) {
	s := newShop(rand.New(rand.NewPCG(6, 6)))
	server := serve(t, s, 2, 2, false, false)
	server.view.Catalog().DAGs = map[string]string{"found": described + "]}"}
	const template = `{"fields": "features", "nodes": [{"id": "all", "op": "subgraph", "template": "dags/found"}`
	requests := append(describedDAGs(nil)[:2], args{"dag": json.RawMessage(template + "]}")},
		args{"dag": json.RawMessage(template + `, {"id": "page", "op": "model", "in": "all", "model": "stump"}]}`)})
	plain, err := server.ask(args{"dag": json.RawMessage(described + "]}")})
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]map[string]any{}
	for i, c := range plain.Results["found"] {
		it := s.items[c.ID]
		features := map[string]any{
			"features.a": it.stock > 1, "features.b": nil, "features.was": float64(i + 1), "features.kind": nil,
			"features.gift": nil, "features.found": c.Score, "features.then": 86400.0,
		}
		if !math.IsNaN(it.price) {
			features["features.b"] = it.price
		}
		if it.category != "" {
			features["features.kind"] = it.category
		}
		for _, e := range s.lists["gift"] {
			if e.id == c.ID {
				features["features.gift"] = e.score
			}
		}
		want[c.ID] = features
	}
	for i, request := range requests {
		got, err := server.ask(request)
		if err != nil || len(got.Results) != 1 {
			t.Fatal(i, err)
		}
		for output, page := range got.Results {
			if len(page) < 30 {
				t.Errorf("DAG %d gives %d candidates", i, len(page))
			}
			for _, c := range page {
				if !reflect.DeepEqual(c.Fields, want[c.ID]) {
					t.Fatalf("DAG %d gives %s\n%v, want\n%v", i, c.ID, c.Fields, want[c.ID])
				}
				score, priced := c.Fields["features.b"].(float64)
				if !priced {
					score = 100
				}
				if c.Fields["features.a"] == true {
					score += 2
				}
				if output == "page" && c.Score != score {
					t.Fatalf("DAG %d scores %v as %v", i, c.Fields, c.Score)
				}
			}
		}
	}
}

func TestUnreadFeaturesRunNothing(t *testing.T) {
	server := serve(t, newShop(rand.New(rand.NewPCG(6, 6))), 1, 1, false, false)
	const broken = `{"params": {"n": {}}, "features": {"a": 1, "b": 2, "c": "len($bad)"}, "nodes": [
	  {"id": "one", "op": "items", "ids": "x"}, {"id": "bad", "op": "items", "ids": "x", "limit": "$minus.n"},
	  {"id": "minus", "op": "score", "in": "one", "as": "n", "expr": "$n"},
	  {"id": "page", "op": "model", "in": "one", "model": "stump"}], "fields": %q}`
	ask := func(fields string) (answer, error) {
		return server.ask(args{"dag": json.RawMessage(fmt.Sprintf(broken, fields)), "params": args{"n": -1}})
	}
	if got, err := ask("features.a"); err != nil || !reflect.DeepEqual(got.Results["page"][0].Fields, args{"features.a": 1.0}) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := ask("features.c"); err == nil || !strings.Contains(err.Error(), "node bad") {
		t.Errorf("the node that c reads did not run: %v", err)
	}
}

func TestWrongFeaturesAndLogsAreRefused(t *testing.T) {
	server := serve(t, newShop(rand.New(rand.NewPCG(6, 6))), 1, 1, false, false)
	server.view.Catalog().DAGs = map[string]string{"found": described + "]}"}
	const one = `"nodes": [{"id": "one", "op": "items", "ids": "x"}`
	for text, want := range map[string]string{
		one + `, {"id": "m", "op": "model", "in": "one", "model": "stump"}], "features": {"a": 1}`: `feature "b"`,

		one + `], "features": {"a": "items.tags"}, "fields": "features"`: "numbers or labels",
		one + `], "features": {"a": "nowhere"}, "fields": "features"`:    `column "nowhere"`,
		one + `], "features": {"age": 1}, "fields": "features.agee"`:     `"features.age"`,
		one + `], "features": ["a"]`:                                     "needs an object",
		one + `], "log": {"sample": 5}`:                                  "from 0 to 1",
		one + `], "log": {}`:                                             "log.sample",
		one + `], "log": {"sample": 1, "params": "who"}`:                 `"who"`,

		`"nodes": [{"id": "x", "op": "subgraph", "template": "dags/found", "each": [{"name": "a"}, {"name": "b"}]},
		  {"id": "all", "op": "merge", "in": "x"}], "fields": "features"`: "several templates",
	} {
		if _, err := server.ask(args{"dag": json.RawMessage("{" + text + "}")}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
