package build

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/testutil/testbin"
)

const (
	twoTables = `tables:
  t: {kind: kv, key: id, source: t.csv, fields: {price: float}}
  l: {kind: kvv, key: k, value: v, source: l.csv}
`
	byPrice = `{"nodes": [{"id": "out", "op": "search", "table": "t", "by": "t.price"}]}`
	stump   = "tree\nversion=v4\nnum_class=1\nnum_tree_per_iteration=1\nlabel_index=0\nmax_feature_idx=0\nobjective=regression\nfeature_names=price\n\n" +
		"Tree=0\nnum_leaves=2\nnum_cat=0\nsplit_feature=0\nthreshold=1.5\ndecision_type=2\nleft_child=-1\nright_child=-2\nleaf_value=1 2\nshrinkage=1\n\nend of trees\n"
)

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

type project struct {
	*testbin.Project
	t     *testing.T
	store *store.Store
}

func newProject(t *testing.T) project {
	p := testbin.New(t, map[string]string{
		"trawl.yaml": twoTables, "t.csv": prices(4), "l.csv": "k,v\nu,a\nu,b\nu,c\n", "dags/feed.json": byPrice,
	})
	return project{p, t, must(store.Open(t.Context(), filepath.Join(p.Dir, "store"), ""))}
}

func prices(rows int) string {
	csv := []byte("id,price\n")
	for i := range rows {
		csv = fmt.Appendf(csv, "%d,%d\n", i, i)
	}
	return string(csv)
}

func (p project) config() *config.Config {
	return must(config.Load(filepath.Join(p.Dir, "trawl.yaml")))
}
func (p project) current() *store.Manifest { return must(p.store.Current(p.t.Context())) }

func (p project) edit(old, replacement string) {
	p.Write("trawl.yaml",
		strings.Replace(string(must(os.ReadFile(filepath.Join(p.Dir, "trawl.yaml")))), old, replacement, 1))
}

func (p project) build(o Options) *Report {
	p.t.Helper()
	report, err := Run(p.t.Context(), p.config(), o)
	if err != nil {
		p.t.Fatal(err)
	}
	return report
}

func (p project) refused(o Options, words ...string) {
	p.t.Helper()
	before := p.current().Release
	_, err := Run(p.t.Context(), p.config(), o)
	wantError(p.t, err, words...)
	if p.current().Release != before {
		p.t.Error("a refused build published")
	}
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil || slices.ContainsFunc(words, func(word string) bool {
		return !strings.Contains(err.Error(), word)
	}) {
		t.Errorf("got error %v, want one with %q", err, words)
	}
}

func want(t *testing.T, got any, text string) {
	t.Helper()
	if fmt.Sprint(got) != text {
		t.Errorf("got %v, want %s", got, text)
	}
}

func only(names ...string) Options { return Options{Names: names} }

// rows returns a table's keys and fields, as its parts hold them.
func (p project) rows(name string) (rows []string) {
	ctx, t := p.t.Context(), p.current().Tables[name]
	parts := must(index.Open(ctx, index.OpenOptions{
		Schema: &t.Schema, Parts: len(t.Parts), Files: must(p.store.Fetch(ctx, t.Parts)),
		Dictionary: new(ids.Dictionary),
	}))
	defer parts.Release()
	if err := parts.Each(ctx, func(row *table.Row) error {
		rows = append(rows, fmt.Sprint(row.Key, row.Fields))
		return nil
	}); err != nil {
		p.t.Fatal(err)
	}
	return rows
}

// snapshot publishes a table as a node would after updates that left it with the
// rows of csv.
func (p project) snapshot(name, csv string) {
	p.Write("snapshot.csv", csv)
	base, cfg := p.current(), p.config()
	cfg.Tables[name].Source = []string{"snapshot.csv"}
	must(Run(p.t.Context(), cfg, Options{Names: []string{name}, Force: true}))
	built, t := p.current(), base.Tables[name]
	t.Parts, t.Position.Stamp = built.Tables[name].Parts, time.Now().UnixMicro()
	t.Position.Log = must(wal.Unlocked(cfg.DataDir).Read(name, position.Position{})).Log
	next := built.Clone()
	next.Tables[name] = t
	must(p.store.Publish(p.t.Context(), built, next, nil))
}

