package monitor

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/trawl/trawl/engine/internal/trace"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/sdk"
)

// serve runs the real binary. With strict, the node "fragile" fails the request.
func serve(t *testing.T, settings string) (*testbin.Project, *testbin.Server, *sdk.Client) {
	t.Parallel()
	p := testbin.New(t, map[string]string{
		"trawl.yaml": "tables: {t: {kind: kv, source: t.csv, key: id, fields: {price: int}}}\nmonitoring: {" + settings + "}",
		"t.csv":      "id,price\na,1\nb,2\nc,3\n",
		"dags/cheap.json": `{"params": {"most": {"default": 9}, "note": {"default": ""}}, "nodes": [
			{"id": "all", "op": "search", "table": "t"},
			{"id": "page", "op": "filter", "in": "all", "where": "t.price <= $most", "limit": 2}]}`,
		"dags/fragile.json": `{"params": {"optional": {"default": false}}, "nodes": [
			{"id": "fragile", "op": "search", "table": "t", "timeout_ms": 0.000001, "optional": "$optional"},
			{"id": "page", "op": "filter", "in": "fragile", "where": "true"}]}`,
	})
	p.Run("build")
	s := p.Serve()
	client, err := sdk.New(sdk.Config{Addresses: []string{s.RPC}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return p, s, client
}

func ask(s *testbin.Server, dag, more string) string {
	_, body := s.Post("/v1/query", `{"timeout_ms": 9000, "dag": `+dag+more+`}`)
	return body
}

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return v
}

func expectAll(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Fatalf("%s is not in\n%s", want, text)
		}
	}
}

func TestTracesOfAnswersAndFailuresOnBothPorts(t *testing.T) {
	_, s, client := serve(t, "")
	failure := decode[query.Failure](t, ask(s, `"fragile"`, `, "debug": true`))
	if failure.Trace == nil || failure.Trace.Nodes[0].Status != query.StatusFailed {
		t.Fatalf("the failure is %+v", failure)
	}
	answer, err := client.Query(t.Context(), sdk.Request{Stored: "cheap", Debug: 1, Timeout: 9 * time.Second})
	if err != nil {
		t.Fatal(err)
	}
	_, err = client.Query(t.Context(), sdk.Request{Stored: "fragile", Debug: 1, Timeout: 9 * time.Second})
	rpcFailure, ok := errors.AsType[*sdk.Error](err)
	if !ok {
		t.Fatal(err)
	}
	for id, dag := range map[string]string{
		decode[query.Failure](t, ask(s, `"cheap"`, `, "debug": true`)).TraceID: "cheap", answer.TraceID: "cheap",
		failure.TraceID: "fragile", rpcFailure.TraceID: "fragile",
	} {
		_, text := s.Get("/v1/traces/" + id)
		if r := decode[trace.Record](t, text); r.DAG != dag || len(r.Nodes) != 2 || (r.Error != nil) != (dag == "fragile") {
			t.Errorf("the trace of %s is %s", dag, text)
		}
		if _, text = s.Get("/v1/traces/" + id + "/timeline"); strings.Count(text, `"ph":"X"`) != 2 || !strings.Contains(text, `"name":"page"`) {
			t.Errorf("the timeline of %s is %s", dag, text)
		}
		expectAll(t, s.Log(), fmt.Sprintf("msg=trace trace_id=%s dag=%s node=page", id, dag))
	}
	expectAll(t, s.Log(), `msg="request failed" trace_id=`+failure.TraceID+" dag=fragile node=fragile code=timeout")
	if status, text := s.Get("/v1/traces/" + decode[query.Failure](t, ask(s, `"cheap"`, "")).TraceID); status != 404 {
		t.Errorf("a request without debug left %s", text)
	}
}

