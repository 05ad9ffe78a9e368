package promises

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

var record = flag.String("record", "", "write this binary's store and data_dir to testdata/NAME, for a new format version")

var storedSources = map[string]string{
	"trawl.yaml": `parts: 2
tables:
  items:
    kind: kv
    source: items.csv
    key: id
    fields: {title: text, tags: {type: strings, split: "|"}, price: float, live: bool, added: time, edition: int}
    invert: [title, tags, price]
    version: edition
  similar: {kind: kvv, source: similar.csv, key: item, value: other, score: weight}
  graph: {kind: dense, source: vectors.csv, key: id, vector: v, metric: l2, ann: {type: hnsw, m: 4}}
  lists: {kind: dense, source: vectors.csv, key: id, vector: v, metric: l2, ann: ivf}
  shown: {kind: kvv, key: user, value: item, time: at, counts: {n: {window: 30d}}, score: n}
  orders:
    kind: kv
    source: items.csv
    key: id
    fields: {title: {type: text, language: english}, added: time}
    invert: [title]
    partition: {by: added, every: month, hot: 1}
  viewed: {kind: kv, key: item, time: at, counts: {n: {window: 30d}}}
aliases: {sales: orders}
events: {views: {time: at, tables: {shown: {}, viewed: {}}}}
`,
	"items.csv": "id,title,tags,price,live,added,edition\n1,Red mug,gift|new,2.5,true,2011-12-01,1\n" +
		"2,Blue mug,gift,4,false,2011-12-02,1\n3,Red lamp,,9,true,2011-12-03,1\n4,Old mug,gift,1,true,2011-01-01,1\n",
	"similar.csv": "item,other,weight\n1,2,0.5\n1,3,0.1\n2,3,2\n",
	"dags/all.json": `{"outputs": ["mugs", "related", "near", "close", "worn", "sold"], "fields": ["viewed.n", "items.tags", "items.live", "items.added"], "nodes": [
  {"id": "mugs", "op": "search", "table": "items", "text": "mug", "field": "title", "where": "'gift' in items.tags && items.price < 5"},
  {"id": "related", "op": "x2i", "in": "mugs", "table": "similar"},
  {"id": "worn", "op": "list", "table": "shown", "key": "u"},
  {"id": "sold", "op": "search", "table": "sales", "text": "mugs", "field": "title"},
  {"id": "near", "op": "ann", "table": "graph", "vector": [3.1, 7.2], "limit": 3},
  {"id": "close", "op": "ann", "table": "lists", "vector": [3.1, 7.2], "limit": 3}]}`,
}

// storedPoints is enough for each part to use its vector index.
const storedPoints = 2200

func update(t *testing.T, server *testbin.Server, table, lines string) {
	t.Helper()
	if status, body := server.Post("/v1/tables/"+table+"/updates", lines); status != http.StatusOK {
		t.Fatal(body)
	}
}

func storedAnswer(t *testing.T, server *testbin.Server) string {
	t.Helper()
	_, body := server.Post("/v1/query", `{"dag": "all", "timeout_ms": 10000, "now": "2011-12-10T00:00:00Z"}`)
	results, _, _ := strings.Cut(body, `,"release"`)
	// Logarithms may differ between processors in their last digits.
	return regexp.MustCompile(`(\.\d{6})\d+`).ReplaceAllString(results, "$1") + "}\n"
}

// rewriteSealed edits a file of one line and its checksum.
func rewriteSealed(t *testing.T, p *testbin.Project, name, from, to string) {
	line, _, _ := strings.Cut(read(t, p.Dir, name), "\n")
	line = strings.Replace(line, from, to, 1)
	p.Write(name, fmt.Sprintf("%s\n\"%x\"\n", line, sha256.Sum256([]byte(line))))
}