func TestReport(t *testing.T) {
	p := newProject(t)
	p.Write("trawl.yaml", `parts: 3
tables:
  t: {kind: kv, key: id, source: [t.csv, "*.csv"], fields: {price: float, at: time}, where: price != 0, max_bad_rows: 1, ttl: {field: at, after: 1h}}
  v: {kind: dense, key: id, vector: v, source: v.jsonl}
`)
	os.Remove(filepath.Join(p.Dir, "l.csv"))
	p.Write("t.csv", "id,price,at\na,1,2999-01-01\na,2,2999-01-01\nfree,0,\nbad,cheap,\nold,3,2001-01-01\n")
	p.Write("v.jsonl", `{"id": "a", "v": [1, 2, 3]}`)
	r := p.build(Options{}).Tables[0]
	want(t, []int64{r.Rows, r.Duplicates, r.LeftOut, r.BadRows, r.Expired}, "[1 1 1 1 1]")
	want(t, r.ReplaysFrom, "the start of the log")
	want(t, []int{p.current().Tables["v"].Schema.Dim, len(p.current().Tables["t"].Parts)}, "[3 3]")
}

func TestPartialBuilds(t *testing.T) {
	p := newProject(t)
	p.Write("m.txt", stump)
	p.edit("tables:", "models: {m: m.txt}\ntables:")
	want(t, p.build(Options{}).Changed, "[l t dags/feed models/m]")

	p.Write("t.csv", prices(5))
	p.Write("m.txt", strings.Replace(stump, "1.5", "2.5", 1))
	p.Write("dags/feed.json", byPrice+"\n")
	p.Write("dags/other.json", must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(byPrice)))
	p.Write("dags/third.json", "\ufeff"+byPrice)
	want(t, p.build(only("dags/other")).Changed, "[dags/other]")
	want(t, p.build(only("t", "models/m")).Changed, "[t models/m]")
	os.Remove(filepath.Join(p.Dir, "dags/other.json"))
	r := p.build(only("dags"))
	want(t, [][]string{r.Changed, r.Removed}, "[[dags/feed dags/third] [dags/other]]")

	p.refused(only("dags/fed"), `did you mean "dags/feed"`)
	p.Write("m.txt", "no model")
	p.refused(only("models"), "model m", "m.txt")
	p.edit("  l:", "  lists:")
	want(t, p.build(only("lists")).Removed, "[]")
	p.edit("models: {m: m.txt}", "")
	want(t, p.build(Options{}).Removed, "[l models/m]")
}

func TestAFailedBuildPublishesNothing(t *testing.T) {
	p := newProject(t)
	p.Write("t.csv", "id,price\na,cheap\n")
	p.refused(Options{Force: true}, "table t", "t.csv", "cheap")
	p.edit("t.csv", "gone.csv")
	p.refused(Options{}, "table t", "gone.csv")
	want(t, must(filepath.Glob(filepath.Join(p.Dir, "store/tmp/*"))),
		fmt.Sprint([]string{filepath.Join(p.Dir, "store/tmp/trawl-note-resume-l.json")}))
}

func TestRowGuard(t *testing.T) {
	p := newProject(t)
	p.build(Options{})
	p.Write("t.csv", prices(2))
	p.build(Options{}) // exactly half
	p.Write("l.csv", "k,v\nu,a\n")
	p.refused(Options{}, "table l", "from 3 rows to 1", "--force")
	want(t, len(p.build(Options{Force: true}).Warnings), "1")

	p.snapshot("t", prices(10))
	p.writeNow("t.csv", prices(2))
	p.refused(Options{AsOf: time.Now()}, "table t", "from 10 rows to 2")
	p.build(Options{}) // the other eight are replayed
}

