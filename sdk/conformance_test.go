package sdk_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/testutil/testenv"
	"github.com/trawl/trawl/sdk"
)

type scenario struct {
	Config json.RawMessage
	Files  map[string]json.RawMessage
	Steps  []step
}

type step struct {
	Build, Rollback, Snapshot []string
	Write                     map[string]json.RawMessage
	Kill                      bool
	Query                     json.RawMessage
	Update                    string
	Rows                      []json.RawMessage
	Refused                   []string
}

// deployment is a scenario's folder, and its server once a step needs one.
type deployment struct {
	*testbin.Project
	server *testbin.Server
	client *sdk.Client
}

func TestConformanceScenariosGiveTheSameAsHTTP(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(testenv.Shared(t, "conformance/cases"), "*", "*.json"))
	if len(paths) == 0 {
		t.Fatal("there are no scenarios")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".json"), func(t *testing.T) {
			t.Parallel()
			var s scenario
			text, err := os.ReadFile(path)
			if err = cmp.Or(err, json.Unmarshal(text, &s)); err != nil {
				t.Fatal(err)
			}
			d := &deployment{Project: testbin.New(t, map[string]string{"trawl.yaml": string(s.Config)})}
			d.write(s.Files)
			for i, step := range s.Steps {
				if d.take(t, step); t.Failed() {
					t.Fatalf("at step %d: %s", i+1, step.Query)
				}
			}
		})
	}
}

func (d *deployment) write(files map[string]json.RawMessage) {
	for name, content := range files {
		text := string(content)
		_ = json.Unmarshal(content, &text) // anything but a string is written as JSON
		d.Write(name, text)
	}
}

func (d *deployment) take(t *testing.T, s step) {
	d.write(s.Write)
	for verb, args := range map[string][]string{"build": s.Build, "rollback": s.Rollback, "snapshot": s.Snapshot} {
		if args != nil && d.Try(append([]string{verb}, args...)...).Status == 0 && d.server != nil {
			d.server.Post("/v1/reload", "{}")
		}
	}
	if s.Kill && d.server != nil {
		d.server.Kill()
		d.server = nil
	}
	if d.server == nil && (s.Query != nil || s.Update != "") {
		d.server = d.Serve()
		d.client = clientOf(t, d.server)
	}
	if s.Query != nil {
		sameAsHTTP(t, d.server, d.client, s.Query)
	}
	if s.Update != "" {
		d.update(t, s)
	}
}

// update goes through the SDK alone, unless it is refused and so changes nothing.
func (d *deployment) update(t *testing.T, s step) {
	var rows []any
	var lines []byte
	for _, row := range s.Rows {
		rows, lines = append(rows, row), append(append(lines, marshal(t, row)...), '\n')
	}
	err := d.client.Update(t.Context(), s.Update, rows...)
	if s.Refused != nil {
		_, body := d.server.Post("/v1/tables/"+s.Update+"/updates", string(lines))
		sameRefusal(t, err, body)
	} else if err != nil {
		t.Error(err)
	}
}

func sameAsHTTP(t *testing.T, server *testbin.Server, client *sdk.Client, body []byte) {
	t.Helper()
	parsed, err := query.ParseRequest(body)
	if err != nil {
		t.Fatalf("the SDK's types cannot say this request: %v", err)
	}
	response, err := client.Query(t.Context(), sdk.Request{
		Stored: parsed.Name, DAG: parsed.DAG, Params: parsed.Params, Timeout: parsed.Timeout, Now: parsed.Now, Partial: parsed.Partial, Why: parsed.Why,
	})
	status, answer := server.Post("/v1/query", string(body))
	if status != http.StatusOK {
		sameRefusal(t, err, answer)
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	want := exact(t, []byte(answer)).(map[string]any)
	delete(want, "trace_id")
	delete(want, "took_ms")
	delete(want, "why_summary") // prose for people, which RPC does not carry
	if got := exact(t, marshal(t, asHTTP(t, response))); !reflect.DeepEqual(got, want) {
		t.Errorf("the SDK gives\n%.2000s\nand HTTP\n%.2000s", marshal(t, got), marshal(t, want))
	}
}

func asHTTP(t *testing.T, r *sdk.Response) map[string]any {
	results := map[string][]sdk.Candidate{}
	for _, output := range r.Outputs {
		var candidates []sdk.Candidate
		if err := r.Decode(output, &candidates); err != nil {
			t.Fatal(err)
		}
		results[output] = candidates
	}
	body := map[string]any{
		"results": results, "release": r.Release, "coverage": map[string]int{"shards": r.Shards, "answered": r.Answered},
		"degraded": append([]*sdk.Error{}, r.Degraded...), "warnings": append([]string{}, r.Warnings...),
	}
	if r.Why != nil {
		body["why"] = r.Why
	}
	return body
}

func sameRefusal(t *testing.T, err error, body string) {
	t.Helper()
	var want struct{ Error fault.Error }
	if json.Unmarshal([]byte(body), &want) != nil {
		t.Fatalf("HTTP gives %s", body)
	}
	got, ok := errors.AsType[*sdk.Error](err)
	if !ok || (fault.Error{Code: fault.Code(got.Code), Message: got.Message, Node: got.Node}) != want.Error {
		t.Errorf("the SDK gives %#v, and HTTP %s", err, body)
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

// exact decodes JSON with each number as an int64 if it is one, and else a float64.
func exact(t *testing.T, text []byte) (decoded any) {
	if err := query.DecodeJSON(text, &decoded); err != nil {
		t.Fatal(err)
	}
	var settle func(any) any
	settle = func(v any) any {
		switch v := v.(type) {
		case json.Number:
			if n, err := v.Int64(); err == nil {
				return n
			}
			f, _ := v.Float64()
			return f
		case []any:
			for i := range v {
				v[i] = settle(v[i])
			}
		case map[string]any:
			for key := range v {
				v[key] = settle(v[key])
			}
		}
		return v
	}
	return settle(decoded)
}
