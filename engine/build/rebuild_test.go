package build

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	bolt "go.etcd.io/bbolt"

	"github.com/trawl/trawl/engine/internal/datadir"
	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/testutil/testbin"
)

const (
	stockTable     = "tables:\n  t: {kind: kv, key: id, source: t.csv, fields: {n: int, m: int}}\n"
	versionedTable = "tables:\n  t: {kind: kv, key: id, source: t.csv, fields: {n: int, m: int}, version: m}\n"
)

// newShop builds a table t from rows of id, n and m. These tests go through the binary.
func newShop(t *testing.T, yaml string, rows ...string) project {
	t.Parallel()
	dir := testbin.New(t, map[string]string{"trawl.yaml": yaml})
	p := project{dir, t, must(store.Open(t.Context(), filepath.Join(dir.Dir, "store"), ""))}
	p.export(rows...)
	p.Run("build")
	p.claim()
	return p
}

// claim marks the data_dir as the start of a node does.
func (p project) claim() {
	must(0, must(datadir.Inspect(p.t.Context(), p.config(), p.store, p.current())).Claim(true))
}

// writeNow writes a file that is newer than every update so far, and older than every later one.
func (p project) writeNow(name, content string) {
	p.Write(name, content)
	time.Sleep(2 * time.Millisecond) // Kafka counts milliseconds
	at := time.Now().Add(-10 * time.Millisecond)
	if err := os.Chtimes(filepath.Join(p.Dir, name), at, at); err != nil {
		p.t.Fatal(err)
	}
	time.Sleep(2 * time.Millisecond)
}

func (p project) export(rows ...string) { p.writeNow("t.csv", "id,n,m\n"+strings.Join(rows, "\n")) }

func (p project) push(name string, updates ...string) {
	p.t.Helper()
	p.Write("updates.jsonl", strings.Join(updates, "\n"))
	p.Run("push", name, "updates.jsonl")
}

// holds compares a table with rows such as "a,1,2 b,3,null".
func (p project) holds(name, rows string) {
	p.t.Helper()
	var got []string
	for line := range strings.Lines(p.Run("export", name).Stdout) {
		var row struct{ ID, N, M json.RawMessage }
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			p.t.Fatal(err)
		}
		got = append(got, fmt.Sprintf("%s,%s,%s", strings.Trim(string(row.ID), `"`), row.N, row.M))
	}
	want(p.t, strings.Join(got, " "), rows)
}

func (p project) refuses(command string, words ...string) {
	p.t.Helper()
	p.Refused(strings.Fields(command), words...)
}

func (p project) loseLog() {
	if err := os.RemoveAll(p.config().DataDir); err != nil {
		p.t.Fatal(err)
	}
	p.claim()
}

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339Nano) }

const (
	soldOut = `{"id": "a", "n": 0, "_op": "patch"}`
	banned  = `{"id": "b", "_op": "delete"}`
	added   = `{"id": "z", "n": 9, "m": 9}`
)

func TestAnOldUpdateDoesNotOverrideAChangedSource(t *testing.T) {
	p := newShop(t, stockTable, "a,5,1", "b,5,1", "c,5,1")
	p.push("t", soldOut, banned, added)
	p.export("a,5,1", "b,5,1", "c,6,1")
	p.Run("build")
	p.holds("t", "a,0,1 c,6,1 z,9,9")

	p.export("a,250,1", "b,5,2", "c,6,1")
	p.Run("snapshot")
	p.refuses("build", "table t", "2 rows", "--as-of", "--keep-updates", "on_conflict")
	p.Run("build", "--keep-updates")
	p.holds("t", "a,0,1 c,6,1 z,9,9")

	p.export("a,250,1", "b,5,2", "c,7,1")
	p.push("t", `{"id": "c", "n": 8, "_op": "patch"}`) // newer than the file
	p.Run("build")
	p.holds("t", "a,0,1 c,8,1 z,9,9")
}

func TestTheConfigSettlesConflicts(t *testing.T) {
	p := newShop(t, strings.Replace(stockTable, "key:", "on_conflict: source, key:", 1), "a,5,1", "b,5,1", "c,5,1")
	p.push("t", soldOut, banned, added)
	p.export("a,250,1", "b,5,1", "c,5,1")
	p.push("t", `{"id": "a", "m": 2, "_op": "patch"}`)
	var report Report
	p.JSON(&report, "build")
	want(t, report.Tables[0].Conflicts, "1")
	p.holds("t", "a,250,2 c,5,1 z,9,9")

	p.export("a,250,1", "b,5,1", "c,6,1") // the update that lost does not come back
	p.Run("build")
	p.holds("t", "a,250,2 c,6,1 z,9,9")

	p.edit("on_conflict: source", "on_conflict: updates")
	p.export("a,250,1", "b,6,1", "c,6,1")
	p.Run("build")
	p.holds("t", "a,250,2 c,6,1 z,9,9")
}