func TestMetricsCountWhatHappened(t *testing.T) {
	p, s, client := serve(t, "")
	for _, most := range []int{9, 1, 1, 0} {
		if _, err := client.Query(t.Context(), sdk.Request{Stored: "cheap", Params: map[string]any{"most": most}, Timeout: 9 * time.Second}); err != nil {
			t.Fatal(err)
		}
	}
	ask(s, `"fragile"`, "")
	ask(s, `"fragile"`, `, "params": {"optional": true}`)
	ask(s, `"madeup"`, "")
	ask(s, `{"nodes": [{"id": "madeup", "op": "get", "table": "t", "keys": ["a", "z"]}]}`, "")
	ask(s, `{"nodes": [{"id": "x", "op": "madeup"}]}`, "")
	p.Write("t.csv", "id,price\na,1\nb,2\nc,3\nd,4\n")
	p.Run("build")
	s.Post("/v1/reload", "")
	_, text := s.Get("/metrics")
	expectAll(t, text,
		`trawl_requests_total{code="ok",dag="cheap"} 4`, `trawl_request_duration_seconds_count{dag="cheap"} 4`,
		`trawl_results_total{dag="cheap",fill="full"} 1`, `trawl_results_total{dag="cheap",fill="short"} 2`, `trawl_results_total{dag="cheap",fill="empty"} 1`,
		`trawl_requests_total{code="timeout",dag="fragile"} 1`, `trawl_degraded_nodes_total{dag="fragile"} 1`,
		`trawl_requests_total{code="not_found",dag="inline"} 1`, `trawl_requests_total{code="bad_request",dag="inline"} 1`, `trawl_results_total{dag="inline",fill="full"} 1`,
		`trawl_operator_duration_seconds_count{op="filter"}`, `trawl_table_rows{table="t"} 4`, "trawl_swaps_total 2", "trawl_release 2", "trawl_release_failing 0")
	if strings.Contains(text, "madeup") || strings.Contains(text, "trawl_queue_wait_seconds_count 0") {
		t.Errorf("a caller's text is a label, or no wait was timed:\n%s", text)
	}
	p.Write("store/releases/0000000003.json", "damaged")
	s.Post("/v1/reload", "")
	if _, text = s.Get("/metrics"); !strings.Contains(text, "trawl_release_failing 1") || strings.Contains(text, "trawl_failed_loads_total 0") {
		t.Errorf("a release that cannot load does not show:\n%s", text)
	}
}

func TestTheSlowLogIsLimitedAndKeepsTextAsText(t *testing.T) {
	const requests = 100
	_, s, _ := serve(t, "slow_request: 1ns, log_format: json")
	began := time.Now()
	for range requests {
		ask(s, `"cheap"`, `, "params": {"note": "a\nlevel=ERROR \u001b[2J`+strings.Repeat("x", 5000)+`"}`)
	}
	slow := 0
	for line := range strings.Lines(s.Log()) {
		if entry := decode[map[string]any](t, line); entry["msg"] == "slow request" && entry["dag"] == "cheap" && len(line) < 1000 {
			slow++
		}
	}
	if most := 21 + int(2*time.Since(began).Seconds()); slow < 20 || slow > most || strings.Contains(s.Log(), "\x1b") {
		t.Errorf("%d slow requests are logged, want 20 to %d:\n%s", slow, most, s.Log())
	}
}

func TestRequestsOfBothPortsAreRecordedForReplay(t *testing.T) {
	p, s, client := serve(t, "record_every: 1")
	ask(s, `"cheap"`, `, "params": {"most": 1}`)
	ask(s, `"cheap"`, `, "debug": true`)
	ask(s, `"madeup"`, "")
	if _, err := client.Query(t.Context(), sdk.Request{Stored: "cheap", Params: map[string]any{"most": 2, "note": "é\n"}, Timeout: 9 * time.Second}); err != nil {
		t.Fatal(err)
	}
	s.Stop()
	got, err := os.ReadFile(filepath.Join(p.Dir, "data", "requests.jsonl"))
	if want := `{"dag":"cheap","params":{"most":1},"timeout_ms":9000}` + "\n" + `{"dag":"cheap","params":{"most":2,"note":"é\n"},"timeout_ms":9000}` + "\n"; string(got) != want {
		t.Errorf("recorded %s: %v", got, err)
	}
	expectAll(t, p.Run("replay", "data/requests.jsonl", "--dag", "dags/cheap.json").Stdout, `"identical": 2`, `"candidates": 3`)
}

func TestABusyNodeTimesFewRequests(t *testing.T) {
	const requests = 1_000_000
	timings, sampled, began := NewTimings(), 0, time.Now()
	for range requests {
		if timings.Sample() {
			sampled++
		}
	}
	pauses := 1 + int(time.Since(began)/sampleGap) // after each, the stride may have to grow back
	if sampled < requests/longestStride || sampled > requests/longestStride+12*pauses {
		t.Errorf("%d of %d requests are timed", sampled, requests)
	}
}
