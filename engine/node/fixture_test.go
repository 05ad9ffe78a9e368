package node

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/query"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// fixture is a deployment in a temporary folder, and its serving node.
type fixture struct {
	*Node
	t   testing.TB
	dir string
}

const pricesConfig = `
tables:
  t: {kind: kv, source: t.csv, key: id, fields: {price: int}}
`

// newFixture writes trawl.yaml and t.csv, builds, and serves.
func newFixture(t testing.TB, yaml, csv string) *fixture {
	f := &fixture{t: t, dir: t.TempDir()}
	t.Cleanup(f.shut)
	f.write("trawl.yaml", yaml)
	f.write("t.csv", csv)
	f.build(build.Options{})
	f.restart()
	return f
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) path(name string) string { return filepath.Join(f.dir, name) }

func (f *fixture) write(name, content string) {
	f.t.Helper()
	f.check(os.MkdirAll(filepath.Dir(f.path(name)), 0o777))
	f.check(os.WriteFile(f.path(name), []byte(content), 0o666))
}

func (f *fixture) config() *config.Config { return must(config.Load(f.path("trawl.yaml"))) }

func (f *fixture) build(o build.Options) *build.Report {
	f.t.Helper()
	o.Force = true
	report, err := build.Run(f.t.Context(), f.config(), o)
	f.check(err)
	return report
}

func (f *fixture) reload() {
	f.t.Helper()
	f.check(f.Reload(f.t.Context()))
}

func (f *fixture) shut() {
	if f.Node != nil {
		f.check(f.Close())
		f.eventually("every view and state released", func() bool { return f.views.refs.Load() == 0 })
	}
}

func (f *fixture) restart() {
	f.t.Helper()
	f.shut()
	f.Node = must(Open(f.t.Context(), Options{Config: f.config()}))
	f.reload()
}

// asOneShot uses a node of its own beside the serving one, as a command does.
func (f *fixture) asOneShot(use func(oneShot *fixture)) {
	f.t.Helper()
	n, err := Open(f.t.Context(), Options{Config: f.config(), Role: OneShot})
	f.check(err)
	oneShot := &fixture{Node: n, t: f.t, dir: f.dir}
	defer oneShot.shut()
	use(oneShot)
}

func (f *fixture) snapshot() {
	f.t.Helper()
	f.asOneShot(func(oneShot *fixture) {
		_, err := oneShot.Snapshot(f.t.Context())
		f.check(err)
	})
}

func (f *fixture) update(name string, rows ...string) {
	f.t.Helper()
	applied, err := f.Update(f.t.Context(), name, []byte(strings.Join(rows, "\n")))
	if err != nil || applied != len(rows) {
		f.t.Fatalf("applied %d of %q: %v", applied, rows, err)
	}
}

func (f *fixture) table(name string) *liveTable { return f.views.currentRelease().table(name) }

func (f *fixture) fold(name string) {
	f.t.Helper()
	f.check(f.compactor.fold(f.t.Context(), f.table(name)))
}

func (f *fixture) status(name string) TableStatus {
	tables := f.Status().Tables
	return tables[slices.IndexFunc(tables, func(s TableStatus) bool { return s.Name == name })]
}

func (f *fixture) expectWarning(name, words string) {
	f.t.Helper()
	if got := strings.Join(f.status(name).Warnings, "\n"); !strings.Contains(got, words) || (words == "" && got != "") {
		f.t.Fatalf("the warnings are %q, want %q", got, words)
	}
}

// rows gives a table's export on one line, with no punctuation but a comma between rows.
func (f *fixture) rows(name string) string {
	f.t.Helper()
	var out strings.Builder
	f.check(f.Export(f.t.Context(), name, &out))
	return strings.NewReplacer(`"id":`, "", `"`, "", "{", "", "}", "", ",", " ", "\n", ", ").Replace(strings.TrimSpace(out.String()))
}

func (f *fixture) expectRows(name, want string) {
	f.t.Helper()
	if got := f.rows(name); got != want {
		f.t.Fatalf("table %s holds %q, want %q", name, got, want)
	}
}

func (f *fixture) eventually(what string, holds func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("never saw %s; the status is %s", what, must(json.Marshal(f.Status())))
		}
	}
}

type candidate struct {
	ID     string
	Score  float64
	Fields map[string]any
}

// ask runs a DAG whose output is called out.
func (f *fixture) ask(dag string) ([]candidate, error) {
	text, err := f.AppendAnswer(f.t.Context(), nil, &query.Request{DAG: dag, Timeout: 10 * time.Second})
	if err != nil {
		return nil, err
	}
	var answer struct{ Results struct{ Out []candidate } }
	err = json.Unmarshal(text, &answer)
	return answer.Results.Out, err
}