func TestABuildAwayFromTheLogIsRefused(t *testing.T) {
	p := newShop(t, stockTable, "a,5,1")
	p.push("t", soldOut)
	p.export("a,250,1")
	p.Write("elsewhere.yaml", stockTable+"data_dir: elsewhere\n")
	p.refuses("build -c elsewhere.yaml", "table t", "elsewhere", "--as-of")
	p.Run("build", "-c", "elsewhere.yaml", "--keep-updates")
	p.holds("t", "a,0,1")
}

func TestConflictsInListsAreByEntry(t *testing.T) {
	p := newShop(t, "tables:\n  t: {kind: kvv, key: id, value: m, score: n, source: t.csv}\n", "u,3,x", "u,2,y")
	p.push("t", `{"id": "u", "m": "x", "n": 9}`)
	p.export("u,3,x", "u,1,y")
	p.Run("build")
	p.holds("t", `u,9,"x" u,1,"y"`)
	p.export("u,4,x", "u,1,y")
	p.refuses("build", "1 row", `"u"`)
}

func TestAsOfForEachTable(t *testing.T) {
	p := newShop(t, stockTable+"  u: {kind: kv, key: id, source: t.csv, fields: {n: int, m: int}}\n", "a,5,1")
	p.push("t", soldOut)
	p.push("u", soldOut)
	p.export("a,5,1")
	p.refuses("build --as-of v=now", "unknown table")
	p.refuses("build t --as-of u=now", "not among")
	p.Run("build", "--as-of", "t=now")
	p.holds("t", "a,5,1")
	p.holds("u", "a,0,1")
	p.Run("build", "--as-of", "now", "--as-of", "u=2020-01-01")
	p.holds("u", "a,0,1")
}

func TestAsOfTellsOfTheUpdatesThatTheSourceLacks(t *testing.T) {
	for name, c := range map[string]struct{ yaml, update, before, after string }{
		"rows": {stockTable, `{"id": "%s", "n": 0, "_op": "patch"}`, "%s,5,1", "%s,0,2"},
		"counts": {
			"tables:\n  t: {kind: kv, key: id, source: t.csv, time: m, counts: {c: {window: 3650d}}}\n",
			`{"id": "%s", "m": "2025-01-01"}`, "%s,,2025-01-01", "%[1]s,,2025-01-01\n%[1]s,,2025-01-01",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newShop(t, c.yaml, fmt.Sprintf(c.before, "a"), fmt.Sprintf(c.before, "b"))
			p.push("t", fmt.Sprintf(c.update, "a"))
			began := time.Now()
			p.push("t", fmt.Sprintf(c.update, "b")) // the export has passed this row
			ended := time.Now()
			p.export(fmt.Sprintf(c.after, "a"), fmt.Sprintf(c.before, "b"))
			var late, right Report
			p.JSON(&late, "build", "--as-of", stamp(ended))
			if late.Tables[0].Undone != 1 || !strings.Contains(fmt.Sprint(late.Warnings), `1 row (key "b")`) {
				t.Errorf("a time that is too late gave %+v", late)
			}
			p.JSON(&right, "build", "--as-of", stamp(began))
			if right.Tables[0].Undone != 0 || name == "rows" && !strings.Contains(p.Run("export", "t").Stdout, `"b","n":0`) {
				t.Errorf("the right time gave %+v", right)
			}
		})
	}
}

func TestASourceThatWinsIsNoWarningUnderAsOf(t *testing.T) {
	p := newShop(t, strings.Replace(stockTable, "key: id", "key: id, on_conflict: source", 1), "a,5,1", "b,5,1")
	p.push("t", soldOut, banned)
	asOf := time.Now()
	p.export("a,250,1", "b,5,1")
	var r Report
	p.JSON(&r, "build", "--as-of", stamp(asOf))
	if r.Tables[0].Undone != 2 || !strings.Contains(fmt.Sprint(r.Warnings), `1 row (key "b")`) {
		t.Errorf("the source has changed a and not b, and the report is %+v", r)
	}
}

