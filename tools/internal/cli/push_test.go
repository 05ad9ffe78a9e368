package cli

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

func TestPushReadsAPipe(t *testing.T) {
	p := servedProject(t)
	for key, path := range map[string]string{"c": "-", "d": "/dev/stdin"} {
		push := p.Command("push", "t", path, "--format", "jsonl")
		push.Stdin = strings.NewReader(`{"id": "` + key + `", "price": 3, "prise": 4}` + "\n" + `{"id": "z", "_op": "patch"}`)
		out, err := push.Output()
		const want = `{"applied":2,"ignored_columns":["prise"],"not_found":1,"bad":0}`
		if got := strings.Join(strings.Fields(string(out)), ""); err != nil || got != want {
			t.Fatalf("pushing %s printed %s: %v", path, out, err)
		}
		expectOutput(t, p, `{"id":"`+key+`","price":3}`, "export", "t")
	}
}

func TestPushHoldsAFileToItsTable(t *testing.T) {
	p := servedProject(t)
	p.Write("trawl.yaml", `tables:
  t: {kind: kv, source: t.csv, key: id, fields: {price: float, live: bool}, where: live, unknown_columns: error}
  l: {kind: kvv, key: k, value: v}`)
	p.Write("t.csv", "id,price,live\na,1,true\nb,2,true\nc,soon,false\nd,4,false\n,7,false\n")
	p.Run("build")
	p.Run("push", "t", "t.csv")
	if rows := p.Run("export", "t").Stdout; strings.Count(rows, "\n") != 2 {
		t.Fatalf("pushing the source serves its drafts: %s", rows)
	}
	p.Write("typo.csv", "id,prise\na,2\n")
	p.Refused([]string{"push", "t", "typo.csv"}, `did you mean "price"`)
	p.Write("deletes.csv", "k,v,_op\nu,a,delete\nu,,delete\n")
	p.Refused([]string{"push", "l", "deletes.csv"}, "line 3", "whole list")
}

func TestPushKeepsBatchesWithinTheLimitOnEvents(t *testing.T) {
	const events = 16_000
	var counts []string
	for i := range 110 {
		counts = append(counts, fmt.Sprintf("c%d: {window: %dh}", i, i+1))
	}
	table := "{kind: kv, key: k, counts: {" + strings.Join(counts, ", ") + "}}"
	p := testbin.New(t, map[string]string{
		"trawl.yaml": "tables: {t: " + table + ", u: " + table + "}\nevents: {e: {time: at, tables: {t: {}, u: {}}}}",
		"events.csv": "k,at\n" + strings.Repeat("a,2020-01-01T00:00:00Z\n", events),
	})
	p.Run("build")
	if out := p.Run("push", "events/e", "events.csv").Stdout; !strings.Contains(out, strconv.Itoa(events)) {
		t.Errorf("push printed %s", out)
	}
}
