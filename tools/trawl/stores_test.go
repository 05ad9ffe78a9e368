package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

const ownConfig = "tables: {t: {kind: kv, key: id, source: t.csv, fields: {price: int}}}\n"

// ownProject is built once, and has a second config that shares its data_dir by mistake.
type ownProject struct {
	*testbin.Project
	t *testing.T
}

func newOwnProject(t *testing.T) ownProject {
	t.Parallel()
	p := testbin.New(t, map[string]string{
		"trawl.yaml": ownConfig, "trial.yaml": ownConfig + "store: trial", "t.csv": "id,price\na,1\n", "b.csv": "id,price\nb,2\n",
	})
	p.Run("build")
	return ownProject{p, t}
}

func (p ownProject) path(name string) string { return filepath.Join(p.Dir, name) }

func (p ownProject) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p ownProject) refused(command string, words ...string) {
	p.t.Helper()
	p.Refused(strings.Fields(command), words...)
}

func (p ownProject) expectExport(want string, flags ...string) {
	p.t.Helper()
	got := p.Run(append([]string{"export", "t"}, flags...)...).Stdout
	if got = strings.NewReplacer(`{"id":"`, "", `","price":`, "", "}\n", "").Replace(got); got != want {
		p.t.Errorf("the table holds %q, want %q", got, want)
	}
}

// age makes everything in a folder three days old.
func (p ownProject) age(dir string) {
	p.check(filepath.WalkDir(p.path(dir), func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chtimes(path, time.Time{}, time.Now().Add(-72*time.Hour)))
	}))
}

func TestOnlyTrawlsOwnFilesAreRemoved(t *testing.T) {
	p := newOwnProject(t)
	digest := strings.Repeat("0f", 16)
	theirs := []string{
		"data/checkpoints/epoch-1.pt", "data/checkpoints/run/config.json", "data/checkpoints/run/" + digest + ".json",
		"data/checkpoints/t/notes.txt", "data/checkpoints/.scratch/draft", "store/tmp/notes.txt", "store/tmp/20240101/export.csv",
		"store/tmp/0b9a1c52-7d1e-4c0a-9f57-3d2f8f1e6a11",
	}
	ours := []string{"data/checkpoints/gone/" + digest + digest + ".trawl", "store/tmp/trawl-0b9a1c52-7d1e-4c0a-9f57-3d2f8f1e6a11/part"}
	for _, name := range append(ours, theirs...) {
		p.Write(name, "{}")
	}
	p.age("store")
	server := p.Serve()
	p.Run("build")
	server.Post("/v1/reload", "")
	p.Run("gc")
	for _, name := range theirs {
		if _, err := os.Stat(p.path(name)); err != nil {
			t.Error(err)
		}
	}
	for _, name := range ours {
		if _, err := os.Stat(filepath.Dir(p.path(name))); err == nil {
			t.Errorf("%s is still there", name)
		}
	}
	p.Run("verify")
}

func TestADataDirBelongsToOneStore(t *testing.T) {
	p := newOwnProject(t)
	p.Run("push", "t", "b.csv")
	p.Run("build", "-c", "trial.yaml", "--as-of", "now")
	for _, command := range []string{"gc", "push t b.csv", "snapshot", "export t", "verify", "status"} {
		p.refused(command+" -c trial.yaml", "belongs to another store")
	}
	p.expectExport("a1b2")
	if t.Failed() {
		return // or the node below would run for ever
	}
	p.refused("serve -c trial.yaml --http 127.0.0.1:0 --rpc 127.0.0.1:0", "belongs to another store")

	p.Serve()
	p.check(os.CopyFS(p.path("copy"), os.DirFS(p.path("store"))))
	p.Write("copy.yaml", ownConfig+"store: copy")
	p.refused("gc -c copy.yaml", "is a copy")
}

