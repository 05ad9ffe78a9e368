package sdk_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/query/requestlog"
	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/sdk"
)

func TestAnExperimentFromItsConfigToItsMetrics(t *testing.T) {
	dag := func(id string) string {
		return fmt.Sprintf(`{"params": {"user": {"default": null}}, "nodes": [{"id": "page", "op": "items", "ids": %q}]}`, id)
	}
	p := testbin.New(t, map[string]string{
		"t.csv": "id\na\n", "dags/home.json": dag("old"), "dags/next.json": dag("new"),
		"dags/both.json": `{"nodes": [{"id": "page", "op": "subgraph", "template": "dags/next"}]}`,
	})
	configure := func(second string) {
		p.Write("trawl.yaml", "tables: {t: {kind: kv, source: t.csv, key: id}}\n"+
			"monitoring: {record_every: 1, slow_request: 1ns}\n"+
			"experiments: {home: {by: user, variants: [{dag: home, share: 1}, "+second+"]}}")
	}
	for second, want := range map[string]string{
		"{dag: next}":           `"share" is missing`,
		"{dag: home, share: 1}": "two variants",
		"{dag: nest, share: 1}": `unknown stored DAG "nest"`,
		"{dag: both, share: 1}": `does not declare the parameter "user"`,
	} {
		configure(second)
		p.Refused([]string{"check"}, want)
		p.Refused([]string{"build"}, want)
	}
	configure("{name: trial, dag: next, share: 0}")
	p.Run("build")
	data := t.TempDir()
	server := p.Serve("--data-dir", data)
	client := clientOf(t, server)
	ask := func(name, variant string, user any) string {
		request := sdk.Request{Stored: name, Variant: variant, Timeout: 10 * time.Second}
		if user != nil {
			request.Params = map[string]any{"user": user}
		}
		response, err := client.Query(t.Context(), request)
		var page []sdk.Candidate
		if err == nil {
			err = response.Decode("", &page)
		}
		if err != nil {
			return err.Error()
		}
		return response.Variant + " " + page[0].ID
	}
	expect := func(got, want string) {
		t.Helper()
		if !strings.Contains(got, want) {
			t.Errorf("got %.2000s, want %s", got, want)
		}
	}
	publish := func(args ...string) {
		p.Run(args...)
		server.Post("/v1/reload", "")
	}
	expect(ask("home", "", 7), "home old")
	expect(ask("home", "trial", 7), "trial new")
	expect(ask("home", "next", 7), "unknown variant")
	expect(ask("next", "trial", 7), "names no experiment")
	expect(ask("both", "", nil), " new")

	configure("{name: trial, dag: next, share: 1000000000}")
	p.Write("dags/next.json", dag("newer"))
	publish("build", "experiments", "dags/next")
	expect(ask("home", "", 7), "trial newer")
	expect(ask("home", "", nil), "home old")
	expect(ask("both", "", nil), " newer")
	_, body := server.Post("/v1/query", `{"dag": "home", "params": {"user": "7"}, "timeout_ms": 10000}`)
	expect(body, `"variant":"trial"`)
	publish("rollback", "experiments/home")
	expect(ask("home", "", 7), "home old")

	_, metrics := server.Get("/metrics")
	expect(metrics, `trawl_variant_requests_total{code="ok",dag="home",variant="trial"} 3`)
	expect(metrics, `trawl_variant_results_total{dag="home",fill="full",variant="home"} 3`)
	server.Stop()
	expect(server.Log(), "dag=home variant=trial")
	recorded, err := os.ReadFile(filepath.Join(data, "requests.jsonl"))
	if err == nil {
		_, err = requestlog.Read(strings.NewReader(string(recorded)), 1<<20)
	}
	if err != nil {
		t.Fatal(err)
	}
	expect(string(recorded), `"timeout_ms":10000,"served_variant":"trial"}`)
	expect(string(recorded), `"variant":"trial","served_variant":"trial"}`)
}