func TestABuildTellsOfLoggedUpdatesThatItCannotCheck(t *testing.T) {
	p := newShop(t, stockTable, "a,5,1", "b,5,1")
	p.push("t", added)
	p.Run("snapshot")
	p.push("t", soldOut)
	p.export("a,250,1", "b,5,1")
	p.Write("trawl.yaml", stockTable+"data_dir: elsewhere\n")
	var r Report
	p.JSON(&r, "build")
	if !strings.Contains(fmt.Sprint(r.Warnings), "not checked against") {
		t.Errorf("the report is %+v", r)
	}
}

func TestAsOfRefusesAnOldFile(t *testing.T) {
	p := newShop(t, stockTable, "a,5,1", "b,5,1")
	var rows []string
	for i := range 999 {
		rows = append(rows, fmt.Sprintf(`{"id": %d}`, i))
	}
	p.push("t", rows...)
	p.refuses("build --as-of now", "table t", "999 rows", "Export the source again", "--force")
	p.Run("snapshot")
	p.loseLog()
	p.refuses("build --as-of now", "999 rows")
	p.export("a,5,1", "b,5,1") // as by a copy
	p.refuses("build --as-of now", "from 1001 rows to 2")
	p.Run("build", "--as-of", "now", "--force")
	p.holds("t", "a,5,1 b,5,1")
}

func TestAsOfRefusesOneOldFileAmongNewOnes(t *testing.T) {
	p := newShop(t, strings.Replace(stockTable, "t.csv", "t*.csv", 1), "a,5,1")
	p.writeNow("t2.csv", "id,n,m\nb,5,1")
	p.Run("build")
	p.push("t", banned)
	p.writeNow("t2.csv", "id,n,m\nb,6,1")
	p.Run("build", "--as-of", "now")
	p.push("t", soldOut)
	p.writeNow("t2.csv", "id,n,m\nb,7,1")
	p.refuses("build --as-of now", `1 row (key "a")`)
}

func TestAnUnchangedSourceKeepsItsSnapshot(t *testing.T) {
	p := newShop(t, stockTable, "a,5,1", "b,5,1")
	p.push("t", soldOut, banned, added)
	p.Run("snapshot")
	snapshot := p.current().Tables["t"]
	for _, touch := range []func(){func() {}, func() { p.export("b,5,1", "a,5,1") }} {
		touch()
		var report Report
		p.JSON(&report, "build")
		want(t, []any{report.Tables[0].Outcome, report.Changed}, "[unchanged []]")
		want(t, p.current().Tables["t"].ServesAs(snapshot), "true")
	}
	p.build(Options{}) // by this version of the program
	p.build(during(Options{}, func() { t.Error("an unchanged source was read") }))
}

func TestABuildRewritesADamagedPartOfAnUnchangedTable(t *testing.T) {
	p := newShop(t, stockTable, "a,5,1")
	p.push("t", added)
	p.Write("store/"+store.ObjectOf(p.current().Tables["t"].Parts[0]).Name(), "damaged")
	p.Run("build")
	p.holds("t", "a,5,1 z,9,9")
}

func TestASnapshotThatIsTheOnlyCopySurvivesBuilds(t *testing.T) {
	p := newShop(t, stockTable, "a,5,1", "b,5,1", "c,5,1")
	before := time.Now()
	p.push("t", soldOut, banned, added)
	p.Run("snapshot")
	p.loseLog()
	p.Run("build")
	p.Run("accept-loss")
	p.holds("t", "a,0,1 c,5,1 z,9,9")
	for _, n := range []string{"6", "7"} {
		p.export("a,5,1", "b,5,1", "c,"+n+",1")
		p.refuses("build --as-of "+stamp(before), "update log", "lacks")
		p.Run("build")
		p.holds("t", "a,0,1 c,"+n+",1 z,9,9")
	}
	p.export("a,5,2", "b,5,1", "c,7,1")
	p.refuses("build", "1 row")
	p.Run("build", "--keep-updates")
	p.holds("t", "a,0,2 c,7,1 z,9,9")
}

func TestASnapshotDuringABuild(t *testing.T) {
	p := newShop(t, stockTable, "a,5,1", "c,5,1")
	p.export("a,5,1", "c,6,1")
	p.build(during(Options{}, func() {
		p.push("t", soldOut)
		p.Run("snapshot")
		p.push("t", added)
	}))
	p.holds("t", "a,0,1 c,6,1 z,9,9")
}

func TestADeleteWithNoVersionSparesALaterRow(t *testing.T) {
	p := newShop(t, versionedTable, "a,5,1", "b,5,1")
	early := time.Now()
	p.push("t", banned, `{"id": "b", "n": 6, "m": 2}`)
	p.export("a,5,1", "b,6,2")
	p.Run("build", "--as-of", stamp(early))
	p.holds("t", "a,5,1 b,6,2")
	p.export("a,6,2", "b,6,2")
	p.Run("build")
	p.holds("t", "a,6,2 b,6,2")
}

