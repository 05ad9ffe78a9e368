package node

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/internal/query"
)

// expectDroppedUntil holds the warning of a request that reads t to the last now that should have one, if not zero.
func (f *fixture) expectDroppedUntil(until time.Time, node string) {
	f.t.Helper()
	nows := map[time.Time]bool{time.Unix(1, 0): false}
	if !until.IsZero() {
		nows = map[time.Time]bool{until.Add(-time.Minute): true, until: true, until.Add(time.Minute): false, {}: false}
	}
	for now, warns := range nows {
		request := &query.Request{DAG: `{"nodes": [` + node + `]}`, Timeout: 10 * time.Second, Now: now}
		var answer struct{ Warnings []string }
		f.check(json.Unmarshal(must(f.AppendAnswer(f.t.Context(), nil, request)), &answer))
		if strings.Contains(fmt.Sprint(answer.Warnings), "table t may have dropped") != warns {
			f.t.Fatalf("at %v the warnings are %q", now, answer.Warnings)
		}
	}
}

func TestANowThatMayMissWhatWasDroppedHasAWarning(t *testing.T) {
	const (
		counts, ttl = "time: at, counts: {n: {window: 1h}}", "fields: {at: time}, ttl: {field: at, after: 1h}"
		get, list   = `{"id": "out", "op": "get", "table": "t", "keys": ["a"]}`, `{"id": "out", "op": "list", "table": "t", "key": "a"}`
	)
	day := func(n int) time.Time { return time.Now().Truncate(24*time.Hour).AddDate(0, 0, n-30) }
	first, second, third, live := day(1), day(9), day(11), time.Now()
	line := func(id string, at time.Time) string {
		return fmt.Sprintf(`{"id": %q, "v": "x", "at": %d}`, id, at.Unix())
	}
	for name, c := range map[string]struct{ settings, node string }{
		"counts":      {"kind: kv, " + counts, get},
		"list counts": {"kind: kvv, value: v, " + counts, list},
		"ttl":         {"kind: kv, " + ttl, `{"id": "out", "op": "items", "ids": ["a"], "where": "exists(t)"}`},
		"list ttl":    {"kind: kvv, value: v, " + ttl, list},
		"by date":     {"kind: kv, partition: {by: at, every: day}, " + ttl, get},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			yaml := "parts: 3\ntables: {t: {source: t.csv, key: id, " + c.settings + "}}"
			csv := fmt.Sprintf("id,v,at\nz,x,%d\n", live.Unix())
			f := newFixture(t, yaml, csv)
			f.expectDroppedUntil(time.Time{}, c.node)

			f.write("t.csv", csv+fmt.Sprintf("a,x,%d\n", first.Unix()))
			f.build(build.Options{})
			f.reload()
			f.expectDroppedUntil(first.Add(time.Hour), c.node)
			f.expectDroppedUntil(time.Time{}, `{"id": "out", "op": "items", "ids": ["a"]}`)

			f.update("t", line("b", second))
			for _, then := range []func(){func() {}, func() { f.delta("t"); f.restart() }, func() { f.fold("t") }, f.restart, f.snapshot, f.reload, f.restart} {
				then()
				f.expectDroppedUntil(second.Add(time.Hour), c.node)
			}

			f.write("trawl.yaml", strings.Replace(yaml, "source: t.csv, ", "", 1))
			f.build(build.Options{})
			f.reload()
			f.update("t", line("c", third), line("z", live))
			f.snapshot()
			f.write("trawl.yaml", strings.NewReplacer("source: t.csv, ", "", "parts: 3", "parts: 2").Replace(yaml))
			f.build(build.Options{})
			f.reload()
			f.expectDroppedUntil(third.Add(time.Hour), c.node)
		})
	}
}

func TestACommandsTablesDropNothingOnceTheyAreLoaded(t *testing.T) {
	t.Parallel()
	ended := time.Now().Add(-expirySlack + 2*time.Second).Truncate(time.Microsecond)
	f := newFixture(t, "tables: {t: {kind: kv, key: id, fields: {at: time}, ttl: {field: at, after: 1h}}}", "")
	f.update("t", fmt.Sprintf(`{"id": "a", "at": %q}`, ended.Add(-time.Hour).Format(time.RFC3339Nano)))
	f.asOneShot(func(command *fixture) {
		view := must(command.Pin())
		defer view.Unpin()
		view.release.tables[0].entry.Built = time.Time{} // as if long ago
		first := view.DroppedUntil(0)
		time.Sleep(time.Until(ended.Add(expirySlack + time.Millisecond)))
		if later := view.DroppedUntil(0); later != first {
			t.Errorf("it was whole after %d, and then after %d", first, later)
		}
	})
}