// recordVersion leaves updates in a snapshot, in a checkpoint and in the log alone.
func recordVersion(t *testing.T, to string) {
	p, vectors, moved := testbin.New(t, storedSources), "id,v\n", ""
	for i := range storedPoints {
		vectors += fmt.Sprintf("%d,%d %d\n", i, i%50, i/50)
		moved += fmt.Sprintf(`{"id":%d,"v":[%d,%d]}`+"\n", i, 1+i/50, 1+i%50)
	}
	p.Write("vectors.csv", vectors)
	p.Run("build")
	server := p.Serve()
	update(t, server, "items", `{"id": 4, "_op": "delete", "edition": 5}`)
	update(t, server, "shown", `{"user": "u", "item": 1, "at": "2011-12-01"}`)
	p.Run("snapshot")
	server.Post("/v1/reload", "{}")
	update(t, server, "graph", moved)
	server.Await(func() bool {
		checkpoints, _ := filepath.Glob(filepath.Join(p.Dir, "data", "checkpoints", "graph", "*.json"))
		return len(checkpoints) > 0
	})
	update(t, server, "items", `{"id": 4, "title": "Stale mug", "tags": ["gift"], "price": 1, "edition": 2}`)
	update(t, server, "similar", `{"item": 1, "other": 9, "weight": 7}`)
	update(t, server, "shown", `{"user": "u", "item": 1, "at": "2011-12-02"}`)
	views := strings.Repeat(`{"user": "u", "item": 2, "at": "2011-12-03"}`+"\n", 100) // enough for the log to share them
	if status, body := server.Post("/v1/events/views", views); status != http.StatusOK {
		t.Fatal(body)
	}
	p.Write("answer.json", storedAnswer(t, server))
	server.Stop()
	rewriteSealed(t, p, "data/store.id", p.Dir, "/srv/shop")
	if err := os.CopyFS(to, os.DirFS(p.Dir)); err != nil {
		t.Fatal(err)
	}
}

func TestWhatEachFormatVersionStoredStillOpens(t *testing.T) {
	if *record != "" {
		recordVersion(t, filepath.Join("testdata", *record))
	}
	versions, _ := filepath.Glob(filepath.Join("testdata", "v*"))
	if len(versions) == 0 {
		t.Fatal("testdata holds no stored version")
	}
	for _, version := range versions {
		p := restore(t, version)
		p.Run("verify")
		server := p.Serve()
		if got, want := storedAnswer(t, server), read(t, version, "answer.json"); got != want {
			t.Errorf("%s answers\n%s\nwant\n%s", version, got, want)
		}
		if strings.Contains(server.Log(), "WARN") {
			t.Errorf("%s opens with a warning:\n%s", version, server.Log())
		}
	}
}

func restore(t *testing.T, version string) *testbin.Project {
	p := testbin.New(t, nil)
	if err := os.CopyFS(p.Dir, os.DirFS(version)); err != nil {
		t.Fatal(err)
	}
	return p
}

// Packages index and wal test the same for parts and the log, which are binary.
func TestANewerManifestIsRefusedByName(t *testing.T) {
	const current = "store/releases/0000000002.json"
	p := restore(t, filepath.Join("testdata", "v1"))
	p.Write(current, strings.Replace(read(t, p.Dir, current), `{"format": 1,`, `{"format": 99,`, 1))
	for _, command := range [][]string{{"verify"}, {"query", "--dag", "all"}, {"build"}, {"snapshot"}, {"gc"}} {
		p.Refused(command, "format version 99")
	}
}

func TestANewerCheckpointIsPassedOverByName(t *testing.T) {
	v1 := filepath.Join("testdata", "v1")
	p := restore(t, v1)
	for _, name := range must[[]string](t)(fs.Glob(os.DirFS(p.Dir), "data/checkpoints/graph/*.json")) {
		rewriteSealed(t, p, name, `"format":1`, `"format":99`)
	}
	server := p.Serve()
	if got := storedAnswer(t, server); got != read(t, v1, "answer.json") || !strings.Contains(server.Log(), "format version 99") {
		t.Errorf("it answers\n%s\nand logs\n%s", got, server.Log())
	}
}