func TestADeleteKeepsItsVersionThroughBuilds(t *testing.T) {
	p := newShop(t, versionedTable, "a,5,1", "b,5,1")
	p.push("t", `{"id": "b", "m": 9, "_op": "delete"}`)
	for _, a := range []string{"a,5,1", "a,6,2"} {
		p.export(a)
		p.Run("build", "--as-of", "now")
		p.push("t", `{"id": "b", "n": 6, "m": 2}`)
		p.holds("t", a)
	}
	p.export("a,6,2", "b,5,1")
	p.refuses("build --as-of now", "would get back 1 row")
	p.Run("build", "--as-of", "now", "--force")
	p.holds("t", "a,6,2 b,5,1")
}

func TestATableWithUpdatesIsNotDroppedInSilence(t *testing.T) {
	const fed = "  fed: {kind: kv, key: id, fields: {n: int, m: int}}\n"
	p := newShop(t, stockTable+fed, "a,5,1")
	p.push("fed", added, `{"id": "y"}`)
	p.push("t", soldOut)
	p.edit("fed:", "renamed:")
	p.refuses("build", "table fed", "2 rows", "export", "--force")
	p.Write("trawl.yaml", "tables:\n"+fed)
	p.refuses("build", "table t", "1 row")
	p.Write("trawl.yaml", "tables:\n  other: {kind: kv, key: id}\n")
	p.Run("build", "--force")

	p.Write("trawl.yaml", stockTable+fed+"  other: {kind: kv, key: id}\n")
	p.Run("build", "--as-of", "2020-01-01")
	p.holds("t", "a,5,1")
	p.holds("fed", "")
	p.Run("rollback", "--to", "1")
	p.holds("t", "a,0,1")
}

func TestGCTrimsTheUpdatesOfADroppedTable(t *testing.T) {
	p := newShop(t, stockTable+"  fed: {kind: kv, key: id}\n", "a,5,1")
	p.push("fed", added)
	p.Write("trawl.yaml", stockTable)
	trimmedAfter := func(releases int, wait time.Duration) int {
		for range releases {
			p.build(Options{Force: true})
		}
		return must(GC(t.Context(), p.config(), time.Now().Add(wait))).LogRecords
	}
	want(t, trimmedAfter(store.KeepReleases-1, 2*store.KeepFor), "0")
	want(t, trimmedAfter(1, 2*store.KeepFor), "1")
	p.Write("trawl.yaml", stockTable+"  fed: {kind: kv, key: id}\n")
	p.Run("build")
	p.holds("fed", "")
}

// stepClock writes a batch as a node would whose clock is a day ahead.
func (p project) stepClock(name string) {
	dir := p.config().DataDir
	must(wal.Unlocked(dir).Append(wal.Batch{Table: name, After: position.Position{AsOf: time.Now().Add(24 * time.Hour)}}))
}

// redateLastRecord makes a record's clock agree with its stamp, as docs/format-log.md lays them out.
func (p project) redateLastRecord(name string) {
	log := must(bolt.Open(filepath.Join(p.config().DataDir, "updates.log"), 0, nil))
	defer log.Close()
	must(0, log.Update(func(tx *bolt.Tx) error {
		records := tx.Bucket([]byte("table/" + name))
		key, value := records.Cursor().Last()
		value = slices.Concat(value[:13], key, value[21:])
		binary.BigEndian.PutUint32(value, crc32.Checksum(slices.Concat(key, value[4:]), crc32.MakeTable(crc32.Castagnoli)))
		return records.Put(slices.Clone(key), value)
	}))
}

func TestAsOfAfterAClockWasAhead(t *testing.T) {
	p := newShop(t, stockTable, "a,5,1", "b,5,1")
	p.stepClock("t")
	p.push("t", soldOut)
	p.refuses("build --as-of now", "1 row")
	started := time.Now()
	p.export("a,250,1", "b,5,1")
	p.push("t", added)
	p.Run("build", "--as-of", stamp(started))
	p.holds("t", "a,250,1 b,5,1 z,9,9")

	// Nothing says when a batch was written that the wrong clock itself stamped.
	p.push("t", soldOut)
	p.redateLastRecord("t")
	p.export("a,251,1", "b,5,1")
	p.refuses("build --as-of "+stamp(time.Now()), "a clock was ahead", "--as-of now")
	p.Run("build", "--as-of", "now")
	p.holds("t", "a,251,1 b,5,1")
}

