package proxy

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCountsHoldOnEveryShardAtTheRequestsNow(t *testing.T) {
	t.Parallel()
	source := filepath.Join(t.TempDir(), "events.csv")
	rows := "user,item,at\n"
	for item := range 8 {
		rows += strings.Repeat(fmt.Sprintf("u,%d,2024-05-01T11:10:00Z\n", item), 1+2*item)
		rows += strings.Repeat(fmt.Sprintf("u,%d,2024-05-01T11:50:00Z\n", item), 8-item)
	}
	if err := os.WriteFile(source, []byte(rows), 0o666); err != nil {
		t.Fatal(err)
	}
	d := newDeployment(t, 2, shopTables+fmt.Sprintf(`  stats: {kind: kv, key: item, %s}
  shown: {kind: kvv, key: user, value: item, score: n, %[1]s}
`, fmt.Sprintf("source: %q, time: at, counts: {n: {window: 1h}}", source)))
	const all = `{"id": "all", "op": "search", "table": "items", "limit": 100}, `
	for _, n := range d.startReady(0, 1) {
		for _, nodes := range []string{
			`{"id": "out", "op": "search", "table": "stats", "by": "stats.n", "limit": 3}`,
			`{"id": "out", "op": "list", "table": "shown", "key": "u", "limit": 3}`,
			all + `{"id": "live", "op": "filter", "in": "all", "where": "stats.n > 0"}, ` +
				`{"id": "scored", "op": "score", "in": "live", "expr": "stats.n"}, {"id": "out", "op": "sort", "in": "scored", "limit": 3}`,
		} {
			for now, want := range map[string]string{"12:00": "[7 6 5]", "12:30": "[0 1 2]", "13:00": "[]"} {
				got := must(ask(n, fmt.Sprintf(`"now": "2024-05-01T%s:00Z", %s`, now, dagOf(nodes)))).ids()
				if fmt.Sprint(got) != want {
					t.Errorf("at %s, %s gives %v, want %s", now, nodes, got, want)
				}
			}
		}
	}
}
