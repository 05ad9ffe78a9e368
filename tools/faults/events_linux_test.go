package faults

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

func TestShortEventsOfManyCountsAreRefusedOrFitInMemory(t *testing.T) {
	t.Parallel()
	table := "{kind: kv, key: k, counts: {" + series(30, "c#: {window: 1#h}", ", ") + "}}"
	p := testbin.New(t, map[string]string{
		"trawl.yaml": "tables: {t: " + table + ", u: " + table + "}\nevents: {e: {time: at, tables: {t: {}, u: {}}}}",
	})
	p.Env = []string{"GOMAXPROCS=2"}
	p.Run("build")
	events := func(n int) string { return series(n, `{"k":#,"at":"2020-01-01T00:00:00.#Z"}`, "\n") }
	for _, path := range []string{"/v1/events/e", "/v1/tables/t/updates"} {
		server := p.Serve()
		confine(server.Process, 2<<30)
		status, body := server.Post(path, events(300_000))
		advice := regexp.MustCompile(`at most (\d+) in a batch`).FindStringSubmatch(body)
		if status != http.StatusRequestEntityTooLarge || advice == nil || !strings.Contains(body, "limits.request_bytes") {
			t.Fatalf("%s: %d %.300s", path, status, body)
		}
		if path == "/v1/events/e" {
			if status, body := server.Post(path, events(must(strconv.Atoi(advice[1])))); status != http.StatusOK {
				t.Errorf("the largest batch: %d %.300s", status, body)
			}
		}
		wantPeakBelow(t, server, 300)
		server.Kill()
	}
}