// newStreamedShop is newShop with a topic for t and one for fed.
func newStreamedShop(t *testing.T, rows ...string) (project, *kgo.Client) {
	broker := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t", "fed")))
	t.Cleanup(broker.Close)
	client := must(kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...)))
	t.Cleanup(client.Close)
	yaml := fmt.Sprintf("kafka: {brokers: [%q]}\n", broker.ListenAddrs()[0]) +
		strings.Replace(stockTable, "key:", "stream: {topic: t}, key:", 1) +
		"  fed: {kind: kv, key: id, fields: {n: int, m: int}, stream: {topic: fed}}\n"
	return newShop(t, yaml, rows...), client
}

func TestAsOfAfterAProducersClockWasAhead(t *testing.T) {
	p, client := newStreamedShop(t, "a,5,1", "b,5,1")
	ahead := func(update string) {
		record := &kgo.Record{Topic: "t", Value: []byte(update), Timestamp: time.Now().Add(24 * time.Hour)}
		must(0, client.ProduceSync(t.Context(), record).FirstErr())
	}
	ahead(banned)
	p.push("t", soldOut)
	started := time.Now().Add(time.Millisecond)
	p.export("a,250,1", "b,5,1")
	p.push("t", added)
	p.Run("build", "t", "--as-of", stamp(started))
	p.holds("t", "a,250,1 b,5,1 z,9,9")
	ahead(soldOut)
	p.export("a,251,1", "b,5,1")
	p.Run("build", "t", "--as-of", "now")
	p.holds("t", "a,251,1 b,5,1")
}

func TestColumnsThatSwapUnderATopicAreAWarning(t *testing.T) {
	p, _ := newStreamedShop(t, "a,5,1")
	var renamed, swapped Report
	p.edit("{n: int, m: int}", "{count: {type: int, column: n}, m: int}")
	p.JSON(&renamed, "build", "t")
	want(t, renamed.Warnings, "[]")
	p.edit("column: n}, m: int}", "column: m}, m: {type: int, column: n}}")
	p.JSON(&swapped, "build", "t")
	want(t, strings.Contains(fmt.Sprint(swapped.Warnings), `the column "n" as something else`), "true")
}

func TestTakingTheStreamOffATable(t *testing.T) {
	p, _ := newStreamedShop(t, "a,5,1")
	p.push("fed", added)
	p.edit(", stream: {topic: fed}", "")
	p.refuses("build", "table fed", "1 row", "trawl snapshot")
	p.Run("snapshot")
	p.Run("build")
	p.holds("fed", "z,9,9")
}

func TestASnapshotOutlivesTheTopicsRetention(t *testing.T) {
	p, client := newStreamedShop(t, "a,5,1", "b,5,1", "c,5,1")
	before := time.Now().Add(-time.Minute)
	p.push("t", soldOut, banned, added)
	p.refuses("build t --as-of now", "3 rows")
	p.Run("snapshot")
	expire := kmsg.NewPtrDeleteRecordsRequest()
	expire.Topics = []kmsg.DeleteRecordsRequestTopic{
		{Topic: "t", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: -1}}},
	}
	must(expire.RequestWith(t.Context(), client))
	p.export("a,5,1", "b,5,1", "c,6,1")
	p.refuses("build t --as-of "+stamp(before), "does not reach back")
	p.Run("build")
	p.holds("t", "a,0,1 c,6,1 z,9,9")
	p.export("a,250,1", "b,5,1", "c,6,1")
	p.refuses("build", "1 row")
}

func TestATableThatIsAddedAgainSkipsItsOldMessages(t *testing.T) {
	p, client := newStreamedShop(t, "a,5,1")
	both := string(must(os.ReadFile(filepath.Join(p.Dir, "trawl.yaml"))))
	p.push("t", soldOut)
	p.push("fed", added)
	p.Write("trawl.yaml", "tables:\n  other: {kind: kv, key: id}\n")
	p.Run("build", "--force")
	must(0, client.ProduceSync(t.Context(), &kgo.Record{Topic: "fed", Value: []byte(`{"id":"y","n":1}`)}).FirstErr())
	p.Run("build", "--force") // the drop is remembered past the next release
	p.Write("trawl.yaml", both+"  other: {kind: kv, key: id}\n")
	p.Run("build")
	p.holds("fed", "y,1,null")
	p.export("a,6,1")
	p.Run("build")
	p.holds("t", "a,6,1")
}
