package node

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/engine/internal/replay"
)

// change builds with another table t, and perhaps another source, under every guard.
func (f *fixture) change(settings, csv string) error {
	before, _, _ := strings.Cut(string(must(os.ReadFile(f.path("trawl.yaml")))), "tables:")
	f.write("trawl.yaml", before+"tables: {t: {"+settings+"}}")
	if csv != "" {
		f.write("t.csv", csv)
	}
	_, err := build.Run(f.t.Context(), f.config(), build.Options{})
	return err
}

func (f *fixture) rollBack(to int) {
	f.t.Helper()
	_, err := build.Rollback(f.t.Context(), f.config(), nil, to, false)
	f.check(err)
	f.reload()
}

func (f *fixture) expectRowsAlways(want string) {
	f.t.Helper()
	for _, load := range []func(){f.reload, f.restart} {
		load()
		f.expectRows("t", want)
	}
	if s := f.status("t"); s.DeadLetters != 0 {
		f.t.Fatalf("the status is %+v", s)
	}
}

func expectRefusal(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got %v, want an error that says %q", err, word)
		}
	}
}

func TestAnUpdateKeepsItsMeaning(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		schemas       []string
		updates, want string
	}{
		"key and swapped columns": {
			[]string{
				"kind: kv, key: id, fields: {a: int, b: int}",
				"kind: kv, key: sku, fields: {a: {type: int, column: b}, b: {type: int, column: a}}",
			},
			`{"id": "x", "a": 1, "b": 2};{"id": "y"};{"id": "y", "_op": "delete"}`, "sku:x b:1 a:2",
		},
		"value and score": {
			[]string{"kind: kvv, key: id, value: v, score: s", "kind: kvv, key: id, value: item, score: w"},
			`{"id": "u", "_op": "replace", "_entries": [{"v": "a", "s": 3}, {"v": "b", "s": 2}]};` +
				`{"id": "u", "v": "a", "_op": "delete"}`, "u item:b w:2",
		},
		"vector": {
			[]string{"kind: dense, key: id, vector: v", "kind: dense, key: id, vector: e"},
			`{"id": "x", "v": [1, 2]}`, "x e:[1 2]",
		},
		"version": {
			[]string{"kind: kv, key: id, version: n, fields: {n: int}", "kind: kv, key: id, version: rev, fields: {rev: int}"},
			`{"id": "x", "n": 9};{"id": "x", "n": 2}`, "x rev:9",
		},
		"a field, and then its column": {
			[]string{
				"kind: kv, key: id, fields: {price: int}",
				"kind: kv, key: id, fields: {cost: {type: float, column: price}}",
				"kind: kv, key: id, fields: {cost: {type: float, column: c}}",
			},
			`{"id": "x", "price": 9, "c": 1}`, "x c:9",
		},
		"date order, and columns that were ignored": {
			[]string{
				"kind: kv, key: id, date_order: dmy, fields: {at: time}",
				"kind: kv, key: id, date_order: mdy, fields: {at: time, m: int, n: int}",
			},
			`{"id": "x", "at": "03/04/2011", "m": 1, "n": "many"}`, "x at:2011-04-03T00:00:00Z m:1 n:null",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, "parts: 1\ntables: {t: {"+c.schemas[0]+"}}", "")
			f.update("t", strings.Split(c.updates, ";")...)
			first := f.rows("t")
			for _, schema := range c.schemas[1:] {
				f.check(f.change(schema, ""))
			}
			f.expectRowsAlways(c.want)
			f.rollBack(1)
			f.expectRows("t", first)
		})
	}
}

func TestARenameIsFollowedInATopic(t *testing.T) {
	t.Parallel()
	f := newStreamFixture(t, 1)
	f.produce("a", []byte(`{"id": "a", "_op": "delete"}`))
	f.update("t", `{"id": "c", "price": 3}`)
	f.check(f.change("kind: kv, source: t.csv, key: sku, fields: {price: {type: int, column: cost}}, stream: {topic: t}",
		"sku,cost\na,1\nb,2"))
	f.reload()
	f.update("t", `{"sku": "d", "cost": 4, "price": 0}`)
	f.produce("e", []byte(`{"id": "e", "price": 5}`))
	f.produce("f", []byte(`{"sku": "f", "cost": 6, "price": 0}`))
	late := &kgo.Record{Value: []byte(`{"sku": "b", "price": 0, "_op": "patch"}`), Timestamp: time.Now().Add(replay.Grace)}
	f.check(f.producer.ProduceSync(t.Context(), late).FirstErr())
	f.restart()
	f.expectRows("t", "sku:b cost:2, sku:c cost:3, sku:d cost:4, sku:e cost:5, sku:f cost:6")
	f.expectWarning("t", "renamed")
	f.rollBack(1)
	if got := f.rows("t"); !strings.HasSuffix(got, "c price:3, d price:4, e price:5, f price:6") {
		t.Fatal(got)
	}
}