func TestANodeRefusesAnotherStoreOfTheSameRelease(t *testing.T) {
	p := newOwnProject(t)
	server := p.Serve()
	p.Write("t.csv", "id,price\nother,9\n")
	p.Run("build", "-c", "trial.yaml")
	p.check(os.CopyFS(p.path("backup"), os.DirFS(p.path("store"))))
	objects, err := os.ReadDir(p.path("trial/objects"))
	for _, object := range objects { // the stores have some in common
		err = errors.Join(err, os.Rename(p.path("trial/objects/"+object.Name()), p.path("store/objects/"+object.Name())))
	}
	p.check(err)
	const first = "/releases/0000000001.json"
	says := func(words string) bool {
		_, status := server.Get("/v1/status")
		return strings.Contains(status, words)
	}
	p.check(os.Rename(p.path("trial"+first), p.path("store"+first)))
	server.Await(func() bool { return says("another store") })
	if _, rows := server.Get("/v1/tables/t/rows"); !strings.Contains(rows, `"a"`) {
		t.Errorf("the node serves %s", rows)
	}
	p.check(os.Rename(p.path("backup"+first), p.path("store"+first)))
	server.Await(func() bool { return !says("failure") })
}

func TestAStoreOfFormat1GainsAnIdentity(t *testing.T) {
	t.Parallel()
	p := ownProject{testbin.New(t, map[string]string{"trial.yaml": ownConfig + "store: trial\ndags: none", "t.csv": "id,price\na,1\n"}), t}
	p.check(os.CopyFS(p.Dir, os.DirFS(filepath.Join(testenv.Root(), "internal", "promises", "testdata", "v1"))))
	p.Run("build", "-c", "trial.yaml", "--as-of", "now")
	p.refused("push t t.csv -c trial.yaml", "may be another store's")
	if said := p.Run("gc", "-c", "trial.yaml").Stderr; !strings.Contains(said, "not trimmed") {
		t.Errorf("gc said %q", said)
	}
	want := p.Run("export", "items").Stdout

	// The node starts on release 1. The earlier version then publishes release 2, and this one release 3.
	second := "store/releases/0000000002.json"
	p.check(os.Rename(p.path(second), p.path("later")))
	server := p.Serve()
	p.check(os.Rename(p.path("later"), p.path(second)))
	p.Run("build", "dags")
	if _, answer := server.Post("/v1/reload", ""); !strings.Contains(answer, "000003") {
		t.Errorf("the reload gave %s", answer)
	}
	p.refused("gc -c trial.yaml", "belongs to another store")
	if got := p.Run("export", "items").Stdout; got != want {
		t.Errorf("the table holds %s, want %s", got, want)
	}
}

func TestCommandsRefuseADataDirThatNoNodeUses(t *testing.T) {
	p := newOwnProject(t)
	p.expectExport("a1")
	p.refused("export t --data-dir mistyped", "no node has used")
	p.Serve("--data-dir", "node").Post("/v1/tables/t/updates", `{"id": "b", "price": 2}`)
	for _, command := range []string{"snapshot", "export t", "verify", "push t b.csv"} {
		p.refused(command, "no node has used", "--data-dir")
	}
	p.Run("verify", "--store-only")
	p.expectExport("a1b2", "--data-dir", "node")
}

func TestARestoreSurvivesGC(t *testing.T) {
	live := newOwnProject(t)
	live.Run("push", "t", "b.csv")
	live.Run("snapshot")
	live.Write("b.csv", "id,price\nc,3\n")
	live.Run("push", "t", "b.csv")

	p := ownProject{testbin.New(t, map[string]string{"trawl.yaml": ownConfig}), t}
	restore := func(name string) {
		content, err := os.ReadFile(live.path(name))
		p.check(err)
		p.Write(name, string(content))
	}
	p.check(os.CopyFS(p.path("store/objects"), os.DirFS(live.path("store/objects"))))
	p.age("store")
	p.refused("gc", "no release")
	restore("store/releases/0000000001.json")
	restore("store/releases/0000000002.json")
	p.refused("export t", "no node has used")
	restore("data/updates.log")
	p.Run("verify", "--all")
	p.Serve()
	p.expectExport("a1b2c3")
}

func TestRollbackUndoesTheLastBuildAfterSnapshots(t *testing.T) {
	p := newOwnProject(t)
	p.Write("t.csv", "id,price\na,666\n")
	p.Run("build")
	for range 2 {
		p.Run("push", "t", "b.csv")
		p.Run("snapshot")
	}
	p.Run("rollback")
	p.expectExport("a1b2")
	p.Run("rollback")
	p.expectExport("a666b2")
}
