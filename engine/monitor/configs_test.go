package monitor

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

func readRepo(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Root(), path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// served returns the metrics of a real node, and those of the status of a node that has
// a cluster, a stream and an experiment.
func served(t *testing.T) (alone, clustered string) {
	_, s, _ := serve(t, "")
	ask(s, `"cheap"`, "")
	_, alone = s.Get("/metrics")
	registry, response := prometheus.NewRegistry(), httptest.NewRecorder()
	registry.MustRegister(statusCollector(func() node.Status {
		return node.Status{
			Tables: []node.TableStatus{{
				Name: "t", Stream: &kafka.Status{Lag: 7, GapCount: 2},
				Warnings: []string{"late"}, IgnoredColumns: map[string]int64{"a": 1, "b": 2},
			}},
			Cluster: &node.ClusterStatus{Calls: 5}, Members: []node.Member{{}, {Unreachable: true}},
		}
	}))
	newVariantMetrics(registry).of(&query.Request{Name: "trial", Served: "control"})
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
	return alone, response.Body.String()
}

func TestDashboardAlertsAndDocsNameTheMetricsServed(t *testing.T) {
	alone, clustered := served(t)
	expectAll(t, clustered, `trawl_stream_lag_messages{table="t"} 7`, `trawl_stream_gaps_total{table="t"} 2`, "trawl_remote_calls_total 5", "trawl_members_unreachable 1")
	expectAll(t, clustered, `trawl_table_warnings{table="t"} 1`, `trawl_ignored_columns_total{table="t"} 3`)
	all, docs := alone+clustered, readRepo(t, "docs/monitoring.md")
	used := readRepo(t, "configs/monitoring/alerts.yml") + strings.ReplaceAll(readRepo(t, "configs/monitoring/dashboard.json"), `\"`, `"`) + docs
	for _, use := range regexp.MustCompile(`\b((?:trawl|process)_\w+)(\{[^}]*\})?`).FindAllStringSubmatch(used, -1) {
		series := strings.Join(regexp.MustCompile(`(?m)^(# TYPE )?`+use[1]+`[ {].*`).FindAllString(all, -1), "\n")
		if series == "" {
			t.Errorf("%s is not served", use[1])
		}
		for _, matcher := range regexp.MustCompile(`(\w+)(?:=|!=|=~)"([\w|]+)"`).FindAllStringSubmatch(use[2], -1) {
			for value := range strings.SplitSeq(matcher[2], "|") {
				expectAll(t, series, fmt.Sprintf("%s=%q", matcher[1], value))
			}
		}
	}
	for _, family := range regexp.MustCompile(`# TYPE (trawl_\w+)`).FindAllStringSubmatch(all, -1) {
		if !strings.Contains(docs, "`"+family[1]+"`") {
			t.Errorf("docs/monitoring.md lacks %s", family[1])
		}
	}
}

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	command := exec.Command(testenv.Program(t, "promtool"), args...)
	command.Stdin = strings.NewReader(input)
	if out, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, out)
	}
}

func TestPromtoolAcceptsTheMetrics(t *testing.T) {
	alone, clustered := served(t)
	promtool(t, alone, "check", "metrics")
	promtool(t, clustered, "check", "metrics")
}

func TestEachAlertFiresForTheSickNodeAlone(t *testing.T) {
	promtool(t, "", "test", "rules", filepath.Join("testdata", "alerts_test.yml"))
}

func TestPromtoolAcceptsTheDashboardsQueries(t *testing.T) {
	type panel struct{ Targets []struct{ Expr string } }
	var rules []map[string]string
	for _, p := range decode[struct{ Panels []panel }](t, readRepo(t, "configs/monitoring/dashboard.json")).Panels {
		for _, target := range p.Targets {
			rules = append(rules, map[string]string{"record": fmt.Sprint("query", len(rules)), "expr": strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")})
		}
	}
	text, _ := json.Marshal(map[string]any{"groups": []any{map[string]any{"name": "dashboard", "rules": rules}}})
	path := filepath.Join(t.TempDir(), "rules.yml")
	if err := os.WriteFile(path, text, 0o600); err != nil || len(rules) == 0 {
		t.Fatalf("%d queries: %v", len(rules), err)
	}
	promtool(t, "", "check", "rules", path)
}