func TestDAGGuard(t *testing.T) {
	p := newProject(t)
	p.build(Options{})
	p.edit("price: float", "cost: {type: float, column: price}")
	p.refused(only("t"), "feed", "price", "--force")
	_, err := Check(p.config())
	wantError(t, err, "feed.json", "price")

	want(t, len(p.build(Options{Force: true}).Warnings), "1")
	if warnings := p.build(only("l")).Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "still broken") {
		t.Errorf("the warnings are %q", warnings)
	}
	p.Write("dags/feed.json", "{")
	p.refused(only("dags"), "feed", "--force")
}

func TestAGatherThatShardsWouldRefuseIsNotPublished(t *testing.T) {
	p := newProject(t)
	p.Write("dags/feed.json", `{"nodes": [{"id": "all", "op": "search", "table": "t"},
		{"id": "next", "op": "x2i", "in": "all", "table": "l", "where": "t.price > 0"}, {"id": "out", "op": "gather", "in": "next"}]}`)
	p.build(Options{})
	p.edit("tables:", "cluster: {zookeeper: [\"127.0.0.1:1\"], shards: 2}\ntables:")
	_, err := Check(p.config())
	wantError(t, err, "feed.json", "next", "gather")
}

// during runs another publisher in the middle of a build.
func during(o Options, other func()) Options {
	o.Progress = func(string, int64, int64) {
		run := other
		other = func() {}
		run()
	}
	return o
}

func TestABuildThatLosesARace(t *testing.T) {
	p := newProject(t)
	p.build(Options{})
	p.Write("l.csv", "k,v\nx,a\nx,b\n")
	p.Write("t.csv", prices(2))
	want(t, p.build(during(only("t"), func() { p.build(only("l")) })).Release, "3")
	want(t, [][]string{p.rows("t"), p.rows("l")}, "[[0[0] 1[1]] [x[] x[]]]")

	p.Write("t.csv", prices(3))
	_, err := Run(t.Context(), p.config(), during(only("t"), func() { p.build(only("t")) }))
	wantError(t, err, "t changed meanwhile")

	// Each of the two is sound alone.
	p.edit("value: v,", "value: v, fields: {v: string},")
	p.build(only("l"))
	p.edit("fields: {v: string},", "")
	p.Write("dags/new.json", `{"nodes": [{"id": "out", "op": "list", "table": "l", "key": "x", "where": "v != nil"}]}`)
	_, err = Run(t.Context(), p.config(), during(only("l"), func() { p.build(only("dags")) }))
	wantError(t, err, "breaks the stored DAG new")
}

func TestReplayPosition(t *testing.T) {
	p := newProject(t)
	asOf := time.Date(2020, 3, 1, 4, 0, 0, 0, time.UTC)
	p.refused(Options{AsOf: time.Now().Add(time.Hour)}, "future")
	p.build(Options{AsOf: asOf})
	p.push("t", `{"id": "new"}`)
	p.Run("snapshot")
	p.Write("t.csv", prices(5))
	want(t, p.build(only("t")).Tables[0].ReplaysFrom, "2020-03-01T04:00:00Z")
	if got := p.current().Tables["t"].Position; !got.Equal(position.Position{AsOf: asOf}) {
		t.Errorf("a rebuild after a snapshot replays from %+v", got)
	}
	want(t, len(p.build(Options{Names: []string{"t"}, AsOf: asOf.Add(-time.Hour)}).Warnings), "1")
}

func TestATableWithNoSource(t *testing.T) {
	p := newProject(t)
	p.Write("trawl.yaml", twoTables+"  s: {kind: kvv, key: id, value: v}\n")
	outcome := func(o Options) string {
		t.Helper()
		o.Names = []string{"s"}
		return p.build(o).Tables[0].Outcome
	}
	want(t, outcome(Options{}), "created")
	p.edit("kind: kvv, key: id, value: v", "kind: kv, key: id, fields: {n: int, gone: bool, name: string}")
	want(t, outcome(Options{}), "converted")
	p.snapshot("s", "id,n,gone,name\na,1,true,x\nb,,,y\n")
	snapshot := p.current().Tables["s"]
	want(t, outcome(Options{AsOf: time.Now()}), "kept")
	want(t, p.current().Tables["s"].ServesAs(snapshot), "true")

	p.edit("{n: int, gone: bool, name: string}",
		"{name: text, added: int, n: float}, invert: [name, n], version: added")
	p.edit("tables:", "parts: 4\ntables:")
	want(t, outcome(Options{}), "converted")
	want(t, p.rows("s"), `[a["x" null 1] b["y" null null]]`)
	want(t, p.current().Tables["s"].Position.Equal(snapshot.Position), "true")

	p.edit("parts: 4", "parts: 2")
	p.refused(Options{}, "forgets the versions", "--force")
	p.edit("n: float", "n: time")
	p.refused(Options{Force: true}, "field n holds float", "export")
	p.Write("trawl.yaml", twoTables)
	p.build(only("t", "l"))
	p.refused(Options{}, "table s", "no source", "--force")
	p.Write("trawl.yaml", twoTables+"  s: {kind: kv, key: id, source: t.csv}\n")
	p.refused(Options{}, "table s", "--as-of")
	want(t, outcome(Options{AsOf: time.Now()}), "built")
}

