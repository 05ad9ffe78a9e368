package node

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/trawl/trawl/engine/build"
)

func TestATableByDateOutlastsFoldsRestartsAndRebuilds(t *testing.T) {
	t.Parallel()
	const source = "id,at\na,2024-01-10\nb,2024-02-10\nc,2024-03-10\nd,2024-04-10\ne,2024-03-11\n"
	f := newFixture(t, `
parts: 1
tables:
  t: {kind: kv, source: t.csv, key: id, fields: {at: time}, partition: {by: at, every: month, keep: 3, hot: 1}}`, source)
	expect := func(want string) {
		t.Helper()
		var got string
		for row := range strings.SplitSeq(f.rows("t"), ",") {
			got += strings.Fields(row)[0]
		}
		if got != want {
			t.Fatalf("the rows are %q, want %s", f.rows("t"), want)
		}
	}
	expect("bcde")

	f.write("t.csv", source+"f,2024-04-11\n")
	report := must(build.Run(t.Context(), f.Config, build.Options{})).Tables[0]
	if report.ReusedPartitions != 2 || report.Expired != 1 {
		t.Fatalf("February and March are unchanged, and January is past keep, but the report is %+v", report)
	}
	f.reload()
	f.update("t", `{"id": "b", "at": "2024-05-01", "_op": "patch"}`, `{"id": "g", "at": "2024-06-01"}`,
		`{"id": "g", "_op": "delete"}`, `{"id": "c", "at": "2024-05-01", "_op": "patch"}`)
	snapshot := func() {
		must(f.Snapshot(t.Context()))
		f.reload()
	}
	for _, then := range []func(){func() {}, func() { f.fold("t") }, f.restart, snapshot, f.restart} {
		then()
		f.update("t", `{"id": "late", "at": "2024-03-31"}`)
		expect("bdf")
	}

	f.write("t.csv", source+"f,2024-04-11\nh,2024-04-12\n")
	must(build.Run(t.Context(), f.Config, build.Options{KeepUpdates: true}))
	f.reload()
	expect("bdfh")
}

func TestAPatchFromATopicFindsARowForADayAfterItPassedKeep(t *testing.T) {
	t.Parallel()
	f := newStreamFixture(t, 2)
	f.write("t.csv", "id,at\na,2024-01-10\nb,2024-02-10\nc,2024-02-11\nd,2024-02-12\ne,2024-02-13")
	f.write("trawl.yaml", strings.Replace(fmt.Sprintf(streamConfig, f.broker.ListenAddrs()[0]),
		"{price: int}", "{at: time}, partition: {by: at, every: month, keep: 2}", 1))
	f.build(build.Options{})
	f.reload()
	want := ""
	send := func(key, op, date string, age time.Duration) {
		t.Helper()
		value := fmt.Appendf(nil, `{"id": %q, "_op": %q, "at": %q}`, key, op, date)
		record := &kgo.Record{Key: []byte(key), Value: value, Timestamp: time.Now().Add(-age)}
		f.check(f.producer.ProduceSync(t.Context(), record).FirstErr())
	}
	send("march", "upsert", "2024-03-01", 50*time.Hour)
	send("april", "upsert", "2024-04-01", 30*time.Hour)
	send("a", "patch", "2024-04-02", 0)
	send("e", "patch", "2024-04-02", 0)
	snapshot := func() {
		f.snapshot()
		f.reload()
	}
	for i, then := range []func(){func() {}, func() { f.fold("t"); f.restart() }, snapshot} {
		then()
		key := string(rune('b' + i))
		send(key, "patch", "2024-04-02", 7*time.Hour) // late, so a fold must have kept its row
		want += key + " at:2024-04-02T00:00:00Z, "
		f.awaitRows(want + "april at:2024-04-01T00:00:00Z, march at:2024-03-01T00:00:00Z")
	}
	if rows := f.status("t").Rows; rows != 6 {
		t.Errorf("the table holds %d rows, want the five that it serves and e, which a patch may yet find", rows)
	}
	f.expectWarning("t", "")
	send("march", "delete", "2024-03-01", 0)
	send("march", "upsert", "2024-03-02", 25*time.Hour)
	f.awaitRows(want + "april at:2024-04-01T00:00:00Z, march at:2024-03-02T00:00:00Z")
	f.expectWarning("t", "LogAppendTime")
}
