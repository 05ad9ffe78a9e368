package proxy

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/engine/monitor"
	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/engine/server"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/rpc"
	"github.com/trawl/trawl/internal/rpc/auth"
	"github.com/trawl/trawl/internal/testutil/testbin"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

const shopTables = `
parts: 4
tables:
  items: {kind: kv, source: items.csv, key: id, invert: [title], fields: {title: text, price: int, brand: string, edition: int}}
  brands: {kind: kv, source: brands.csv, key: id, shard: none, fields: {rating: int}}
  similar: {kind: kvv, source: similar.csv, key: id, value: other, score: score}
  vectors: {kind: dense, source: vectors.csv, key: id, vector: v, metric: l2}
`

const shopItems = 60

// shopFiles makes items 0 to 59. Every table that is sharded shows the edition.
func shopFiles(edition int) map[string]string {
	files := map[string]string{
		"items.csv": "id,title,price,brand,edition\n", "similar.csv": "id,other,score\n", "vectors.csv": "id,v\n",
		"brands.csv": "id,rating\nb0,5\nb1,4\nb2,3\n",
	}
	for i := range shopItems {
		files["items.csv"] += fmt.Sprintf("%d,%smug,%d,b%d,%d\n", i, strings.Repeat("red ", i%4), i, i%3, edition)
		files["vectors.csv"] += fmt.Sprintf("%d,%d %d\n", i, i*edition, i%7)
		for step := 1; step <= 8; step++ {
			files["similar.csv"] += fmt.Sprintf("%d,%d,%d\n", i, (i*7+step*step)%shopItems, step*edition)
		}
	}
	return files
}

// deployment is a store, and nodes that serve it in this process.
type deployment struct {
	*testbin.Project
	t      testing.TB
	tokens auth.Tokens
}

func newDeployment(t testing.TB, shards int, yaml string) *deployment {
	d := &deployment{Project: testbin.New(t, nil), t: t}
	d.Write("trawl.yaml", yaml+fmt.Sprintf("\ncluster: {zookeeper: [%q], shards: %d, drain: 50ms}", testbin.StartZooKeeper(t).Address, shards))
	d.publish(1)
	return d
}

func (d *deployment) config() *config.Config {
	return must(config.Load(filepath.Join(d.Dir, "trawl.yaml")))
}

func (d *deployment) publish(edition int) {
	for name, content := range shopFiles(edition) {
		d.Write(name, content)
	}
	must(build.Run(d.t.Context(), d.config(), build.Options{}))
}

// alone returns a node that holds every part of the current release.
func (d *deployment) alone() *node.Node {
	n := must(node.Open(d.t.Context(), node.Options{Config: d.config(), Role: node.OneShot}))
	d.t.Cleanup(func() { n.Close() })
	return n
}

type running struct {
	*Proxy
	stop func() // with no farewell
}

func (d *deployment) start(shard int, edits ...func(*config.Config)) running {
	cfg, logger := d.config(), slog.New(slog.NewTextHandler(d.t.Output(), nil))
	cfg.DataDir = d.t.TempDir()
	for _, edit := range edits {
		edit(cfg)
	}
	options := node.Options{Config: cfg, Logger: logger, StreamTimeout: time.Second}
	p := must(Open(d.t.Context(), Options{Node: options, Shard: shard, Tokens: d.tokens}))
	watched := monitor.New(p, p.Node(), monitor.NewTimings())
	web := must(server.Listen(p.Node(), server.Options{Monitor: watched, Address: "127.0.0.1:0", Tokens: d.tokens}))
	calls := must(rpc.Listen(rpc.Node{Query: p.Query}, rpc.Options{Address: "127.0.0.1:0", Tokens: d.tokens, Config: cfg, Logger: logger}))
	if err := p.join(web, calls); err != nil {
		d.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { _ = web.Serve(ctx) })
	serving.Go(func() { _ = calls.Serve(ctx) })
	m := running{p, sync.OnceFunc(func() {
		cancel()
		serving.Wait()
		p.Close()
	})}
	d.t.Cleanup(m.stop)
	return m
}

func (d *deployment) startReady(shards ...int) (members []running) {
	d.t.Helper()
	for _, shard := range shards {
		members = append(members, d.start(shard))
	}
	for _, m := range members {
		eventually(d.t, "a ready node", func() bool { return m.Ready() == nil })
	}
	return members
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never saw %s", what)
		}
	}
}

type candidate struct {
	ID       string
	Score    float64
	Channels map[string]float64
	Fields   map[string]any
}

type answer struct {
	Results  struct{ Out []candidate }
	Release  string
	Coverage struct{ Shards, Answered int }
	Degraded []fault.Error
	Warnings []string
	Why      map[string][]query.Verdict
	Trace    query.Trace
}

func (a answer) ids() (ids []string) {
	for _, c := range a.Results.Out {
		ids = append(ids, c.ID)
	}
	return ids
}

// ask runs the keys of a request, whose output is called out.
func ask(q node.Querier, keys string) (a answer, err error) {
	var text []byte
	request := must(query.ParseRequest([]byte(`{"timeout_ms": 10000, ` + keys + `}`)))
	err = q.Query(context.Background(), request, func(r *query.Result) error {
		text = r.AppendJSON(nil)
		return nil
	})
	if err != nil {
		return a, err
	}
	return a, json.Unmarshal(text, &a)
}

func dagOf(nodes string) string { return `"dag": {"nodes": [` + nodes + `]}` }

func wantError(t testing.TB, err error, code fault.Code, words string) {
	t.Helper()
	if err == nil || fault.From(err).Code != code || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %s with %q", err, code, words)
	}
}
