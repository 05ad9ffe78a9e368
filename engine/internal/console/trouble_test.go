package console_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/trawl/trawl/internal/rpc/auth"
	"github.com/trawl/trawl/internal/testutil/testbin"
)

// gateway stands before a node, and answers some paths in its place.
type gateway struct {
	*httptest.Server
	node     http.Handler
	handlers sync.Map // by path
}

func startGateway(t *testing.T, address string) *gateway {
	t.Helper()
	target, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0) // a closed tab cancels its calls
	g := &gateway{node: proxy}
	g.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler, _ := g.handlers.Load(r.URL.Path)
		if own, found := handler.(http.HandlerFunc); found {
			own(w, r)
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(g.Close)
	return g
}

func (g *gateway) answer(path string, status int, body string) {
	g.handlers.Store(path, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body) // the page shows whether it came
	}))
}

func fieldsStayPut(p *page, g *gateway) {
	release := make(chan struct{})
	g.handlers.Store("/v1/dags/feed", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
		case <-r.Context().Done():
		}
		g.node.ServeHTTP(w, r)
	}))
	p.do(chromedp.Reload())
	p.shows("#dag", "feed")
	p.has("#why", 0)
	close(release)
	p.has("#param-user, #why", 2)
}

func gatewayFails(p *page, g *gateway) {
	g.answer("/v1/status", http.StatusServiceUnavailable, `{"message": "no healthy upstream"}`)
	g.answer("/v1/query", http.StatusServiceUnavailable, `{"error": "try later"}`)
	p.do(chromedp.Reload())
	p.shows(".banner", "no healthy upstream")
	p.click("#run")
	p.shows(".problems", "try later")
	p.click(`a[href="#tables"]`)
	g.handlers.Clear()
	p.shows(".page td", "items|kv|6|")
	p.has(".banner .notice", 0)
}

func undrawable(p *page, g *gateway) {
	g.answer("/v1/query", http.StatusOK, `{"results": {"page": [{"id": "a", "score": null}]}}`)
	p.fill("#param-user", "007")
	p.click("#run")
	p.shows(".tabs .notice", "cannot be drawn")
	p.has(".card", 4)
	g.handlers.Clear()
	runFor(p, "7", "pot")
}

// One node goes from an empty store through two builds to a freeze.
func TestTokensAndANodesLife(t *testing.T) {
	project := unbuiltShop(t)
	project.Env = []string{auth.QueryVariable + "=reader", auth.AdminVariable + "=owner"}
	server := project.Launch()

	p := open(t, server.URL+"/#tables")
	for range 2 {
		p.giveToken("wrong")
		p.shows("dialog .notice", auth.AdminVariable)
	}
	p.giveToken("owner")
	p.shows(".banner strong", "No release yet")
	p.await(`location.href.includes("owner") || localStorage.length > 0`, "false")

	p = open(t, server.URL)
	p.giveToken("wrong")
	p.shows("dialog .notice", "neither")
	p.giveToken("reader")
	p.shows(".banner", "No release serves")
	project.Run("build")
	runFeed(p)
	p.click(`a[href="#releases"]`)
	p.shows(".banner", auth.AdminVariable)
	p.click("#token")
	p.giveToken("owner")
	p.shows(".page td", "1 serving")

	project.Run("build")
	p.shows(".page td", "|build|nothing|")

	signal := func(s syscall.Signal) {
		if err := server.Cmd.Process.Signal(s); err != nil {
			t.Fatal(err)
		}
	}
	p.has(".top .kept", 1)
	signal(syscall.SIGSTOP)
	p.shows(".banner", "no answer from the node in 8 s")
	p.has(".kept", 0)
	signal(syscall.SIGCONT)
	p.has(".top .kept", 1)
}

func TestKafkaAndAPeerAreDownAtTheStart(t *testing.T) {
	broker := startBroker(t)
	config := fmt.Sprintf(`
tables: {items: {kind: kv, key: id, stream: {topic: changes}}}
kafka: {brokers: [%q]}`, broker.ListenAddrs()[0])
	project := testbin.New(t, map[string]string{"trawl.yaml": config})
	project.Run("build")
	broker.Close()
	project.Write("trawl.yaml", config+fmt.Sprintf("\npeers: {vectors: {zookeeper: [%q]}}", testbin.FreeAddress(t)))
	p := open(t, project.Launch().URL+"/#members")
	p.shows(".banner", `table items cannot read the topic "changes"`)
	p.shows(".page .notice", "the peer cluster vectors does not answer")
}

func startBroker(t *testing.T) *kfake.Cluster {
	t.Helper()
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "changes"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	return broker
}

func TestACluster(t *testing.T) {
	zooKeeper, broker := testbin.StartZooKeeper(t), startBroker(t)
	config := func(fields string) string {
		return fmt.Sprintf(`
tables:
  changed: {kind: kv, key: id, stream: {topic: changes}}
  lists: {kind: kvv, key: user, value: item}
  vectors: {kind: dense, key: id, vector: v}
  all_items: {kind: kv, source: items.csv, key: id, shard: none, fields: {%s}}
kafka: {brokers: [%q]}
cluster: {zookeeper: [%q], shards: 3}`, fields, broker.ListenAddrs()[0], zooKeeper.Address)
	}
	project := testbin.New(t, map[string]string{"trawl.yaml": config("price: int"), "items.csv": "id,price\na,1\n"})
	project.Run("build")
	p := open(t, project.Launch("--shard", "0", "--zone", "north").URL+"/#members")
	p.shows(".notice", "no replica of shard 1 or 2")

	// Shard 2 reads a copy of the store, which will lack the next release.
	store, copied := filepath.Join(project.Dir, "store"), filepath.Join(project.Dir, "copy")
	if err := os.CopyFS(copied, os.DirFS(store)); err != nil {
		t.Fatal(err)
	}
	project.Write("copy.yaml", config("price: int")+"\nstore: copy")
	project.Launch("--shard", "1", "--zone", "south", "--data-dir", "second")
	project.Launch("--shard", "2", "--data-dir", "third", "-c", "copy.yaml")
	p.shows(".page td", "this node|ready|0 of 3|north|")
	p.shows(".page td", "|ready|1 of 3|south|")
	p.has(".notice", 0)
	p.click(`a[href="#query"]`)
	paste(p, `{"why": ["a", "x", "y", "z"], "timeout_ms": 10000,
		"dag": {"nodes": [{"id": "one", "op": "items", "ids": ["b"]}]}}`)
	p.click(".why .row button:last-child")
	p.shows("#conclusion", "No table has it as a key.")
	p.click(`a[href="#members"]`)

	project.Write("trawl.yaml", config("weight: int"))
	project.Write("items.csv", "id,weight\na,1\nb,2\n")
	project.Run("build", "all_items")
	p.shows(".page td", "|lacks release 000002|2 of 3|")
	p.shows(".page tbody tr:first-child td", "|000001|000002|")
	p.click(`a[href="#releases"]`)
	p.shows(".page td", "000002 not loaded on shard 2")
	p.click(`a[href="#tables"]`)
	p.shows(".page p", "shard 0 of 3")
	p.shows(".page td", "all_items|kv|1|")
	p.shows(".schema td", "price|int")
	p.shows(".page td", "|changes|0")
	broker.Close()
	p.shows(".page .notice", "changed")
}
