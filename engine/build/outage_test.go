package build

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestABuildThatDropsWhatCallersUseIsRefused(t *testing.T) {
	p := newProject(t)
	p.build(Options{})
	if err := os.RemoveAll(filepath.Join(p.Dir, "dags")); err != nil {
		t.Fatal(err)
	}
	p.refused(Options{}, "every stored DAG (feed)", "--force")
	p.refused(only("dags"), "every stored DAG")
	p.build(only("t"))
	want(t, p.build(Options{Force: true}).Removed, "[dags/feed]")

	p.Write("trawl.yaml", "tables: {other: {kind: kv, key: id, source: t.csv}}")
	p.refused(Options{}, "drops 2 of the store's 2 tables (l, t)", "--force")
	p.build(only("other"))
}

func TestVectorsThatADAGUsesTogetherKeepOneDim(t *testing.T) {
	p := newProject(t)
	config := twoTables
	for _, name := range []string{"users", "items", "apart"} {
		config += strings.ReplaceAll("  NAME: {kind: dense, key: id, vector: v, metric: dot, source: NAME.csv}\n", "NAME", name)
		p.Write(name+".csv", "id,v\na,1 2\n")
	}
	p.Write("trawl.yaml", config)
	p.Write("dags/near.json", `{"nodes": [{"id": "u", "op": "get", "table": "users", "keys": "a"},
		{"id": "out", "op": "ann", "table": "items", "vector": "$u.vector"}]}`)
	p.build(Options{})

	p.Write("apart.csv", "id,v\na,1 2 3 4\n")
	p.build(Options{})
	p.Write("items.csv", "id,v\na,1 2 3\n")
	p.refused(Options{}, "items go from dim 2 to 3", "users", "near", "--force")
	p.Write("users.csv", "id,v\na,1 2 3\n")
	p.refused(only("users"), "users go from dim 2 to 3")
	p.build(Options{})
	_, err := Rollback(t.Context(), p.config(), []string{"items"}, 0, false)
	wantError(t, err, "items go from dim 3 to 2")

	for _, name := range []string{"users", "items", "apart"} {
		p.Write(name+".csv", "id,v\na,4 5 6\n")
	}
	p.build(Options{})
	trained := p.current().Release
	_, err = Rollback(t.Context(), p.config(), []string{"items"}, 0, false)
	wantError(t, err, "those of users do not")
	must(Rollback(t.Context(), p.config(), []string{"items", "users"}, 0, false))
	p.Write("items.csv", "id,v\na,7 8 9\n")
	must(Rollback(t.Context(), p.config(), nil, trained, false))
	p.Write("users.csv", "v,id\n4 5 6,a\n")
	p.build(Options{})
	must(Rollback(t.Context(), p.config(), []string{"items"}, 0, false)) // users has not changed
}

func TestRollbackKeepsTheSnapshotsOfOtherTables(t *testing.T) {
	p := newProject(t)
	p.build(Options{})
	p.Write("t.csv", prices(6))
	p.build(only("t"))
	base := p.current()
	next, l := base.Clone(), base.Tables["l"]
	l.Position.Stamp = 1
	next.Cause, next.Tables["l"] = "snapshot", l
	must(p.store.Publish(t.Context(), base, next, nil))
	report := must(Rollback(t.Context(), p.config(), nil, 0, false))
	want(t, []any{int(report.Restores), report.Changed}, "[1 [t]]")
}
