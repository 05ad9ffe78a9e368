package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/testutil/testbin"
)

const (
	pricesConfig = "tables:\n  t: {kind: kv, key: id, source: '${SOURCE}', fields: {price: float}, max_bad_rows: 1}\n"
	dearestDAG   = `{"nodes": [{"id": "out", "op": "search", "table": "t", "by": "t.price", "limit": 1}]}`
)

func pricesProject(t *testing.T) *testbin.Project {
	p := testbin.New(t, map[string]string{
		"trawl.yaml": pricesConfig, "t.csv": "id,price\na,1\nb,2\nc,3\n", "dags/feed.json": dearestDAG,
	})
	p.Env = []string{"SOURCE=t.csv"}
	return p
}

func wantDearest(t *testing.T, p *testbin.Project, id string) {
	t.Helper()
	var answer struct {
		Results map[string][]struct{ ID string }
	}
	p.JSON(&answer, "query", "--dag", "feed")
	if answer.Results["out"][0].ID != id {
		t.Errorf("the feed is %v, want %s", answer.Results, id)
	}
}

func walkLifeCycle(t *testing.T, p *testbin.Project) {
	p.Refused([]string{"verify"}, "no release yet")
	p.Run("check")
	if first := p.Run("build"); first.Stderr != "" {
		t.Errorf("with no terminal, a build logs %q", first.Stderr)
	}
	wantDearest(t, p, "c")

	p.Write("t.csv", "id,price\na,9\nb,cheap\n")
	p.Refused([]string{"build"}, "from 3 rows to 1", "--force")
	if forced := p.Run("build", "t", "--force"); !strings.Contains(forced.Stderr, "cheap") ||
		!strings.Contains(forced.Stderr, "more than half") {
		t.Errorf("a forced build with a bad row logs %q", forced.Stderr)
	}
	wantDearest(t, p, "a")
	p.Run("rollback")
	wantDearest(t, p, "c")

	var collected build.Collected
	p.JSON(&collected, "gc")
	if collected != (build.Collected{Kept: 3}) {
		t.Errorf("gc did %+v", collected)
	}
	var list struct{ Releases []store.Summary }
	p.JSON(&list, "releases")
	var causes []string
	for _, r := range list.Releases {
		causes = append(causes, r.Cause)
	}
	if !slices.Equal(causes, []string{"rollback --to 1", "build t", "build"}) || !list.Releases[0].Current {
		t.Errorf("the releases are %+v", list)
	}
	var verified build.Verified
	p.JSON(&verified, "verify")
	if verified.Release != 3 || verified.Files != 4 { // the manifest, the part, and its ids and numbers
		t.Errorf("verify found %+v", verified)
	}
}

func TestLifeCycleInAFolder(t *testing.T) { walkLifeCycle(t, pricesProject(t)) }

func TestLifeCycleInS3(t *testing.T) {
	address, p := testbin.S3(t), pricesProject(t)
	p.Write("trawl.yaml", pricesConfig+"store: "+address("prod")+"\n")
	walkLifeCycle(t, p)
	if cached, _ := filepath.Glob(filepath.Join(p.Dir, "data/cache/objects/*")); len(cached) == 0 {
		t.Error("no part is cached")
	}

	s, err := store.Open(t.Context(), address("exports"), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if _, err := s.PutBytes(t.Context(), []byte("id,price\nx,1\ny,2\n")); err != nil {
		t.Fatal(err)
	}
	p.Env = []string{"SOURCE=" + address("exports/objects/")}
	p.Write("trawl.yaml", strings.Replace(pricesConfig, "kind:", "format: csv, kind:", 1))
	p.Run("build")
	wantDearest(t, p, "y")
}

func flipAByte(t *testing.T, pattern string) {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	data, err := os.ReadFile(paths[len(paths)-1])
	if err == nil {
		data[len(data)/2] ^= 1
		err = os.WriteFile(paths[len(paths)-1], data, 0o666)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestDamageIsNamedAndRepaired(t *testing.T) {
	p := pricesProject(t)
	p.Run("build")
	objects, _ := filepath.Glob(filepath.Join(p.Dir, "store/objects/*"))
	for _, path := range objects {
		flipAByte(t, path)
	}
	p.Refused([]string{"verify"}, "table t, part 0", "the numbering of table t", "damaged")
	p.Run("build")
	p.Run("verify")

	flipAByte(t, filepath.Join(p.Dir, "store/releases/*"))
	p.Refused([]string{"verify"}, "0000000002.json", "damaged")
	p.Refused([]string{"build"}, "trawl rollback")
	if out := p.Run("releases").Stdout; !strings.Contains(out, "damaged") {
		t.Errorf("releases hides the damage:\n%s", out)
	}
	p.Run("rollback")
	p.Run("verify")
	wantDearest(t, p, "c")
}

func TestAnInterruptedBuildPublishesNothing(t *testing.T) {
	p := pricesProject(t)
	p.Write("t.csv", "id,price\n"+strings.Repeat("a,1\n", 4_000_000))
	building := testbin.Start(t, p.Command("build"))
	building.Await(func() bool {
		scratch, _ := filepath.Glob(filepath.Join(p.Dir, "store/tmp/*"))
		return len(scratch) > 0
	})
	if status := building.Stop(); status != 1 || !strings.Contains(building.Log(), "interrupted") {
		t.Errorf("on %v the build exits with %d:\n%s", syscall.SIGTERM, status, building.Log())
	}
	if left, _ := filepath.Glob(filepath.Join(p.Dir, "store/*/*")); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestAReleaseIsNamedAsResponsesWriteIt(t *testing.T) {
	p := pricesProject(t)
	for range 10 {
		p.Run("build")
	}
	var verified build.Verified
	p.JSON(&verified, "verify", "--release", "000009")
	if verified.Release != 9 {
		t.Errorf("verify checked release %d", verified.Release)
	}
	p.Run("build")
	var report build.Report
	p.JSON(&report, "rollback", "--to", "000010")
	if report.Restores != 10 {
		t.Errorf("rollback restored release %d", report.Restores)
	}
}
