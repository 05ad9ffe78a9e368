package proxy

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestATTLHoldsOnEveryShardAtTheRequestsNow(t *testing.T) {
	t.Parallel()
	source := filepath.Join(t.TempDir(), "seen.csv")
	rows := "id,v,at\n"
	for i := range shopItems {
		rows += fmt.Sprintf("%d,%[1]d,2200-01-%02d\n", i, 1+9*(i%2))
	}
	if err := os.WriteFile(source, []byte(rows), 0o666); err != nil {
		t.Fatal(err)
	}
	d := newDeployment(t, 2, shopTables+fmt.Sprintf(`  seen: {kind: kv, %s}
  links: {kind: kvv, value: v, %[1]s}
  points: {kind: dense, vector: v, metric: l2, %[1]s}
`, fmt.Sprintf("source: %q, key: id, fields: {at: time}, ttl: {field: at, after: 24h}", source)))
	n := d.startReady(0, 1)[0]
	const all = `{"id": "all", "op": "search", "table": "items", "limit": 100}, `
	for _, nodes := range []string{
		`{"id": "out", "op": "search", "table": "seen", "limit": 100}`,
		`{"id": "out", "op": "ann", "table": "points", "vector": [1], "limit": 100}`,
		all + `{"id": "out", "op": "filter", "in": "all", "where": "seen.at != nil"}`,
		all + `{"id": "out", "op": "x2i", "in": "all", "table": "links", "limit": 100}`,
	} {
		for now, want := range map[string]int{"2200-01-01T12:00:00Z": shopItems, "2200-01-10T12:00:00Z": shopItems / 2} {
			if got := must(ask(n, fmt.Sprintf(`"now": %q, %s`, now, dagOf(nodes)))).ids(); len(got) != want {
				t.Errorf("at %s, %s gives %v", now, nodes, got)
			}
		}
	}
}
