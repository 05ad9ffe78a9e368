package kafka

import (
	"errors"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/internal/config"
)

func newProducer(t *testing.T, cluster *config.Kafka, options ...kgo.Opt) *kgo.Client {
	options = append(options, kgo.SeedBrokers(cluster.Brokers...), kgo.DefaultProduceTopic("t"), kgo.ProducerLinger(0))
	client := must(kgo.NewClient(options...))
	t.Cleanup(client.Close)
	return client
}

func send(t *testing.T, client *kgo.Client, records ...*kgo.Record) {
	t.Helper()
	check(t, client.ProduceSync(t.Context(), records...).FirstErr())
}

func grow(t *testing.T, client *kgo.Client, count int32) {
	request := kmsg.NewPtrCreatePartitionsRequest()
	request.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: "t", Count: count}}
	must(request.RequestWith(t.Context(), client))
}

func TestOnlyCommittedRecordsAreApplied(t *testing.T) {
	_, cluster := startBroker(t, 1)
	random, plain := rand.New(rand.NewPCG(1, 2)), newProducer(t, cluster)
	producers := []*kgo.Client{
		newProducer(t, cluster, kgo.TransactionalID("x")), newProducer(t, cluster, kgo.TransactionalID("y")),
	}
	topic := open(t, cluster)
	live := follow(t, topic, nil)
	var want []string
	for round := range 12 {
		commits := []bool{random.IntN(2) == 0, random.IntN(2) == 0}
		for _, p := range producers {
			check(t, p.BeginTransaction())
		}
		for i := range 6 { // large enough for a transaction to span fetches
			value, who := fmt.Sprintf("%d.%d%9000s", round, i, ""), i%3
			send(t, append(producers, plain)[who], kgo.StringRecord(value))
			if who == 2 || commits[who] {
				want = append(want, value)
			}
		}
		for who, p := range producers {
			check(t, p.EndTransaction(t.Context(), kgo.TransactionEndTry(commits[who])))
		}
	}
	check(t, producers[0].BeginTransaction())
	send(t, producers[0], kgo.StringRecord("open"))
	live.expect(want...)
	follow(t, topic, nil).expect(want...)
	if lag := live.Status().Lag; lag != 0 {
		t.Errorf("an open transaction makes a lag of %d", lag)
	}
	if at := must(PositionAt(t.Context(), cluster, "t", time.Now().Add(time.Second))); at.Offsets[0] != 12*8 {
		t.Errorf("the position %v passes the open transaction", at.Offsets)
	}
	check(t, producers[0].EndTransaction(t.Context(), kgo.TryCommit))
	live.expect(append(want, "open")...)
}

func TestAKeysUpdatesStayInOrderAsPartitionsAreAdded(t *testing.T) {
	_, cluster := startBroker(t, 1)
	live := follow(t, open(t, cluster), nil)
	const keys, rounds = 40, 5
	began, sent := time.Now().Add(-time.Minute), 0
	for _, count := range []int32{1, 2, 3, 5} { // keys move among the old partitions too
		grow(t, newProducer(t, cluster), count)
		producer := newProducer(t, cluster)
		for range rounds {
			var records []*kgo.Record
			for key := range keys {
				sent++
				records = append(records, &kgo.Record{
					Key: fmt.Append(nil, key), Value: fmt.Appendf(nil, "%0400d", sent),
					Timestamp: began.Add(time.Duration(sent) * time.Millisecond),
				})
			}
			send(t, producer, records...)
		}
		eventually(t, "every record", func() bool { return len(live.caughtUp()) == sent })
	}
	for name, f := range map[string]*follower{"live": live, "replay": follow(t, open(t, cluster), nil)} {
		latest, messages := map[string]int{}, f.caughtUp()
		for _, m := range messages {
			number := must(strconv.Atoi(string(m.Value)))
			if number < latest[string(m.Key)] {
				t.Fatalf("%s: update %d of key %s came after %d", name, number, m.Key, latest[string(m.Key)])
			}
			latest[string(m.Key)] = number
		}
		if len(messages) != sent || slices.Max(slices.Collect(maps.Values(latest))) != sent {
			t.Errorf("%s: read %d of %d", name, len(messages), sent)
		}
	}
}

