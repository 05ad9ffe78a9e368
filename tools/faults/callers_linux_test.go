package faults

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/sdk"
)

// counter reads a number from a file of /proc.
func counter(pid int, file, name string) int {
	text := must(os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file)))
	return must(strconv.Atoi(string(regexp.MustCompile(name + `:\s*(\d+)`).FindSubmatch(text)[1])))
}

func wantPeakBelow(t *testing.T, server *testbin.Server, mebibytes int) {
	t.Helper()
	if peak := counter(server.Cmd.Process.Pid, "status", "VmHWM") >> 10; peak > mebibytes {
		t.Errorf("the node took %d MiB", peak)
	}
}

func TestLargeAnswersAndExpansionsAreRefusedBeforeTheyAreMade(t *testing.T) {
	t.Parallel()
	p := testbin.New(t, map[string]string{
		"trawl.yaml": "tables: {t: {kind: kv, key: id, source: t.csv, fields: {text: string}}}",
		"t.csv":      "id,text\n" + series(5000, "#,#"+strings.Repeat("x", 1000), "\n"),
	})
	p.Env = []string{"GOMAXPROCS=2"}
	p.Run("build")
	server := p.Serve()
	confine(server.Process, 2<<30)
	outputs := func(n int) string {
		return `{"timeout_ms": 10000, "dag": {"fields": ["t.text"], "outputs": [` + series(n, `"n#"`, ",") + `], "nodes": [` +
			series(n, `{"id": "n#", "op": "search", "table": "t", "limit": 5000}`, ",") + `]}}`
	}
	instances := func(n int) string {
		return `{"timeout_ms": 10000, "dag": {"templates": {"t": {"nodes": [{"id": "n", "op": "search", "table": "t", ` +
			`"limit": 1, "where": "` + series(330, "t.text != 'word #'", " && ") + `"}]}}, "nodes": [{"id": "g", ` +
			`"op": "subgraph", "template": "t", "each": [` + series(n, `{"name": "i#"}`, ",") + `]}, ` +
			`{"id": "m", "op": "merge", "in": "g"}]}}`
	}
	escaped := `{"timeout_ms": 10000, "params": {"p": "` + strings.Repeat(`\u0001`, 10_000) + `"}, "dag": {"fields": ["c"], ` +
		`"params": {"p": {}}, "nodes": [{"id": "n", "op": "search", "table": "t", "limit": 5000}, ` +
		`{"id": "o", "op": "score", "in": "n", "as": "c", "expr": "$p"}]}}`
	for i, c := range []struct{ setting, body string }{
		{"response_bytes", outputs(120)}, {"response_bytes", escaped}, {"expanded_bytes", instances(1200)},
	} {
		status, body := server.Post("/v1/query", c.body)
		if status != http.StatusRequestEntityTooLarge || !strings.Contains(body, "(limits."+c.setting+")") {
			t.Errorf("case %d, %s: %d %.300s", i, c.setting, status, body)
		}
	}
	for _, request := range []string{outputs(2), instances(10)} {
		if status, body := server.Post("/v1/query", request); status != http.StatusOK || !strings.HasSuffix(body, "}\n") {
			t.Errorf("a request within the limits: %d %.300s", status, body)
		}
	}
	wantPeakBelow(t, server, 300)
}

// stall has so many callers each send a start and some spaces, and then nothing. It returns when they have.
func stall(t *testing.T, server *testbin.Server, callers int, path string, sent int) {
	var all sync.WaitGroup
	spaces := []byte(strings.Repeat(" ", sent))
	for range callers {
		conn := must(net.Dial("tcp", strings.TrimPrefix(server.URL, "http://")))
		t.Cleanup(func() { conn.Close() })
		fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", path, 16<<20)
		all.Go(func() { _, _ = conn.Write(spaces) }) // it fails if the node sheds the call
	}
	all.Wait()
}

// stallRPC is stall for gRPC.
func stallRPC(t *testing.T, address string, callers, sent int) {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	client := &http.Client{Transport: &http.Transport{Protocols: &protocols}}
	message := append(binary.BigEndian.AppendUint32([]byte{0}, 16<<20), make([]byte, sent)...)
	var all sync.WaitGroup
	for range callers {
		body, writer := io.Pipe()
		t.Cleanup(func() { writer.Close() })
		request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address+wire.QueryMethod, body))
		request.Header.Set("Content-Type", "application/grpc")
		go func() {
			if response, err := client.Do(request); err == nil {
				response.Body.Close()
			}
		}()
		all.Go(func() { _, _ = writer.Write(message) }) // it fails if the node cuts the call off
	}
	all.Wait()
}

