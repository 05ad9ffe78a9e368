package explain

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/testutil/testbin"
)

func TestWhyAndDebugThroughTheBinary(t *testing.T) {
	p := testbin.New(t, map[string]string{
		"trawl.yaml": "tables: {t: {kind: kv, source: t.csv, key: id, fields: {price: int}}}",
		"t.csv":      "id,price\nbest,9\nnext,8\ndear,50\nowned,3\n",
		"dags/feed.json": `{"outputs": ["page"], "nodes": [
			{"id": "seen", "op": "get", "table": "t", "keys": ["owned"]},
			{"id": "other", "op": "get", "table": "t", "keys": ["best"]},
			{"id": "all", "op": "search", "table": "t", "exclude": "seen"},
			{"id": "cheap", "op": "filter", "in": "all", "where": "t.price < 10"},
			{"id": "both", "op": "merge", "in": ["other", "cheap"]},
			{"id": "page", "op": "score", "in": "both", "expr": "t.price", "limit": 1}]}`,
		"failing.json": `{"nodes": [{"id": "x", "op": "search", "table": "t", "timeout_ms": 0.000001}]}`,
		"patient.json": `{"timeout_ms": 9000}`,
	})
	p.Run("build")
	want := map[string]string{
		"best":  "best is shown at position 1 of page.",
		"next":  "next is not shown in page: it would be at position 2, but only the first 1 are kept.",
		"dear":  "dear is not shown in page: at cheap, it fails the condition `t.price < 10`",
		"owned": "owned is not shown in page: at all, it is left out because the node seen has it.",
		"a,b":   "a,b is not shown in page: none of the channels that lead there found it. No table has it as a key.",
	}
	for _, where := range [][]string{nil, {"--server", p.Serve().URL}} {
		args := append([]string{"query", "patient.json", "--dag", "feed"}, where...)
		for id := range want {
			args = append(args, "--why", id)
		}
		var answer struct {
			Summary map[string][]string `json:"why_summary"`
			Trace   *query.Trace
		}
		p.JSON(&answer, args...)
		for id, sentence := range want {
			if got := answer.Summary[id]; len(got) != 1 || !strings.HasPrefix(got[0], sentence) || answer.Trace != nil {
				t.Errorf("got %q and the trace %v, want %s", got, answer.Trace, sentence)
			}
		}
		p.JSON(&answer, append(args, "--debug")...)
		if answer.Trace == nil || len(answer.Trace.Nodes) != 6 {
			t.Errorf("--debug gave %v", answer.Trace)
		}
		var failure query.Failure
		result := p.Try(append([]string{"query", "failing.json", "--debug"}, where...)...)
		if json.Unmarshal([]byte(result.Stdout), &failure) != nil || result.Status != 1 ||
			failure.Trace.Nodes[0].Status != query.StatusFailed {
			t.Errorf("a failure with --debug gave %+v", result)
		}
	}
}
