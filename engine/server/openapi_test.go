package server

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/trawl/trawl/internal/rpc/auth"
	"github.com/trawl/trawl/internal/testutil/testbin"
)

var examplePath = strings.NewReplacer("{table}", "t", "{stream}", "sales", "{name}", "all", "{$}", "", "{file}", "console.js", "{id}", "kept", "{profile}", "heap")

func (f *fixture) fetch(method, path, body string) string {
	_, text, err := testbin.Call(method, f.URL()+path, body)
	if err != nil {
		f.t.Fatal(err)
	}
	return text
}

func TestOpenAPIListsTheRoutesAndTheirTokens(t *testing.T) {
	var document struct {
		Paths map[string]map[string]struct {
			Security   []map[string]any
			Parameters []struct{ Name, In string }
		}
	}
	if err := json.Unmarshal([]byte(start(t, "", Options{}).fetch(http.MethodGet, "/openapi.json", "")), &document); err != nil {
		t.Fatal(err)
	}
	described, served := map[string]string{}, map[string]string{}
	for path, operations := range document.Paths {
		for method, operation := range operations {
			var tokens []string
			for _, choice := range operation.Security {
				tokens = slices.AppendSeq(tokens, maps.Keys(choice))
			}
			described[strings.ToUpper(method)+" "+path] = strings.Join(tokens, " ")
			filled := path
			for _, p := range operation.Parameters {
				filled = strings.Replace(filled, "{"+p.Name+"}", p.In, 1)
			}
			if strings.Contains(filled, "{") {
				t.Errorf("%s has a parameter that is not described", path)
			}
		}
	}
	tokens := map[auth.Rights]string{auth.Query: "queryToken adminToken", auth.Admin: "adminToken", auth.Query | auth.Admin: "adminToken"}
	for _, r := range routes {
		served[r.method+" "+strings.TrimSuffix(r.path, "{$}")] = tokens[r.needs]
	}
	if !maps.Equal(described, served) {
		t.Errorf("openapi.yaml has\n%q\nbut the routes are\n%q", described, served)
	}
}

func TestBodiesFitOpenAPI(t *testing.T) {
	f := start(t, "", Options{}).built()
	compiler := jsonschema.NewCompiler()
	decode := func(text string) any { return must(jsonschema.UnmarshalJSON(strings.NewReader(text))) }
	if err := compiler.AddResource("openapi.json", decode(f.fetch(http.MethodGet, "/openapi.json", ""))); err != nil {
		t.Fatal(err)
	}
	fits := func(pointer, text string) {
		t.Helper()
		if err := must(compiler.Compile("openapi.json#" + pointer + "/content/application~1json/schema")).Validate(decode(text)); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
	check := func(method, route, path, body string) string {
		t.Helper()
		text := f.fetch(method, path, body)
		fits("/paths/"+strings.ReplaceAll(route, "/", "~1")+"/"+strings.ToLower(method)+"/responses/200", text)
		return text
	}
	check(http.MethodPost, "/v1/tables/{table}/updates", "/v1/tables/t/updates", `{"id": "a", "price": 1}`)
	check(http.MethodPost, "/v1/reload", "/v1/reload", "")
	const request = `{"dag": "all", "debug": true, "why": ["a", "b"], "timeout_ms": 9000, "partial": true, "now": "2026-01-01T00:00:00Z", "params": {}}`
	fits("/paths/~1v1~1query/post/requestBody", request)
	id := decode(check(http.MethodPost, "/v1/query", "/v1/query", request)).(map[string]any)["trace_id"].(string)
	for _, route := range strings.Fields("/v1/traces/{id} /v1/traces/{id}/timeline /v1/dags /v1/dags/{name} /v1/tables /v1/tables/{table}/keys /v1/releases /v1/status /healthz /readyz") {
		check(http.MethodGet, route, examplePath.Replace(strings.Replace(route, "{id}", id, 1)), "")
	}
	fits("/components/responses/Failure", f.fetch(http.MethodPost, "/v1/query", `{"dag": "none"}`))
	f.expect("GET /debug/pprof/none", "", 404, "heap")
}