func TestStalledCallersShutNobodyOut(t *testing.T) {
	t.Parallel()
	const callers, almostAll = 40, 15 << 20
	const retries = 5 // a slow node may still be reading what the others sent
	const query = `{"nodes": [{"id": "n", "op": "items", "ids": ["a"]}]}`
	padding := strings.Repeat(" ", 1<<20)
	serve := func(t *testing.T) *testbin.Server {
		p := built(t)
		p.Env = []string{"GOMAXPROCS=2"}
		server := p.Serve()
		confine(server.Process, 2<<30)
		return server
	}
	t.Run("HTTP", func(t *testing.T) {
		t.Parallel()
		server := serve(t)
		stall(t, server, callers, "/v1/tables/t/updates", 0)
		stall(t, server, callers, "/v1/query", almostAll)
		for _, padding := range []string{"", padding} {
			for path, body := range map[string]string{
				"/v1/tables/t/updates": `{"id": "c", "v": [1, 1]}`, "/v1/query": `{"timeout_ms": 10000, "dag": ` + query + `}`,
			} {
				status, answer := server.Post(path, body+padding)
				for try := 0; try < retries && padding != "" && status == http.StatusTooManyRequests; try++ {
					status, answer = server.Post(path, body+padding)
				}
				if status != http.StatusOK {
					t.Errorf("%s, with %d spaces: %s", path, len(padding), answer)
				}
			}
		}
		wantPeakBelow(t, server, 500)
	})
	t.Run("updates", func(t *testing.T) {
		t.Parallel()
		server := serve(t)
		stall(t, server, 2*callers, "/v1/tables/t/updates", almostAll)
		if status, answer := server.Post("/v1/tables/t/updates", `{"id": "c", "v": [1, 1]}`); status != http.StatusOK {
			t.Errorf("a small batch: %s", answer)
		}
		wantPeakBelow(t, server, 800)
	})
	t.Run("RPC", func(t *testing.T) {
		t.Parallel()
		server := serve(t)
		stallRPC(t, server.RPC, callers, almostAll)
		client := must(sdk.New(sdk.Config{Addresses: []string{server.RPC}}))
		defer client.Close()
		for _, padding := range []string{"", padding} {
			request := sdk.Request{DAG: query + padding, Timeout: 10 * time.Second}
			_, err := client.Query(t.Context(), request)
			for try := 0; try < retries && padding != "" && errors.Is(err, sdk.ErrOverloaded); try++ {
				_, err = client.Query(t.Context(), request)
			}
			if err != nil {
				t.Errorf("with %d spaces: %v", len(padding), err)
			}
		}
		wantPeakBelow(t, server, 500)
	})
}

// So few callers fill the room that none of them is shed, which would leave some free.
func TestStalledCallersLoseTheirRoomToALargeQuery(t *testing.T) {
	t.Parallel()
	const callers, allButOne, tries = 8, 16<<20 - 1, 6
	query := `{"nodes": [{"id": "n", "op": "items", "ids": ["a"]}]}` + strings.Repeat(" ", 15<<20)
	p := built(t)
	p.Env = []string{"GOMAXPROCS=2"}
	server := p.Serve()
	confine(server.Process, 2<<30)

	read := func() int { return counter(server.Cmd.Process.Pid, "io", "rchar") }
	before := read()
	stall(t, server, callers, "/v1/query", allButOne)
	server.Await(func() bool { return read()-before >= callers*allButOne })
	status, answer := http.StatusTooManyRequests, ""
	for try := 0; try < tries && status == http.StatusTooManyRequests; try++ {
		status, answer = server.Post("/v1/query", `{"timeout_ms": 10000, "dag": `+query+`}`)
	}
	if status != http.StatusOK {
		t.Errorf("over HTTP: %s", answer)
	}

	stallRPC(t, server.RPC, callers, allButOne)
	client := must(sdk.New(sdk.Config{Addresses: []string{server.RPC}}))
	defer client.Close()
	err := sdk.ErrOverloaded
	for try := 0; try < tries && errors.Is(err, sdk.ErrOverloaded); try++ {
		_, err = client.Query(t.Context(), sdk.Request{DAG: query, Timeout: 10 * time.Second})
	}
	if err != nil {
		t.Errorf("over RPC: %v", err)
	}
}

func TestSharesComeFromTheConfig(t *testing.T) {
	t.Parallel()
	const dag = `{"nodes": [{"id": "n", "op": "items", "ids": ["a"]}]}`
	p := testbin.New(t, map[string]string{
		"trawl.yaml": tables + "shares: {rare: {rate: 1, weight: 2}}", "t.csv": "id,v\na,1 1\n", "dags/rarer.json": dag,
	})
	p.Refused([]string{"check"}, `did you mean "rarer"`)
	p.Write("dags/rare.json", dag)
	p.Run("build")
	server := p.Serve()
	for range 1000 {
		if _, body := server.Post("/v1/query", `{"dag": "rare"}`); strings.Contains(body, "shares.rare.rate") {
			return
		}
	}
	t.Error("no request was past the rate")
}
