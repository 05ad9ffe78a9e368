package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/sdk"
)

const (
	eventsConfig = `tables:
  history: {kind: kvv, key: user, value: item, score: n}
  audience: {kind: kvv, key: item, value: user, score: n}
  stats: {kind: kv, key: item, counts: {n: {window: 24h}}}
events:
  sales:
    id: line
    tables: {history: {count: n}, audience: {count: n}, stats: {}}
`
	readSales = `{"timeout_ms": 10000, "dag": {"outputs": ["history", "audience", "stats"], "nodes": [
  {"id": "history", "op": "list", "table": "history", "key": "u"},
  {"id": "audience", "op": "list", "table": "audience", "key": "i"},
  {"id": "stats", "op": "search", "table": "stats", "by": "stats.n"}]}}`
)

// salesIn returns how many events the node has, and fails if its tables disagree.
func salesIn(t *testing.T, s *testbin.Server) int {
	t.Helper()
	status, body := s.Post("/v1/query", readSales)
	var answer struct {
		Results map[string][]struct{ Score int }
	}
	if err := json.Unmarshal([]byte(body), &answer); err != nil || status != http.StatusOK {
		t.Fatalf("%d, %s, %v", status, body, err)
	}
	r := answer.Results
	if fmt.Sprint(r["history"]) != fmt.Sprint(r["audience"]) || fmt.Sprint(r["history"]) != fmt.Sprint(r["stats"]) {
		t.Fatalf("the tables disagree: %s", body)
	}
	if len(r["stats"]) == 0 {
		return 0
	}
	return r["stats"][0].Score
}

func TestEventsCountOnceThroughKillsAndRetries(t *testing.T) {
	const perBatch = 5
	p := testbin.New(t, map[string]string{"trawl.yaml": eventsConfig})
	p.Run("build")
	var acknowledged atomic.Int64
	batch := func(n int64) string {
		var lines strings.Builder
		for i := range perBatch {
			fmt.Fprintf(&lines, `{"user": "u", "item": "i", "line": "%d-%d"}`+"\n", n, i)
		}
		return lines.String()
	}
	for round := range 4 {
		s := p.Serve()
		if got, least := salesIn(t, s), perBatch*int(acknowledged.Load()); got != least && got != least+perBatch {
			t.Fatalf("after a kill the node has %d events, and had acknowledged %d", got, least)
		}
		var sender sync.WaitGroup
		enough := acknowledged.Load() + 10
		sender.Go(func() { // it starts with the batch that got no answer
			for {
				if status, _, _ := testbin.Call(http.MethodPost, s.URL+"/v1/events/sales", batch(acknowledged.Load())); status != http.StatusOK {
					return
				}
				acknowledged.Add(1)
			}
		})
		s.Await(func() bool { return salesIn(t, s) >= 0 && acknowledged.Load() >= enough })
		s.Kill()
		sender.Wait()
		if round == 1 {
			p.Run("snapshot")
		}
	}

	s, sent := p.Serve(), acknowledged.Load()
	p.Write("retry.jsonl", batch(sent-1)+batch(sent))
	p.Run("push", "events/sales", "retry.jsonl")
	p.Write("new.csv", "user,item,line\nu,i,a\nu,i,a\n")
	p.Run("push", "events/sales", "new.csv", "--server", s.URL)
	client, err := sdk.New(sdk.Config{Addresses: []string{s.RPC}})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	applied, err := client.SendEvents(t.Context(), "sales", map[string]string{"user": "u", "item": "i", "note": "x"})
	if err != nil || applied.Updates != 1 || fmt.Sprint(applied.IgnoredColumns) != "[note]" {
		t.Fatalf("the SDK gives %+v, %v", applied, err)
	}
	if got, want := salesIn(t, s), perBatch*int(sent+1)+2; got != want {
		t.Errorf("the node has %d events, want %d", got, want)
	}
	if _, body := s.Get("/v1/tables"); strings.Contains(body, `"_`) || !strings.Contains(body, `"counts":[{"name":"n"`) {
		t.Errorf("the catalog does not show the counts as they were declared: %s", body)
	}
	if status, body := s.Post("/v1/events/sale", "{}"); status != http.StatusNotFound || !strings.Contains(body, "sales") {
		t.Errorf("an unknown stream gives %d, %s", status, body)
	}
}
