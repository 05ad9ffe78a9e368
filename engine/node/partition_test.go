package node

import (
	"strings"
	"testing"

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
