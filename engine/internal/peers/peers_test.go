package peers_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"reflect"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

type object = map[string]any

type answer struct {
	Results map[string][]struct {
		ID               string
		Score            float64
		Channels, Fields object
	}
	Degraded []fault.Error
	Warnings []string
	Why      map[string][]query.Verdict
	Error    fault.Error
	Trace    query.Trace
	TraceID  string `json:"trace_id"`
}

func text(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}

func ask(t *testing.T, s *testbin.Server, request string) (a answer) {
	t.Helper()
	if _, body := s.Post("/v1/query", request); json.Unmarshal([]byte(body), &a) != nil {
		t.Fatalf("not an answer: %s", body)
	}
	return a
}

func launch(t *testing.T, p *testbin.Project, shards int) (nodes []*testbin.Server) {
	for shard := range shards {
		nodes = append(nodes, p.Launch("--shard", strconv.Itoa(shard), "--data-dir", t.TempDir()))
	}
	for _, n := range nodes {
		n.AwaitReady()
	}
	return nodes
}

func TestVectorsInAPeerGiveTheOneNodeAnswers(t *testing.T) {
	zooKeeper := []string{testbin.StartZooKeeper(t).Address}
	for i, group := range []string{"core", "operators"} {
		t.Run(group, func(t *testing.T) {
			var scenario struct {
				Config struct{ Tables map[string]object }
				Files  map[string]string
				Steps  []struct{ Query object }
			}
			data, err := os.ReadFile(testenv.Shared(t, fmt.Sprintf("conformance/cases/%s/random-%[1]s.json", group)))
			if err != nil || query.DecodeJSON(data, &scenario) != nil {
				t.Fatal("the scenario cannot be read", err)
			}
			build := func(without string, config object) *testbin.Project {
				tables, p := maps.Clone(scenario.Config.Tables), testbin.New(t, scenario.Files)
				maps.DeleteFunc(tables, func(_ string, table object) bool { return table["kind"] == without })
				config["tables"] = tables
				p.Write("trawl.yaml", text(config))
				p.Run("build")
				return p
			}
			alone := build("", object{}).Serve()
			launch(t, build("kvv", object{"cluster": object{"name": group, "zookeeper": zooKeeper, "shards": 1 + i}}), 1+i)
			main := launch(t, build("dense", object{
				"cluster": object{"name": group + "-main", "zookeeper": zooKeeper, "shards": 2 - i},
				"peers":   object{"vectors": object{"name": group, "zookeeper": zooKeeper}},
			}), 2-i)[0]
			main.Await(func() bool {
				return ask(t, main, `{"dag": {"nodes": [{"id": "v", "op": "get", "table": "tower", "keys": []}]}}`).Results != nil
			})
			inPeer := 0
			for _, step := range scenario.Steps {
				if step.Query == nil {
					continue
				}
				step.Query["timeout_ms"] = 10_000
				want := ask(t, alone, text(step.Query))
				got := ask(t, main, text(step.Query))
				if got.TraceID = want.TraceID; want.Results == nil || !reflect.DeepEqual(got, want) {
					t.Fatalf("%s\ngot  %+v\nwant %+v", text(step.Query), got, want)
				}
				step.Query["explain"] = true
				if strings.Contains(text(ask(t, main, text(step.Query)).Trace), `"cluster":"vectors"`) {
					inPeer++
				}
			}
			if t.Logf("%d requests used the peer", inPeer); inPeer < 10 {
				t.Error("that tests little")
			}
		})
	}
}

var shop = map[string]string{
	"items.csv":   "id,price,stock\na,1,5\nb,2,0\nc,3,5\nd,4,5\n",
	"hot.csv":     "k,item\nall,a\nall,d\n",
	"vectors.csv": "id,v\na,1 0\nb,2 0\nc,3 0\nd,4 0\n",
}

