package faults

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

func TestALogThatCannotGrowShowsUntilItCan(t *testing.T) {
	t.Parallel()
	p := testbin.New(t, map[string]string{"trawl.yaml": "tables: {t: {kind: kv, key: id, fields: {note: string}}}"})
	p.Run("build")
	server := p.Serve()
	says := func(path, words string) bool {
		_, text := server.Get(path)
		return strings.Contains(text, words)
	}
	var before unix.Rlimit
	pid := server.Cmd.Process.Pid
	check(unix.Prlimit(pid, unix.RLIMIT_FSIZE, nil, &before))
	size := must(os.Stat(filepath.Join(p.Dir, "data", "updates.log"))).Size()
	check(unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(size), Max: before.Max}, nil))

	batch := strings.Repeat(`{"id": "a", "note": "`+strings.Repeat("x", 1000)+`"}`+"\n", 300)
	if status, text := server.Post("/v1/tables/t/updates", batch); status != http.StatusInternalServerError {
		t.Fatalf("the update gave %d %s", status, text)
	}
	if !says("/v1/status", `"log_error"`) || !says("/metrics", "trawl_log_failing 1") || !says("/readyz", "true") {
		t.Error("a node that answers queries and no updates must be ready, and say what is wrong")
	}
	check(unix.Prlimit(pid, unix.RLIMIT_FSIZE, &before, nil))
	server.Await(func() bool { return says("/metrics", "trawl_log_failing 0") })
	if status, text := server.Post("/v1/tables/t/updates", batch); status != http.StatusOK {
		t.Errorf("with room again, the update gave %d %s", status, text)
	}
	p.Run("verify")
}

func TestAPartCutShortShowsUntilItIsBuiltAgain(t *testing.T) {
	t.Parallel()
	p := built(t)
	server := p.Serve()
	for _, part := range must(filepath.Glob(filepath.Join(p.Dir, "store", "objects", "*"))) {
		check(os.Truncate(part, 0))
	}
	for _, want := range []struct {
		status  int
		metrics []string
	}{
		{http.StatusServiceUnavailable, []string{"trawl_ready 0", `trawl_table_damaged{table="t"} 1`}},
		{http.StatusOK, []string{"trawl_ready 1", `trawl_table_damaged{table="t"} 0`}},
	} {
		if want.status == http.StatusOK {
			p.Run("build")
		}
		server.Await(func() bool {
			status, _ := server.Get("/readyz")
			return status == want.status
		})
		_, metrics := server.Get("/metrics")
		for _, line := range want.metrics {
			if !strings.Contains(metrics, line) {
				t.Errorf("while /readyz gives %d, the metrics lack %s", want.status, line)
			}
		}
	}
}
