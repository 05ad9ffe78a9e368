package proxy

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
)

func TestEveryShardWarnsOfWhatAnyMayHaveDropped(t *testing.T) {
	t.Parallel()
	broker := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "stats")))
	t.Cleanup(broker.Close)
	d := newDeployment(t, 2, shopTables+fmt.Sprintf(`  stats: {kind: kv, key: item, time: at, counts: {n: {window: 1h}}, stream: {topic: stats}}
kafka: {brokers: [%q]}`, broker.ListenAddrs()[0]))
	nodes := d.startReady(0, 1)
	must(nodes[0].node.Update(t.Context(), "stats", []byte(`{"item": 1, "at": "2024-05-01T11:00:00Z"}
{"item": 1, "at": "2024-05-09T11:00:00Z"}`)))
	for _, n := range nodes {
		warnings := func(now string) string {
			return fmt.Sprint(must(ask(n, `"now": "`+now+`", `+dagOf(`{"id": "out", "op": "search", "table": "stats"}`))).Warnings)
		}
		eventually(t, "the warning", func() bool {
			return warnings("2024-05-01T11:30:00Z") == "[table stats may have dropped what had not yet expired at the "+
				"request's now; it is whole after 2024-05-01T12:00:59.999999Z]"
		})
		if got := warnings("2024-05-01T12:01:00Z"); got != "[]" {
			t.Errorf("once the first event has run out, the warnings are %s", got)
		}
	}
}
