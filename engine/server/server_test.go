package server

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/engine/internal/trace"
	"github.com/trawl/trawl/engine/monitor"
	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/rpc/auth"
	"github.com/trawl/trawl/internal/testutil/testbin"
)

const (
	allRows = `{"nodes": [{"id": "out", "op": "search", "table": "t"}]}`
	stored  = `{"dag": "all", "timeout_ms": 9000}`
	inline  = `{"dag": ` + allRows + `, "timeout_ms": 9000}`
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type fixture struct {
	*Server
	t      *testing.T
	client *http.Client
	stop   context.CancelFunc
	ended  chan struct{}
}

// start serves an empty store, under a config with some more settings.
func start(t *testing.T, settings string, o Options) *fixture {
	t.Parallel()
	p := testbin.New(t, map[string]string{
		"trawl.yaml":    "limits: {request_bytes: 4096}\ntables:\n  t: {kind: kv, key: id, fields: {price: int}}\n" + settings,
		"dags/all.json": allRows,
	})
	site := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	site.Close()
	p.Write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw})))
	p.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(site.TLS.Certificates[0].PrivateKey))})))

	timings := monitor.NewTimings()
	n := must(node.Open(t.Context(), node.Options{Observer: timings, Config: must(config.Load(filepath.Join(p.Dir, "trawl.yaml")))}))
	o.Address, o.Monitor = "127.0.0.1:0", monitor.New(n, n, timings)
	ctx, stop := context.WithCancel(t.Context())
	f := &fixture{must(Listen(n, o)), t, site.Client(), stop, make(chan struct{})}
	go func() {
		defer close(f.ended)
		if err := errors.Join(f.Serve(ctx), n.Close()); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() { f.client.CloseIdleConnections(); <-f.ended })
	return f
}

func (f *fixture) built() *fixture {
	must(build.Run(f.t.Context(), f.node.Config, build.Options{}))
	if err := f.node.Reload(f.t.Context()); err != nil {
		f.t.Fatal(err)
	}
	return f
}

// expect makes a call such as "GET /healthz", with headers as names and values in turn.
func (f *fixture) expect(call, body string, status int, words string, headers ...string) {
	f.t.Helper()
	method, path, _ := strings.Cut(call, " ")
	request := must(http.NewRequest(method, f.URL()+path, strings.NewReader(body)))
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}
	request.Host = request.Header.Get("Host")
	if request.Header.Get("Transfer-Encoding") != "" {
		request.ContentLength = -1
	}
	response, err := f.client.Do(request)
	if err != nil {
		f.t.Fatal(err)
	}
	defer response.Body.Close()
	answer := must(io.ReadAll(response.Body))
	if response.StatusCode != status || !strings.Contains(string(answer), words) {
		f.t.Errorf("%s %q: got %d %s, want %d with %q", call, headers, response.StatusCode, answer, status, words)
	}
	var refusal struct{ Error fault.Error }
	if status >= 400 && (json.Unmarshal(answer, &refusal) != nil || refusal.Error.Message == "" || statuses[refusal.Error.Code] == 0) {
		f.t.Errorf("%s: %s is not in the error format", call, answer)
	}
}

func TestTheRoutes(t *testing.T) {
	f := start(t, "", Options{})
	f.expect("POST /v1/reload", "", 503, "trawl build")
	f.expect("GET /healthz", "", 200, "")
	f.expect("GET /readyz", "", 503, "trawl build")
	f.expect("POST /v1/query", stored, 503, "unavailable")
	f.expect("GET /v1/status", "", 200, `"ready":false`)
	f.built()
	f.expect("POST /v1/reload", "{}", 200, `{"release":"000001"}`)
	f.expect("GET /readyz", "", 200, "")
	f.expect("POST /v1/tables/t/updates", `{"id": "a", "price": 1}`+"\n"+`{"id": "b"}`, 200, `{"applied":2}`)
	f.expect("POST /v1/query", stored, 200, `{"results":{"out":[{"id":"a",`)
	f.expect("POST /v1/query", inline, 200, `"release":"000001","coverage":{"shards":1,"answered":1}`)
	f.expect("GET /v1/tables/t/rows", "", 200, `{"id":"a","price":1}`+"\n")
	f.expect("GET /v1/dags/all", "", 200, `"search"`)
	f.expect("GET /v1/status", "", 200, `"name":"t","kind":"kv","rows":2`)
}

func TestRefusals(t *testing.T) {
	f := start(t, "", Options{}).built()
	f.expect("GET /v1/nothing", "", 404, "POST /v1/query")
	f.expect("GET /v1/query", "", 405, "takes POST")
	f.expect("POST /v1/query", "", 400, "JSON")
	f.expect("POST /v1/query", `{"dag": "al"}`, 404, `did you mean \"all\"`)
	f.expect("POST /v1/query", `{"dag": {"nodes": [{"id": "x", "op": "search", "table": "u"}]}}`, 400, `"node":"x"`)
	f.expect("POST /v1/query", stored, 400, "gzip", "Content-Encoding", "gzip")
	f.expect("POST /v1/tables/u/updates", "{}", 404, "unknown table")
	f.expect("GET /v1/tables/u/rows", "", 404, "unknown table")
	f.expect("POST /v1/tables/t/updates", `{"id": "a", "price": "cheap"}`, 400, "line 1")
	for _, call := range []string{"POST /v1/query", "POST /v1/tables/t/updates"} {
		f.expect(call, strings.Repeat(" ", 4097), 413, "limits.request_bytes")
		f.expect(call, strings.Repeat(" ", 4097), 413, "limits.request_bytes", "Transfer-Encoding", "chunked")
	}
	if err := f.api.batches.Admit(limits.BatchesInHand * 4096); err != nil {
		t.Fatal(err)
	}
	f.expect("POST /v1/tables/t/updates", `{"id": "a"}`, 429, "overloaded")
}

