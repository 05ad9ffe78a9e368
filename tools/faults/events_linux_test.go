package faults

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

func TestShortEventsOfManyCountsAndTablesAreRefusedOrFitInMemory(t *testing.T) {
	t.Parallel()
	table := "{kind: kv, key: k, time: at, counts: {" + series(30, "c#: {window: 1#h}", ", ") + "}}"
	p := testbin.New(t, map[string]string{
		"trawl.yaml": "tables: {" + series(4, "t#: "+table, ", ") + "}\n" +
			"events: {e: {time: at, tables: {" + series(4, "t#: {}", ", ") + "}}}",
	})
	p.Env = []string{"GOMAXPROCS=2"}
	p.Run("build")
	events := func(n int) string { return series(n, `{"k":#,"at":"2020-01-01T00:00:00.#Z"}`, "\n") }
	server := p.Serve()
	confine(server.Process, 2<<30)
	status, body := server.Post("/v1/events/e", events(300_000))
	advice := regexp.MustCompile(`at most (\d+) in a batch`).FindStringSubmatch(body)
	if status != http.StatusRequestEntityTooLarge || advice == nil || !strings.Contains(body, "limits.request_bytes") {
		t.Fatalf("%d %.300s", status, body)
	}
	if status, body := server.Post("/v1/events/e", events(must(strconv.Atoi(advice[1])))); status != http.StatusOK {
		t.Errorf("the largest batch: %d %.300s", status, body)
	}
	if status, body := server.Post("/v1/tables/t0/updates", events(300_000)); status != http.StatusOK {
		t.Errorf("a batch for one table: %d %.300s", status, body)
	}
	wantPeakBelow(t, server, 300)
}
