package cli

import (
	"strings"
	"testing"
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