// The two clusters hold different fields of items.
const (
	mainConfig = `
peers: {vectors: {zookeeper: [%q], token: secret}}
tables:
  items: {kind: kv, source: items.csv, key: id, fields: {price: int}}
  hot: {kind: kvv, source: hot.csv, key: k, value: item}
`
	peerConfig = `
cluster: {name: vectors, zookeeper: [%q], drain: 10ms}
tables:
  items: {kind: kv, source: items.csv, key: id, fields: {stock: int}}
  vectors: {kind: dense, source: vectors.csv, key: id, vector: v, metric: dot}
`
	feed = `{"nodes": [
  {"id": "hot", "op": "list", "table": "hot", "key": "all"},
  {"id": "me", "op": "get", "table": "vectors", "keys": "a", "optional": true},
  {"id": "near", "op": "ann", "table": "vectors", "vector": "$me.vector", "where": "items.stock > 0", "exclude": "hot", "optional": true},
  {"id": "all", "op": "merge", "in": ["hot", "near"]},
  {"id": "out", "op": "score", "in": "all", "expr": "items.price"}]}`
)

type deployment struct {
	main, peer *testbin.Project
}

func deploy(t *testing.T) deployment {
	zooKeeper, d := testbin.StartZooKeeper(t).Address, deployment{testbin.New(t, shop), testbin.New(t, shop)}
	d.main.Write("trawl.yaml", fmt.Sprintf(mainConfig, zooKeeper))
	d.main.Write("dags/feed.json", feed)
	d.peer.Write("trawl.yaml", fmt.Sprintf(peerConfig, zooKeeper))
	d.peer.Env = []string{"TRAWL_ADMIN_TOKEN=secret"}
	d.peer.Run("build")
	return d
}

func (a answer) ids() (ids string) {
	for _, c := range a.Results["out"] {
		ids += c.ID
	}
	return ids
}

func TestAPeerThatIsDownFailsOnlyItsOwnNodes(t *testing.T) {
	d := deploy(t)
	for _, command := range []string{"check", "build"} {
		if got := fmt.Sprint(d.main.Run(command)); !strings.Contains(got, "the peer cluster vectors does not answer") {
			t.Errorf("%s gave no warning: %s", command, got)
		}
	}
	main := d.main.Serve()
	// whole fails the test unless the answer is whole, or is degraded and says so.
	whole := func() bool {
		a := ask(t, main, `{"dag": "feed", "timeout_ms": 4000}`)
		if a.ids() == "da" && len(a.Degraded) > 0 && a.Degraded[len(a.Degraded)-1].Node == "near" {
			return false
		} else if a.ids() != "dca" || len(a.Degraded) > 0 {
			t.Fatalf("got %+v", a)
		}
		return true
	}
	if whole() {
		t.Fatal("the peer answered before it started")
	}
	peer := d.peer.Serve()
	main.Await(whole)

	time.AfterFunc(100*time.Millisecond, peer.Kill)
	main.Await(func() bool { return !whole() })
	needed := strings.ReplaceAll(feed, `"optional": true`, `"optional": false`)
	if a := ask(t, main, `{"dag": `+needed+`}`); a.Error.Code != fault.Unavailable || a.Error.Node != "me" {
		t.Errorf("a node that is needed: got %+v", a)
	}
	if a := ask(t, main, `{"dag": `+strings.ReplaceAll(feed, `"optional": true`, `"when": false`)+`}`); a.ids() != "da" || len(a.Degraded) > 0 {
		t.Errorf("nodes that are skipped: got %+v", a)
	}
	main.Await(func() bool {
		status, body := main.Get("/v1/status")
		return !whole() && status == http.StatusOK && strings.Contains(body, "peer_troubles")
	})
	peer = d.peer.Serve()
	main.Await(whole)

	if err := peer.Cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	main.Await(func() bool { return !whole() })
}

