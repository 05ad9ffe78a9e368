package node

import (
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// newEmptyStreamFixture serves a table t that has had no other settings.
func newEmptyStreamFixture(t *testing.T, settings string, partitions int32, topic map[string]string) streamFixture {
	broker := must(kfake.NewCluster(kfake.NumBrokers(1)))
	t.Cleanup(broker.Close)
	if err := broker.CreateTopic("t", partitions, topic); err != nil {
		t.Fatal(err)
	}
	producer := must(kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.DefaultProduceTopic("t"), kgo.ProducerLinger(0)))
	t.Cleanup(producer.Close)
	yaml := fmt.Sprintf("kafka: {brokers: [%q]}\ntables: {t: {%s, stream: {topic: t}}}", broker.ListenAddrs()[0], settings)
	return streamFixture{newFixture(t, yaml, ""), broker, producer}
}

func TestCompactionIsAGapWhereTheLastRecordDoesNotReplaceTheOthers(t *testing.T) {
	const rows, lists = "kind: kv, key: id, fields: {a: int, b: int}", "kind: kvv, key: id, value: a"
	for name, c := range map[string]struct {
		settings, key, second string
		gap                   bool
	}{
		"upserts":       {rows, "k", `{"id": "k", "a": 1}`, false},
		"a patch":       {rows, "k", `{"id": "k", "b": 2, "_op": "patch"}`, true},
		"events":        {"kind: kv, key: id, counts: {n: {window: 1h}}", "k", `{"id": "k"}`, true},
		"two entries":   {lists, "k", `{"id": "k", "a": 2}`, true},
		"keyed entries": {lists, `{"id": "k", "a": 1}`, `{"id": "k", "a": 1}`, false},
		"a whole list":  {lists, "k", `{"id": "k", "_op": "replace", "_entries": [{"a": 2}]}`, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newEmptyStreamFixture(t, c.settings, 1, map[string]string{"cleanup.policy": "compact"})
			f.shut()
			f.produce(c.key, []byte(`{"id": "k", "a": 1}`))
			f.produce(c.key, []byte(c.second))
			f.produce("other", nil)
			f.broker.Compact()
			n, err := Open(t.Context(), Options{Config: f.config(), Role: OneShot})
			if err == nil {
				f.check(n.Close())
			}
			if !c.gap {
				f.check(err)
				return
			}
			if !errors.Is(err, errGap) {
				t.Fatalf("loading gave %v", err)
			}
			f.restartAtGap("does not replace them")
			f.acceptLoss("t")
			f.check(f.Ready())
		})
	}
}
