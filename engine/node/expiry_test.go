package node

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/internal/query"
)

func TestAnExpiredRowIsNotServed(t *testing.T) {
	t.Parallel()
	const ttl = "fields: {at: time}, ttl: {field: at, after: 24h}"
	f := newFixture(t, fmt.Sprintf(`
parts: 1
tables:
  t: {kind: kv, key: id, %s}
  l: {kind: kvv, key: k, value: id, %[1]s}
  v: {kind: dense, key: id, vector: v, %[1]s}
  all: {kind: dense, key: id, vector: v}`, ttl), "")
	for _, name := range []string{"t", "l", "v", "all"} {
		for id, day := range map[string]string{"a": "01", "b": "01", "c": "01", "d": "10"} {
			f.update(name, fmt.Sprintf(`{"k": "u", "id": %q, "v": [1], "at": "2200-01-%s"}`, id, day))
		}
	}
	const ids = `{"id": "ids", "op": "ann", "table": "all", "vector": [1]}, `
	for _, then := range []func(){func() {}, func() { f.fold("t"); f.fold("l"); f.fold("v") }} {
		then()
		for _, nodes := range []string{
			`{"id": "out", "op": "search", "table": "t", "limit": 1}`,
			`{"id": "out", "op": "list", "table": "l", "key": "u", "limit": 1}`,
			`{"id": "out", "op": "ann", "table": "v", "vector": [1], "limit": 1}`,
			`{"id": "out", "op": "ann", "table": "all", "vector": [1], "where": "t.at != nil", "limit": 1}`,
			ids + `{"id": "out", "op": "filter", "in": "ids", "where": "t.at != nil", "limit": 1}`,
			`{"id": "out", "op": "get", "table": "t", "keys": ["a", "d"], "limit": 1}`,
			`{"id": "out", "op": "get", "table": "v", "keys": ["a", "d"], "limit": 1}`,
		} {
			for day, want := range map[int]string{1: "a", 10: "d"} {
				now := time.Date(2200, 1, day, 12, 0, 0, 0, time.UTC)
				text, err := f.AppendAnswer(t.Context(), nil,
					&query.Request{DAG: `{"nodes": [` + nodes + `]}`, Timeout: 10 * time.Second, Now: now})
				f.check(err)
				var answer struct{ Results struct{ Out []candidate } }
				f.check(json.Unmarshal(text, &answer))
				if out := answer.Results.Out; len(out) != 1 || out[0].ID != want {
					t.Errorf("on day %d, %s gives %v, want %s", day, nodes, out, want)
				}
			}
		}
	}
	f.update("t", `{"id": "old", "at": "2001-01-01"}`)
	if strings.Contains(f.rows("t"), "old") {
		t.Fatal("an export has an expired row")
	}
}

// The messages' timestamps put the updates in the past, with no wait.
func TestReplayJudgesTheTTLAsOfEachUpdate(t *testing.T) {
	t.Parallel()
	f := newStreamFixture(t, 1)
	ago := func(minutes time.Duration) time.Time { return time.Now().Add(-minutes * time.Minute) }
	for id, minutes := range map[string]time.Duration{"a": 31, "b": 29} {
		patch := fmt.Appendf(nil, `{"id": %q, "at": %d, "_op": "patch"}`, id, ago(minutes).Unix())
		f.check(f.producer.ProduceSync(t.Context(), &kgo.Record{Value: patch, Timestamp: ago(minutes)}).FirstErr())
	}
	f.write("t.csv", fmt.Sprintf("id,at\na,%d\nb,%[1]d\nc,%[1]d", ago(90).Unix()))
	f.write("trawl.yaml", strings.Replace(fmt.Sprintf(streamConfig, f.broker.ListenAddrs()[0]),
		"fields: {price: int}", "fields: {at: time}, ttl: {field: at, after: 1h}", 1))
	f.build(build.Options{})
	for _, then := range []func(){f.reload, func() { f.fold("t") }, f.restart} {
		then()
		if got := f.rows("t"); !strings.HasPrefix(got, "a ") || strings.Contains(got, ",") {
			t.Fatalf("the rows are %q, and only a was renewed in time", got)
		}
	}
}

func TestAFoldBehindItsTopicKeepsARowThatWasRenewed(t *testing.T) {
	t.Parallel()
	f := newStreamFixture(t, 1)
	f.check(f.change("kind: kv, source: t.csv, key: id, fields: {at: time}, ttl: {field: at, after: 1h}, stream: {topic: t}", "id,at\nb,2200-01-01"))
	f.reload()
	send := func(operation string, ago time.Duration) {
		at := time.Now().Add(-ago)
		update := fmt.Appendf(nil, `{"id": "a", "at": %d, "_op": %q}`, at.Unix(), operation)
		f.check(f.producer.ProduceSync(t.Context(), &kgo.Record{Value: update, Timestamp: at}).FirstErr())
	}
	send("upsert", 90*time.Minute)
	f.eventually("the upsert", func() bool { return f.status("t").Unfolded == 1 })

	var down atomic.Bool
	f.broker.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		f.broker.KeepControl()
		return nil, io.EOF, down.Load()
	})
	down.Store(true)
	f.fold("t")
	down.Store(false)
	send("patch", 31*time.Minute)
	f.eventually("the patch", func() bool { return f.status("t").Unfolded == 1 })
	if got := f.rows("t"); !strings.HasPrefix(got, "a ") {
		t.Fatalf("the rows are %q, though a was renewed at 59 minutes", got)
	}
}

func TestAFoldKeepsWhatAnUpdateYetToBeAppliedCouldFind(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "parts: 1\ntables: {t: {kind: kv, key: id, fields: {at: time}, ttl: {field: at, after: 1h}}}", "")
	f.update("t", `{"id": "a"}`)
	first := must(f.log.Read("t", f.table("t").entry.Position)).Records[0]
	behind := newLiveTable(f.table("t").tableDeps, "t", f.table("t").entry, f.Config.Limits)
	if got := behind.expiryTime(t.Context()); !got.Equal(time.UnixMicro(first.Time).Add(-expirySlack)) {
		t.Fatalf("a table that has yet to apply a record of %v expires rows as of %v", time.UnixMicro(first.Time), got)
	}
	padded := `{"id": "a", "note": "` + strings.Repeat("x", 1<<19) + `"}`
	f.update("t", slices.Repeat([]string{padded}, 2)...)
	f.update("t", `{"id": "a"}`)
	if got := behind.expiryTime(t.Context()); !got.IsZero() {
		t.Fatalf("a table that is far behind expires rows as of %v", got)
	}
}