func TestPlacement(t *testing.T) {
	d := deploy(t)
	d.peer.Serve()
	d.main.Run("build")
	explain := func(nodes string) []string {
		d.main.Write("q.json", `{"nodes": [`+nodes+`]}`)
		return []string{"query", "q.json", "--explain"}
	}
	const me = `{"id": "me", "op": "get", "table": "vectors", "keys": "a"}`
	for nodes, want := range map[string]string{
		me + `, {"id": "a", "op": "ann", "table": "vectors", "vector": "$me.vector"}, {"id": "b", "op": "join", "in": "a", "table": "items"}`: "110",
		me + `, {"id": "a", "op": "join", "in": "me", "table": "items", "fields": ["stock"], "cluster": "vectors"}`:                           "11",
		me + `, {"id": "a", "op": "sort", "in": "me"}, {"id": "b", "op": "merge", "in": ["me", "a"], "cluster": "vectors"}`:                   "102",
	} {
		var plan query.Trace
		d.main.JSON(&plan, explain(nodes)...)
		got := ""
		for _, n := range plan.Nodes {
			got += strconv.Itoa(n.Call)
		}
		if got != want {
			t.Errorf("%s: the calls are %s, want %s", nodes, got, want)
		}
	}
	d.main.Refused(explain(`{"id": "a", "op": "ann", "table": "vectors", "vector": [1, 0], "where": "exists(hot)"}`), "no single cluster", "vectors lacks hot")
	d.main.Refused(explain(`{"id": "a", "op": "get", "table": "vector", "keys": "a"}`), "unknown table", "vectors")
	d.main.Refused(explain(`{"id": "a", "op": "items", "ids": "a", "cluster": "vector"}`), "unknown peer cluster")

	var a answer
	d.main.Write("q.json", `{"dag": "feed", "debug": true, "why": ["b"], "timeout_ms": 10000}`)
	d.main.JSON(&a, "query", "q.json")
	if near := a.Trace.Nodes[2]; near.Member == "" || near.Cluster != "vectors" || near.Count != 1 || !strings.Contains(text(a.Why), "items.stock is 0") {
		t.Errorf("got %+v", a)
	}
	d.main.Write("dags/feed.json", strings.Replace(feed, "items.stock", "items.price", 1))
	for _, command := range []string{"check", "build"} {
		d.main.Refused([]string{command}, "in the peer cluster vectors", "price")
	}
}

func TestOneTraceIDReachesAPeerAndItsShards(t *testing.T) {
	zooKeeper, d := testbin.StartZooKeeper(t).Address, deployment{testbin.New(t, shop), testbin.New(t, shop)}
	d.main.Write("trawl.yaml", fmt.Sprintf(mainConfig, zooKeeper))
	d.peer.Write("trawl.yaml", strings.Replace(fmt.Sprintf(peerConfig, zooKeeper), "drain: 10ms", "shards: 2", 1)+"monitoring: {slow_request: 1ns}")
	d.peer.Run("build")
	shards := launch(t, d.peer, 2)
	d.main.Run("build")
	main := d.main.Serve()
	near := func(vector string) answer {
		return ask(t, main, `{"timeout_ms": 10000, "dag": {"nodes": [{"id": "out", "op": "ann", "table": "vectors", "vector": `+vector+`}]}}`)
	}
	logged := func(message string, a answer) {
		t.Helper()
		line := fmt.Sprintf("msg=%q trace_id=%s ", message, a.TraceID)
		if logs := shards[0].Log() + shards[1].Log(); a.TraceID == "" || !strings.Contains(logs, line) {
			t.Errorf("the peer did not log %sfor %+v:\n%s", line, a, logs)
		}
	}
	var a answer
	main.Await(func() bool { a = near("[1, 0]"); return a.ids() == "dcba" })
	logged("slow request", a)
	logged("slow shard call", a)
	logged("request refused", ask(t, main, `{"timeout_ms": 10000, "dag": {"nodes": [
		{"id": "hot", "op": "score", "in": "some", "expr": "[1, 2, 3]", "as": "v"}, {"id": "some", "op": "items", "ids": "a"},
		{"id": "out", "op": "ann", "table": "vectors", "vector": "$hot.v"}]}}`))
}
