package proxy

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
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

func TestEventsCountOnceOnEveryShardAndReplica(t *testing.T) {
	t.Parallel()
	broker := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "sales")))
	t.Cleanup(broker.Close)
	d := newDeployment(t, 2, shopTables+fmt.Sprintf(`  stats: {kind: kv, key: item, counts: {n: {window: 1h}}}
  bought: {kind: kvv, key: user, value: item, score: times}
events: {sales: {topic: sales, tables: {stats: {}, bought: {count: times}}}}
kafka: {brokers: [%q]}`, broker.ListenAddrs()[0]))
	nodes := d.startReady(0, 1)
	var lines strings.Builder
	for user := range 6 {
		for item := range 5 {
			for repeat := range item {
				fmt.Fprintf(&lines, `{"user": %d, "item": %d, "_id": "%[1]d-%[3]d"}`+"\n", user, item, repeat)
			}
		}
	}
	for _, n := range nodes { // the second is a retry
		must(n.node.SendEvents(t.Context(), "sales", []byte(lines.String())))
	}
	for _, n := range append(nodes, d.startReady(1)...) {
		scores := func(nodes string) (all []float64) {
			for _, c := range must(ask(n, dagOf(nodes))).Results.Out {
				all = append(all, c.Score)
			}
			return all
		}
		eventually(t, "each event once", func() bool {
			got := fmt.Sprint(scores(`{"id": "out", "op": "search", "table": "stats", "by": "stats.n"}`))
			for user := range 6 {
				got += fmt.Sprint(scores(fmt.Sprintf(`{"id": "out", "op": "list", "table": "bought", "key": "%d"}`, user)))
			}
			return got == "[24 18 12 6]"+strings.Repeat("[4 3 2 1]", 6)
		})
	}
}
