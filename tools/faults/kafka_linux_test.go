package faults

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

// streamed is a table with the rows a and b, and its topic of one partition.
type streamed struct {
	*testbin.Project
	t      *testing.T
	broker *kfake.Cluster
	yaml   string
}

func newStreamed(t *testing.T) streamed {
	t.Parallel()
	broker := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t")))
	t.Cleanup(broker.Close)
	yaml := fmt.Sprintf("kafka: {brokers: [%q]}\ntables:\n  t: {kind: kv, key: id, source: t.csv, stream: {topic: t}}\n",
		broker.ListenAddrs()[0])
	p := testbin.New(t, map[string]string{"trawl.yaml": yaml, "t.csv": "id\na\nb\n"})
	p.Run("build")
	return streamed{p, t, broker, yaml}
}

func (s streamed) client(options ...kgo.Opt) *kgo.Client {
	c := must(kgo.NewClient(append(options, kgo.SeedBrokers(s.broker.ListenAddrs()...), kgo.DefaultProduceTopic("t"))...))
	s.t.Cleanup(c.Close)
	return c
}

// send produces upserts or, without whole, tombstones.
func (s streamed) send(c *kgo.Client, whole bool, keys ...string) {
	var records []*kgo.Record
	for _, key := range keys {
		records = append(records, &kgo.Record{Key: []byte(key)})
		if whole {
			records[len(records)-1].Value = fmt.Appendf(nil, `{"id": %q}`, key)
		}
	}
	check(c.ProduceSync(s.t.Context(), records...).FirstErr())
	time.Sleep(2 * time.Millisecond) // Kafka's times are whole milliseconds
}

// wantRows looks at a replay, as a new replica has it.
func (s streamed) wantRows(want string) {
	s.t.Helper()
	rows := strings.NewReplacer(`{"id":"`, "", `"}`, "").Replace(s.Run("export", "t").Stdout)
	if got := strings.Join(strings.Fields(rows), " "); got != want {
		s.t.Errorf("the rows are %q, want %q", got, want)
	}
}

func TestAnAbortedTransactionChangesNoRow(t *testing.T) {
	s := newStreamed(t)
	c := s.client(kgo.TransactionalID("sink"))
	for key, end := range map[string]kgo.TransactionEndTry{"a": kgo.TryAbort, "b": kgo.TryCommit} {
		check(c.BeginTransaction())
		s.send(c, false, key)
		check(c.EndTransaction(t.Context(), end))
	}
	s.wantRows("a")
}

func TestTombstonesWithKeysInJSONDeleteTheirRows(t *testing.T) {
	s := newStreamed(t)
	s.send(s.client(), false, `{"id":"a"}`, `"b"`)
	s.wantRows("")
}

func TestRowsStayDeletedAfterAPartitionIsAdded(t *testing.T) {
	s := newStreamed(t)
	keys := strings.Fields(series(5000, "#", " "))
	s.send(s.client(kgo.ProducerBatchMaxBytes(1024)), true, keys...)
	request := kmsg.NewPtrCreatePartitionsRequest()
	request.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: "t", Count: 2}}
	must(request.RequestWith(t.Context(), s.client()))
	s.send(s.client(), false, keys...)
	s.wantRows("a b")
}

func TestNothingIsPublishedOverRecordsThatATopicHasLost(t *testing.T) {
	s := newStreamed(t)
	asOf := time.Now().Add(-time.Second).UTC().Format(time.RFC3339)
	s.send(s.client(), true, "lost", "kept")
	check(s.broker.DeleteRecords("t", 0, 1))
	for words, args := range map[string][]string{"a gap": {"snapshot"}, "does not reach back": {"build", "--as-of", asOf}} {
		if r := s.Try(args...); r.Status != 1 || !strings.Contains(r.Stderr, words) {
			t.Errorf("%s gave %+v", args[0], r)
		}
	}
}

func TestATopicThatWasRecreatedAndHasRegrownIsNoticed(t *testing.T) {
	s := newStreamed(t)
	s.send(s.client(), true, "c")
	s.Run("snapshot")
	remove, create := kmsg.NewPtrDeleteTopicsRequest(), kmsg.NewPtrCreateTopicsRequest()
	remove.TopicNames, remove.Topics = []string{"t"}, []kmsg.DeleteTopicsRequestTopic{{Topic: new("t")}}
	create.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: "t", NumPartitions: 1, ReplicationFactor: 1}}
	must(remove.RequestWith(t.Context(), s.client()))
	must(create.RequestWith(t.Context(), s.client()))
	s.send(s.client(), true, "d", "e")
	s.Refused([]string{"export", "t"}, "truncated or recreated")
}

func TestTwoTablesDoNotShareATopicByMistake(t *testing.T) {
	s := newStreamed(t)
	s.Write("trawl.yaml", s.yaml+"  u: {kind: kv, key: id, stream: {topic: t}}")
	s.Refused([]string{"check"}, "shared")
}
