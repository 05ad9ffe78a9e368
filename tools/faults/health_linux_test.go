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