func TestARecordFromTheFutureDoesNotHoldItsPartitionBack(t *testing.T) {
	_, cluster := startBroker(t, 2)
	moved := recordAt(1, "k", "newer")
	moved.Partition = 1
	producer := newProducer(t, cluster, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	send(t, producer, recordAt(-600, "other", "ahead"), recordAt(2, "k", "older"), moved)
	follow(t, open(t, cluster), nil).expect("ahead", "older", "newer")
}

// growAndSend sends each of 40 keys once at each count of partitions, with the count as its value.
func growAndSend(t *testing.T, cluster *config.Kafka, at func(count int32) time.Time, counts ...int32) {
	for _, count := range counts {
		grow(t, newProducer(t, cluster), count)
		var records []*kgo.Record
		for key := range 40 {
			records = append(records, &kgo.Record{Key: fmt.Append(nil, key), Value: fmt.Append(nil, count), Timestamp: at(count)})
		}
		send(t, newProducer(t, cluster), records...)
	}
}

func TestThePartitionerBreaksTiesOfTimestamps(t *testing.T) {
	_, cluster := startBroker(t, 2)
	now := time.Now()
	growAndSend(t, cluster, func(int32) time.Time { return now }, 2, 3) // some keys move to a lower partition
	latest := map[string]string{}
	for _, m := range follow(t, open(t, cluster), nil).caughtUp() {
		latest[string(m.Key)] = string(m.Value)
	}
	if len(latest) != 40 || slices.Contains(slices.Collect(maps.Values(latest)), "2") {
		t.Errorf("the keys end as %v", latest)
	}
}

// reversedBy returns a topic whose keys have earlier timestamps after it has grown.
func reversedBy(t *testing.T, d time.Duration) *Topic {
	_, cluster := startBroker(t, 1)
	now := time.Now()
	growAndSend(t, cluster, func(count int32) time.Time { return now.Add(-time.Duration(count) * d) }, 1, 2)
	return open(t, cluster)
}

func TestTimestampsThatReverseAMovedKeyAreAGap(t *testing.T) {
	topic := reversedBy(t, time.Hour)
	err := follow(t, topic, nil).CatchUp(t.Context(), waitTimeout)
	if gap, ok := errors.AsType[*GapError](err); !ok || !strings.Contains(gap.Cause, "moved from partition 0 to 1") {
		t.Errorf("event times gave %v", err)
	}
	for _, o := range []FollowOptions{{Versioned: true}, {SkipGap: func(*GapError) {}}} {
		if got := len(followWith(t, topic, o).caughtUp()); got != 80 {
			t.Errorf("read %d of 80 with %+v", got, o)
		}
	}
}

func TestReversalsAreFoundUnderEachCommonPartitioner(t *testing.T) {
	crc := func(key []byte, n int) int { return int(crc32.ChecksumIEEE(key) % uint32(n)) }
	fnv1a := func(key []byte) uint32 { h := fnv.New32a(); h.Write(key); return h.Sum32() }
	for name, hasher := range map[string]kgo.PartitionerHasher{"librdkafka": crc, "Sarama": kgo.SaramaCompatHasher(fnv1a)} {
		t.Run(name, func(t *testing.T) {
			_, cluster := startBroker(t, 1)
			now := time.Now()
			for _, count := range []int32{1, 3} {
				grow(t, newProducer(t, cluster), count)
				var records []*kgo.Record
				for key := range 40 {
					at := now.Add(-time.Duration(count) * time.Hour)
					records = append(records, &kgo.Record{Key: fmt.Append(nil, key), Value: []byte("x"), Timestamp: at})
				}
				send(t, newProducer(t, cluster, kgo.RecordPartitioner(kgo.StickyKeyPartitioner(hasher))), records...)
			}
			err := follow(t, open(t, cluster), nil).CatchUp(t.Context(), waitTimeout)
			if gap, ok := errors.AsType[*GapError](err); !ok || !strings.Contains(gap.Cause, "moved from partition 0") {
				t.Errorf("event times gave %v", err)
			}
		})
	}
}

func TestReversalsAreFoundAmongMoreKeysThanAreRemembered(t *testing.T) {
	sent := func(count int, millis int64) (messages []Message) {
		for key := range 40 {
			m := kafka.Message{Key: fmt.Append(nil, key)}
			partition := kafka.Murmur2Balancer{}.Balance(m, []int{0, 1}[:count]...)
			messages = append(messages, Message{Key: m.Key, Partition: partition, Millis: millis})
		}
		return messages
	}
	reversed := func(messages []Message) *reversal {
		keys := moves{room: 1}
		keys.setPartitions([]int{0, 1}, nil)
		return keys.check(append([]Message{{Key: []byte("the one that is remembered")}}, messages...), true)
	}
	if r := reversed(append(sent(1, 0), sent(2, 5000)...)); r != nil {
		t.Errorf("in order: %v", r)
	}
	if r := reversed(append(sent(2, 0), sent(1, 5000)...)); r == nil || r.by() != 5*time.Second {
		t.Errorf("reversed: %v", r)
	}
}

func TestHeldChunksKeepTheirPartitionerAsTheTopicGrows(t *testing.T) {
	var sent []Message
	for i := range 200 {
		key := fmt.Append(nil, i)
		sent = append(sent, Message{Key: key, Partition: int(crc32.ChecksumIEEE(key) % 2), Millis: int64(1000 * i)})
	}
	keys := moves{room: 1}
	keys.setPartitions([]int{0, 1}, nil)
	keys.learn(sent)
	keys.setPartitions([]int{0, 1, 2}, map[int]*chunk{0: {messages: sent}})
	if r := keys.check(sent, true); r != nil || !keys.known() {
		t.Errorf("in order: %v", r)
	}
}

func TestAReversalThatAStaleProducerExplainsIsAWarning(t *testing.T) {
	var doubt string
	followWith(t, reversedBy(t, time.Second), FollowOptions{Warn: func(_, text string) { doubt = text }}).caughtUp()
	if !strings.Contains(doubt, "stamped 1s after") {
		t.Errorf("a producer that may have been stale gave the warning %q", doubt)
	}
}

func TestAPickedMessageWaitsForRecordsThatItsReaderHasNotHeardOf(t *testing.T) {
	_, cluster := startBroker(t, 2)
	event := kgo.StringRecord("event")
	event.Partition = 1
	send(t, newProducer(t, cluster, kgo.RecordPartitioner(kgo.ManualPartitioner())), event)
	r := &Reader{progress: newProgress(position.Position{}, slog.New(slog.DiscardHandler)), topic: open(t, cluster)}
	r.options.AfterAll = func(m Message) bool { return m.Schema == "update" }
	r.setPartitions([]int{0, 1})
	r.setChecked(0)
	r.setChecked(1)
	for schema, waits := range map[string]bool{"update": true, "events": false} {
		c := &chunk{messages: []Message{{Schema: schema}}, times: []int64{time.Now().UnixMilli()}, next: 1}
		c.ends = r.endsAfter(t.Context(), []*chunk{c}, new(placement))
		m := merger{heads: map[int]*chunk{0: c}}
		if taken, _ := m.take(); (len(taken) == 0) != waits {
			t.Errorf("%s: %d messages were applied before the other partition's", schema, len(taken))
		}
	}
}