func TestASnapshotAfterARollbackLosesNoField(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"", "source: t.csv, "} {
		f := newFixture(t, "parts: 1\ntables: {t: {"+source+"kind: kv, key: id, fields: {price: int}}}", "id,price,colour\na,1,x")
		newer := source + "kind: kv, key: id, fields: {price: int, colour: string}"
		f.check(f.change(newer, ""))
		f.reload()
		f.update("t", `{"id": "a", "price": 2, "colour": "red"}`)
		f.rollBack(1)
		f.snapshot()
		f.expectRowsAlways("a price:2")
		f.check(f.change(newer, ""))
		f.expectRowsAlways("a price:2 colour:red")
	}
}

func TestABuildThatUpdatesWouldNotFitIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "parts: 1\ntables: {t: {kind: dense, key: id, vector: v, version: n, fields: {n: int, size: float}}}", "")
	f.update("t", `{"id": "a", "v": [1, 0], "n": 2, "size": 2.5}`, `{"id": "a", "v": [0, 1], "n": 1}`)
	for settings, cause := range map[string]string{
		"kind: dense, vector: v, dim: 3, version: n, fields: {n: int}":                        "2 numbers",
		"kind: dense, vector: v, version: n, fields: {n: int, size: int}":                     "field size",
		"kind: dense, vector: v, fields: {n: int}":                                            "higher version",
		"kind: kv, version: n, fields: {n: int}":                                              "kind",
		"kind: dense, vector: v, version: n, fields: {n: int, size: {type: bool, column: s}}": "field size",
	} {
		expectRefusal(t, f.change("key: id, "+settings, ""), "table t", cause, "--as-of")
	}
	f.check(f.change("key: id, kind: dense, vector: v, version: n, fields: {n: int, size: string}", ""))
	f.expectRowsAlways("a v:[1 0] n:2 size:2.5")
}

func TestTheReplyAndTheStatusTellWhatWasMissed(t *testing.T) {
	t.Parallel()
	const batch = `{"id": "a", "prise": 2, "_op": "patch"}` + "\n" + `{"id": "z", "price": 2, "_op": "patch"}`
	f := newFixture(t, pricesConfig, "id,price\na,1")
	const want = `{"applied":2,"ignored_columns":["prise"],"not_found":1}`
	if got := string(must(json.Marshal(must(f.Apply(t.Context(), "t", []byte(batch)))))); got != want {
		t.Fatal(got)
	}
	f.check(f.change("kind: kv, source: t.csv, key: id, unknown_columns: error, fields: {price: int}", ""))
	f.expectRowsAlways("a price:1") // what was accepted is not refused afterwards
	_, err := f.Apply(t.Context(), "t", []byte(batch))
	expectRefusal(t, err, "line 1", `did you mean "price"`)

	streamed := newStreamFixture(t, 1)
	for line := range strings.Lines(batch) {
		streamed.produce("a", []byte(line))
	}
	streamed.eventually("the counts", func() bool {
		s := streamed.status("t")
		return s.NotFound == 1 && maps.Equal(s.IgnoredColumns, map[string]int64{"prise": 1})
	})
}

func TestWhereHoldsForUpdates(t *testing.T) {
	t.Parallel()
	f := newFixture(t, `
parts: 1
tables:
  t: {kind: kv, key: id, fields: {live: bool, price: int}, where: live}
  v: {kind: kv, key: id, fields: {live: bool, n: int}, where: live, version: n}
  l: {kind: kvv, key: id, value: v, score: s, where: s > 0}`, "")
	f.update("t", `{"id": "a", "live": true}`, `{"id": "b", "live": true}`, `{"id": "c", "live": true, "price": 1}`,
		`{"id": "draft", "live": false}`, `{"id": "a", "live": false, "_op": "patch"}`,
		`{"id": "b", "live": false, "price": "to be set"}`, `{"id": "c", "price": 2, "_op": "patch"}`)
	f.update("v", `{"id": "a", "live": false, "n": 5}`, `{"id": "a", "live": true, "n": 4}`,
		`{"id": "b", "live": false, "n": 5}`, `{"id": "b", "live": true, "n": 5}`)
	f.update("l", `{"id": "u", "_op": "replace", "_entries": [{"v": "a", "s": 1}, {"v": "b", "s": 2}, {"v": "c", "s": 0}]}`,
		`{"id": "u", "v": "a", "s": -1, "_op": "patch"}`)
	for _, then := range []func(){func() {}, f.restart} {
		then()
		f.expectRows("t", "c live:true price:2")
		f.expectRows("v", "b live:true n:5")
		f.expectRows("l", "u v:b s:2")
	}
	_, err := f.Update(t.Context(), "l", []byte(`{"id": "u", "v": null, "_op": "delete"}`))
	expectRefusal(t, err, "the id is empty", "whole list")
}

func TestALargeBatchIsWholeOrRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "parts: 1\ntables: {t: {kind: dense, key: id, vector: v}}", "")
	rows := make([]string, 2*chunkValues/valuesPerUpdate)
	for i := range rows {
		rows[i] = fmt.Sprintf(`{"id": %d, "v": [1]}`, i)
	}
	_, err := f.Update(t.Context(), "t", []byte(strings.Join(rows, "\n")+"\n"+`{"id": "x", "v": [1, 2]}`))
	expectRefusal(t, err, fmt.Sprint("line ", len(rows)+1))
	f.expectRows("t", "")
	f.update("t", rows...)
	if s := f.status("t"); s.Rows != int64(len(rows)) {
		t.Fatalf("the status is %+v", s)
	}
}