func TestEveryRouteWithEachToken(t *testing.T) {
	const events = "  sold: {kind: kv, key: id, counts: {n: {window: 1h}}}\nevents: {sales: {tables: {sold: {columns: {id: item}}}}}\n"
	f := start(t, events+"inline_dags: admin\ntls: {cert: cert.pem, key: key.pem}", Options{Tokens: auth.Tokens{Query: "q", Admin: "a"}})
	f.expect("GET /readyz", "", 503, "/v1/status says why")
	f.built()
	allowed := map[string]string{"/healthz": "-xqa", "/readyz": "-xqa", "/v1/query": "qa", "/v1/dags/all": "qa"}
	maps.Copy(allowed, map[string]string{"/": "-xqa", "/console/console.js": "-xqa", "/v1/dags": "qa", "/openapi.json": "qa"})
	f.Monitor.Traces.Add(&trace.Record{ID: "kept"})
	for _, r := range routes {
		path, body := examplePath.Replace(r.path), ""
		if path == "/v1/query" {
			body = stored
		}
		for token, header := range map[string]string{"-": "", "x": "Bearer x", "q": "Bearer q", "a": "Bearer a"} {
			status := 401
			if token == "a" || strings.Contains(allowed[path], token) {
				status = 200
			}
			f.expect(r.method+" "+path, body, status, "", "Authorization", header)
		}
	}
	for _, key := range []string{`"debug": true`, `"debug": {"candidates": 0}`, `"why": ["a"]`} {
		prying := "{" + key + ", " + stored[1:]
		f.expect("POST /v1/query", prying, 401, "debug and why", "Authorization", "Bearer q")
		f.expect("POST /v1/query", prying, 200, "", "Authorization", "Bearer a")
	}
	f.expect("POST /v1/query", inline, 401, "inline_dags", "Authorization", "Bearer q")
	f.expect("POST /v1/query", inline, 200, "", "Authorization", "Bearer a", "Host", "example.com")
}

func TestAQueryTokenAloneOpensNoAdminRoute(t *testing.T) {
	f := start(t, "", Options{Tokens: auth.Tokens{Query: "q"}}).built()
	for _, r := range routes {
		for _, header := range []string{"", "Bearer q"} {
			if r.needs&auth.Admin != 0 {
				f.expect(r.method+" "+examplePath.Replace(r.path), "", 401, auth.AdminVariable, "Authorization", header)
			}
		}
	}
	f.expect("POST /v1/query", inline, 200, "", "Authorization", "Bearer q")
}

func TestPagesOfOtherOriginsAreRefused(t *testing.T) {
	f := start(t, "", Options{}).built()
	for _, call := range []string{"POST /v1/reload", "GET /v1/status"} {
		f.expect(call, "", 401, "another origin", "Origin", "http://shop.example")
		f.expect(call, "", 401, "another origin", "Origin", "null")
		f.expect(call, "", 401, "another origin", "Sec-Fetch-Site", "same-site")
		f.expect(call, "", 401, "shop.example", "Host", "shop.example:7700", "Sec-Fetch-Site", "same-origin")
		f.expect(call, "", 200, "", "Origin", f.URL())
		f.expect(call, "", 200, "", "Host", "localhost:7700", "Sec-Fetch-Site", "same-origin")
		f.expect(call, "", 200, "", "Host", "[::1]")
	}
	for _, r := range routes {
		path := examplePath.Replace(r.path)
		f.expect("OPTIONS "+path, "", 405, "", "Origin", "http://shop.example", "Access-Control-Request-Method", r.method)
		if r.needs == auth.Open {
			continue
		}
		f.expect(r.method+" "+path, "", 401, "shop.example", "Host", "localhost.shop.example")
		// A page may send these types with no preflight.
		for _, kind := range []string{"text/plain", "application/x-www-form-urlencoded", "multipart/form-data"} {
			f.expect(r.method+" "+path, `{"id": "a"}`, 401, "another origin", "Origin", "http://127.0.0.1:1", "Content-Type", kind)
		}
	}
	f.expect("GET /v1/status", "", 200, `"name":"t","kind":"kv","rows":0`)
}

func TestShutdownFinishesARequestThatHasBegun(t *testing.T) {
	f := start(t, "", Options{}).built()
	address, body := f.listener.Addr().String(), `{"id": "a"}`
	conn := must(net.Dial("tcp", address))
	defer conn.Close()
	answers := bufio.NewReader(conn)
	status := func() int {
		response, err := http.ReadResponse(answers, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	fmt.Fprintf(conn, "POST /v1/tables/t/updates HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\nExpect: 100-continue\r\n\r\n", len(body))
	if got := status(); got != 100 {
		t.Fatalf("the handler did not ask for the body: %d", got)
	}
	draining := make(chan struct{})
	f.http.RegisterOnShutdown(func() { close(draining) })
	f.stop()
	<-draining
	fmt.Fprint(conn, body)
	if got := status(); got != 200 {
		t.Fatalf("the request ended with %d", got)
	}
}
