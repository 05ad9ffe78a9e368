package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

func TestAStoreWithoutItsLogIsRefusedUntilTheLossIsAccepted(t *testing.T) {
	t.Parallel()
	p := testbin.New(t, map[string]string{"trawl.yaml": "tables: {t: {kind: kv, key: id}}", "new.csv": "id\nkept\n"})
	p.Run("build")
	p.Run("push", "t", "new.csv")
	p.Run("snapshot")
	if err := os.RemoveAll(filepath.Join(p.Dir, "data")); err != nil {
		t.Fatal(err)
	}
	server := p.Launch()
	server.Await(func() bool {
		_, status := server.Get("/v1/status")
		return strings.Contains(status, "trawl accept-loss t")
	})
	p.Refused([]string{"snapshot"}, "not in this data_dir", "trawl accept-loss t")
	p.Refused([]string{"accept-loss", "other"}, "other")
	for _, want := range []string{"not in this data_dir", `"gaps": {}`} {
		if got := p.Try("accept-loss"); got.Status != 0 || !strings.Contains(got.Stdout, want) {
			t.Fatalf("got %+v, want %q", got, want)
		}
	}
	server.AwaitReady()
	if got := p.Try("export", "t"); !strings.Contains(got.Stdout, "kept") {
		t.Errorf("the export is %+v", got)
	}
}