func TestRollback(t *testing.T) {
	p := newProject(t)
	rollback := func(to int, force bool, names ...string) (*Report, error) {
		return Rollback(t.Context(), p.config(), names, to, force)
	}
	for _, word := range []string{"no release yet", "is the first"} {
		_, err := rollback(0, false)
		wantError(t, err, word)
		p.build(Options{})
	}
	p.edit("price: float", "cost: {type: float, column: price}")
	p.edit("  l:", "  lists:")
	p.Write("t.csv", prices(20))
	p.Write("dags/feed.json", strings.Replace(byPrice, "price", "cost", 1))
	p.build(Options{})

	for word, names := range map[string][]string{"--force": {"t"}, "has no table lists": {"lists"}, "unknown": {"x"}} {
		_, err := rollback(0, false, names...)
		wantError(t, err, word)
	}
	_, err := rollback(9, false)
	wantError(t, err, "no release 9")
	want(t, must(rollback(0, false, "t", "dags/feed")).Changed, "[t dags/feed]")
	want(t, must(rollback(1, false)).Removed, "[lists]")
	want(t, p.current().Changes(must(p.store.Read(t.Context(), 1))), "[]")
}

func TestAManifestHoldsNoSecret(t *testing.T) {
	p := newProject(t)
	p.edit("tables:",
		"kafka: {brokers: 127.0.0.1:1, sasl: {mechanism: plain, username: u, password: hunter2}}\ntables:")
	p.edit("t.csv", filepath.Join(p.Dir, "t.csv")+", stream: {topic: prices}")
	p.build(Options{})
	manifest := string(must(os.ReadFile(filepath.Join(p.Dir, "store/releases/0000000001.json"))))
	want(t, []bool{strings.Contains(manifest, "prices"), strings.Contains(manifest,
		"hunter2"), strings.Contains(manifest, p.Dir)}, "[true false false]")
}

func TestACancelledBuildStops(t *testing.T) {
	p := newProject(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Run(ctx, p.config(), during(Options{}, cancel))
	wantError(t, err, "canceled")
	want(t, p.current().Release, "0")
}

func TestGCTrimsOnlyWhatNoKeptReleaseReplays(t *testing.T) {
	p := newProject(t)
	p.Write("trawl.yaml", twoTables+"  s: {kind: kv, key: id}\n")
	p.build(Options{})
	for _, name := range []string{"t", "s"} {
		must(wal.Unlocked(p.config().DataDir).Append(wal.Batch{Table: name, Data: []byte(`{"id": "new"}`)}))
	}
	trimmedAfter := func(releases int) int {
		for range releases {
			p.build(only("dags"))
		}
		return must(GC(t.Context(), p.config(), time.Now().Add(2*store.KeepFor))).LogRecords
	}
	p.snapshot("t", prices(5))
	p.snapshot("s", "id\nnew\n")
	want(t, trimmedAfter(store.KeepReleases-2), "0")
	want(t, trimmedAfter(1), "1") // of s alone: a rebuild of t would replay from the start
	p.writeNow("t.csv", prices(5))
	p.build(Options{AsOf: time.Now()})
	want(t, trimmedAfter(store.KeepReleases-2), "0")
	want(t, trimmedAfter(1), "1")
}
