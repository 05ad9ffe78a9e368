package cli

import (
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

func TestBuildAndPushReadByTheTablesSettings(t *testing.T) {
	t.Parallel()
	p := testbin.New(t, map[string]string{
		"trawl.yaml": `tables:
  t: {kind: kv, source: in, key: [shop, sku], format: csv, separator: "::", escape: backslash, latest: dt, totals: skip,
    null_values: ['\N', NULL], time_format: "%Y%m%d", fields: {dt: time, title: string, n: int}}`,
		"in/dt=20240501/p.dat":  "shop::sku::title::n\n9::old::x::1\n",
		"in/dt=20240502/p.dat":  "shop::sku::title::n\n1::a::\"say \\\"hi\\\"\"::NULL\n2::a::x::1\nTotal::::::1\n",
		"new/dt=20240503/p.dat": "shop::sku::n\n3::a::1\n",
		"new/dt=20240504/p.dat": "shop::sku::n::_op\n2::a::::delete\n4::b:c::\\N::\n",
	})
	p.Run("build")
	p.Run("push", "t", "new")
	expectOutput(t, p, `{"shop":"1","sku":"a","dt":"2024-05-02T00:00:00Z","title":"say\"hi\"","n":null}`+
		`{"shop":"4","sku":"b:c","dt":"2024-05-04T00:00:00Z","title":null,"n":null}`, "export", "t")
}

func TestARepeatedEntryKeepsItsLatestTime(t *testing.T) {
	t.Parallel()
	const rows = "k,v,s\nu,a,1970-01-03\nu,a,1970-01-02\n"
	p := testbin.New(t, map[string]string{
		"trawl.yaml": `tables:
  built: {kind: kvv, source: l.csv, key: k, value: v, score: s}
  pushed: {kind: kvv, key: k, value: v, score: s}
  last: {kind: kvv, source: l.csv, key: k, value: v, score: s, duplicates: last}
  numbers: {kind: kvv, source: n.csv, key: k, value: v, score: s}`,
		"l.csv": rows, "n.csv": "k,v,s\nu,a,2\nu,a,1\n",
	})
	p.Run("build")
	p.Run("push", "pushed", "l.csv")
	for table, want := range map[string]string{"built": "172800", "pushed": "172800", "last": "86400", "numbers": "1"} {
		expectOutput(t, p, `"s":`+want+"}", "export", table)
	}
}

func TestQueriesAreSpelledAsTablesAre(t *testing.T) {
	t.Parallel()
	p := testbin.New(t, map[string]string{
		"trawl.yaml": `tables:
  t: {kind: kv, source: t.csv, key: id, fields: {id: int, brand: text}, where: "brand != 'Ne\u0301 '"}
  l: {kind: kvv, source: t.csv, key: id, value: brand, fields: {id: int}}`,
		"t.csv": "id,brand\n00417,Café Lune\n5,Né\n",
	})
	p.Run("build")
	const brand = `"Cafe\u0301\u00a0Lune"`
	for nodes, want := range map[string]string{
		`{"id":"out","op":"get","table":"t","keys":["00417","417.0"," 5"]}`:                   `[{"id":"417","score":1,"channels":{"out":1}}]`,
		`{"id":"out","op":"get","table":"t","keys":[417],"where":"brand == $b"}`:              `"417"`,
		`{"id":"out","op":"search","table":"t","where":"t.brand in [$b]"}`:                    `"417"`,
		`{"id":"out","op":"search","table":"t","where":"(t.brand ?? '') == $b"}`:              `"417"`,
		`{"id":"out","op":"list","table":"l","key":"0417"}`:                                   `"CaféLune"`,
		`{"id":"a","op":"items","ids":["0417"]},{"id":"out","op":"x2i","in":"a","table":"l"}`: `"CaféLune"`,
		`{"id":"a","op":"items","ids":["0417"]},{"id":"j","op":"join","in":"a","table":"t"},` +
			`{"id":"out","op":"filter","in":"j","where":"brand == $b"}`: `"417"`,
	} {
		p.Write("q.json", `{"dag":{"params":{"b":{"default":`+brand+`}},"nodes":[`+nodes+`]},"timeout_ms":10000}`)
		expectOutput(t, p, want, "query", "q.json")
	}
}

func TestDeriveTakesTheSettingsAndPassesThemOn(t *testing.T) {
	t.Parallel()
	p := testbin.New(t, map[string]string{
		"log/dt=1/p.csv": "u::shop::sku::at\nold::1::a::19700102\n",
		"log/dt=2/p.csv": "u::shop::sku::at\nann::1::\"a::19700102\nNULL::1::a::19700102\nTotal::1::a::\n",
		"items.csv":      "shop,sku,price\n1,\"a,NULL\n",
		"more.csv":       "user::item::time::weight\nann::2:b::19700103::NULL\n",
	})
	args := []string{
		"derive", "--events", "log", "--user", "u", "--item", "shop,sku", "--time", "at", "--out", ".", "--latest", "dt",
		"--separator", "::", "--quote", "none", "--null-values", "NULL", "--totals", "skip", "--items", "items.csv",
	}
	p.Refused(args, "19700102", "--time-format", "--time-unit")
	p.Run(append(args, "--time-format", "%Y%m%d")...)
	p.Run("build")
	p.Run("push", "history", "more.csv")
	expectOutput(t, p, `{"user":"ann","item":"2:b","time":172800,"weight":null}`+
		`{"user":"ann","item":"1:\"a","time":86400,"weight":1}`, "export", "history")
	expectOutput(t, p, `"shop":"1","sku":"\"a"`, "export", "items")
}
