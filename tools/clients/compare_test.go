package clients

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/testutil/testbin"
)

// sameAsHTTP sends the body of a POST /v1/query to a node, and its like through each client.
func sameAsHTTP(t *testing.T, server *testbin.Server, clients []*client, body string, refused bool) {
	t.Helper()
	var keys map[string]json.RawMessage
	decode(t, []byte(body), &keys)
	for key, value := range map[string]any{"now": time.Now().Truncate(time.Microsecond), "timeout_ms": 10_000} {
		if keys[key] == nil {
			keys[key] = marshal(t, value)
		}
	}
	request, err := query.ParseRequest(marshal(t, keys))
	if err != nil {
		t.Fatal(err)
	}
	call := command{
		Do: "query", Stored: request.Name, Inline: request.DAG, Params: keys["params"], Partial: request.Partial,
		TimeoutMS: request.Timeout.Milliseconds(), NowMicros: new(request.Now.UnixMicro()),
		Variant: request.Variant, Why: request.Why,
	}
	status, want := server.Post("/v1/query", string(marshal(t, keys)))
	if refused != (status != http.StatusOK) {
		t.Fatalf("HTTP answers %s with %.500s", body, want)
	}
	for _, c := range clients {
		c.do(call).equals(want)
	}
}

// equals compares a reply with a body of HTTP, less what differs from call to call or is only for people.
func (r reply) equals(body string) {
	t := r.client.t
	t.Helper()
	var want, got map[string]any
	decode(t, []byte(body), &want)
	decode(t, r.body, &got)
	for _, key := range []string{"trace_id", "took_ms", "why_summary"} {
		delete(want, key)
		delete(got, key)
	}
	if at := difference(want, got); at != "" {
		t.Errorf("%s differs from HTTP at %.1000s", r.client.name, at)
	}
}

// difference says where a driver's JSON first departs from HTTP's, or is empty.
func difference(want, got any) string {
	same := false
	switch got := got.(type) {
	case map[string]any:
		if micros, isTime := got["micros"].(json.Number); isTime {
			n, _ := micros.Int64()
			return difference(want, time.UnixMicro(n).UTC().Format(time.RFC3339Nano))
		}
		want, ok := want.(map[string]any)
		same = ok && slices.Equal(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got)))
		for key := range got {
			if at := difference(want[key], got[key]); same && at != "" {
				return "/" + key + at
			}
		}
	case []any:
		want, ok := want.([]any)
		same = ok && len(want) == len(got)
		for i := 0; same && i < len(got); i++ {
			if at := difference(want[i], got[i]); at != "" {
				return fmt.Sprint("/", i, at)
			}
		}
	case json.Number:
		want, ok := want.(json.Number)
		same = ok && sameNumber(want, got)
	default:
		same = want == got
	}
	if same {
		return ""
	}
	return fmt.Sprintf(": want %v, got %v", want, got)
}

// sameNumber lets 8 equal 8.0, but no float stand for an integer that it could have rounded.
func sameNumber(want, got json.Number) bool {
	if n, err := want.Int64(); err == nil && (n > 1<<53 || n < -1<<53 || !strings.ContainsAny(string(got), ".eE")) {
		return want == got
	}
	a, _ := want.Float64()
	b, _ := got.Float64()
	return a == b
}

func decode(t testing.TB, text []byte, into any) {
	t.Helper()
	if err := query.DecodeJSON(text, into); err != nil {
		t.Fatalf("%v in %.500s", err, text)
	}
}

func marshal(t testing.TB, v any) []byte {
	t.Helper()
	text, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return text
}
