package faults

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/sdk"
)

func dial(t *testing.T, server *testbin.Server) net.Conn {
	conn := must(net.Dial("tcp", strings.TrimPrefix(server.URL, "http://")))
	t.Cleanup(func() { conn.Close() })
	check(conn.SetDeadline(time.Now().Add(3 * time.Minute)))
	return conn
}

func TestLimitsThatHaveNoSettingOfTheirOwn(t *testing.T) {
	t.Parallel()
	broker := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "notes")))
	t.Cleanup(broker.Close)
	p := testbin.New(t, map[string]string{
		"trawl.yaml": fmt.Sprintf(`
kafka: {brokers: [%q]}
tables:
  t: {kind: kv, key: id, source: t.csv, fields: {text: string}}
  notes: {kind: kv, key: id, fields: {text: string}, stream: {topic: notes}}`, broker.ListenAddrs()[0]),
		"t.csv": "id,text\n" + series(5000, "#,#"+strings.Repeat("x", 1000), "\n"),
	})
	p.Env = []string{"GOMAXPROCS=2"}
	p.Run("build")
	server := p.Serve()
	confine(server.Process, 2<<30)
	silent := dial(t, server)
	fmt.Fprint(silent, "POST /v1/query HTTP/1.1\r\n")

	const all = `{"id": "all", "op": "search", "table": "t", "limit": 5000}`
	for _, c := range []struct{ words, path, body string }{
		{"past the limit of 100", "/v1/query", `{"why": [` + series(101, `"#"`, ",") + `], "dag": {"nodes": [` + all + `]}}`},
		{"256 MiB", "/v1/query", `{"timeout_ms": 10000, "dag": {"nodes": [` + all + `, {"id": "out", "op": "score", "in": "all", ` +
			`"as": "c", "expr": "concat(` + series(60, "t.text", ",") + `)"}]}}`},
		{"a Kafka message", "/v1/tables/notes/updates", `{"id": "a", "text": "` + strings.Repeat("x", 1_000_000) + `"}`},
	} {
		if status, body := server.Post(c.path, c.body); status != http.StatusRequestEntityTooLarge || !strings.Contains(body, c.words) {
			t.Errorf("%s: %d %.300s", c.words, status, body)
		}
	}

	client := must(sdk.New(sdk.Config{Addresses: []string{server.RPC}}))
	defer client.Close()
	long := sdk.Request{DAG: strings.Repeat(" ", 17<<20), Timeout: 10 * time.Second}
	if _, err := client.Query(t.Context(), long); !errors.Is(err, sdk.ErrTooLarge) {
		t.Errorf("a call of 17 MiB gave %v", err)
	}

	wordy := dial(t, server)
	fmt.Fprintf(wordy, "GET /healthz HTTP/1.1\r\nHost: localhost\r\nX: %s\r\n\r\n", strings.Repeat("x", 80<<10))
	if line, err := bufio.NewReader(wordy).ReadString('\n'); !strings.Contains(line, "431") {
		t.Errorf("80 KiB of headers gave %q, %v", line, err)
	}
	if _, err := io.ReadAll(silent); err != nil {
		t.Errorf("a caller that never ends its headers was not cut off: %v", err)
	}
	wantPeakBelow(t, server, 500)
}

// Together these responses are larger than the node may grow.
func TestResponsesThatNobodyReadsShutNobodyOut(t *testing.T) {
	t.Parallel()
	p := testbin.New(t, map[string]string{
		"trawl.yaml": "tables: {t: {kind: kv, key: id, source: t.csv, fields: {text: string}}}",
		"t.csv":      "id,text\n" + series(100, "#,#"+strings.Repeat("x", 100_000), "\n"),
	})
	p.Env = []string{"GOMAXPROCS=2"}
	p.Run("build")
	server := p.Serve()
	confine(server.Process, 2<<30)
	request := `{"timeout_ms": 10000, "dag": {"fields": ["t.text"], "outputs": [` + series(10, `"n#"`, ",") + `], "nodes": [` +
		series(10, `{"id": "n#", "op": "search", "table": "t", "limit": 100}`, ",") + `]}}`
	const fit = 5 // in the room for responses
	begun := 0
	for range 22 {
		conn := dial(t, server)
		fmt.Fprintf(conn, "POST /v1/query HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", len(request), request)
		if line, err := bufio.NewReader(conn).ReadString('\n'); strings.Contains(line, "200") {
			begun++
		} else if !strings.Contains(line, "429") {
			t.Fatalf("a large response began with %q, %v", line, err)
		}
	}
	if begun <= fit {
		t.Errorf("%d responses began, so none that stalled lost its room", begun)
	}
	small := `{"timeout_ms": 10000, "dag": {"nodes": [{"id": "n", "op": "search", "table": "t", "limit": 1}]}}`
	if status, body := server.Post("/v1/query", small); status != http.StatusOK {
		t.Errorf("a small request: %s", body)
	}
}

// Requests that wait for a feature store hold no worker, so only their number bounds them.
func TestANodeOfAClusterRuns128RequestsForEachCore(t *testing.T) {
	t.Parallel()
	const most, more = 128, 30
	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	p := testbin.New(t, map[string]string{
		"trawl.yaml": fmt.Sprintf(`
cluster: {zookeeper: [%q]}
limits: {timeout_ms: 60000}
feature_stores: {slow: {redis: "redis://%s", key: "{id}", fields: {age: int}}}
tables: {t: {kind: kv, key: id}}`, testbin.StartZooKeeper(t).Address, silent.Addr()),
		"dags/light.json": `{"nodes": [{"id": "n", "op": "items", "ids": ["a"]}]}`,
	})
	p.Env = []string{"GOMAXPROCS=1"}
	p.Run("build")
	server := p.Serve()
	confine(server.Process, 2<<30)
	const waits = `{"timeout_ms": 60000, "dag": {"fields": ["age"], "nodes": [{"id": "n", "op": "items", "ids": ["a"]}, ` +
		`{"id": "f", "op": "features", "in": "n", "store": "slow", "fields": ["age"]}]}}`
	statuses := make(chan int, most+more)
	for range most + more {
		go func() {
			status, _, _ := testbin.Call(http.MethodPost, server.URL+"/v1/query", waits)
			statuses <- status
		}()
	}
	for range more {
		if status := <-statuses; status != http.StatusTooManyRequests {
			t.Fatalf("a request ended with %d while the store was silent", status)
		}
	}
	if status, body := server.Post("/v1/query", `{"dag": "light", "timeout_ms": 10000}`); status != http.StatusOK {
		t.Errorf("a DAG with less than its share: %s", body)
	}
	var status struct{ Cluster struct{ Shed int } }
	if server.Status(&status); status.Cluster.Shed != more {
		t.Errorf("%d requests were shed, want %d", status.Cluster.Shed, more)
	}
	wantPeakBelow(t, server, 200)
}
