package kafka

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

const waitTimeout = 30 * time.Second

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startBroker(t *testing.T, partitions int32, options ...kfake.Opt) (*kfake.Cluster, *config.Kafka) {
	t.Parallel()
	broker := must(kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(1), kfake.SeedTopics(partitions, "t")}, options...)...))
	t.Cleanup(broker.Close)
	return broker, &config.Kafka{Brokers: broker.ListenAddrs()}
}

func open(t *testing.T, cluster *config.Kafka) *Topic {
	topic := must(Open(cluster, "t"))
	t.Cleanup(topic.Close)
	return topic
}

func produce(t *testing.T, topic *Topic, values ...string) {
	t.Helper()
	var messages []Message
	for _, v := range values {
		messages = append(messages, Message{Key: []byte("k"), Value: []byte(v)})
	}
	check(t, topic.Produce(t.Context(), messages))
}

// follower is a reader with all that it has read.
type follower struct {
	*Reader
	t        *testing.T
	mu       sync.Mutex
	messages []Message
	at       position.Position
}

func follow(t *testing.T, topic *Topic, from map[int]int64) *follower {
	return followWith(t, topic, FollowOptions{From: position.Position{Offsets: from}})
}

func followWith(t *testing.T, topic *Topic, o FollowOptions) *follower {
	f := &follower{t: t}
	o.Logger = slog.New(slog.DiscardHandler)
	f.Reader = topic.Follow(o, func(messages []Message, after position.Position) error {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.messages = append(f.messages, messages...)
		f.at = after
		return nil
	})
	t.Cleanup(f.Stop)
	return f
}

func (f *follower) caughtUp() []Message {
	f.t.Helper()
	check(f.t, f.CatchUp(f.t.Context(), waitTimeout))
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.messages)
}

func (f *follower) expect(want ...string) {
	f.t.Helper()
	var got []string
	for _, m := range f.caughtUp() {
		got = append(got, string(m.Value))
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("read %q, want %q", got, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never saw %s", what)
		}
	}
}

func TestReadingStartsInsideABatch(t *testing.T) {
	_, cluster := startBroker(t, 1)
	topic := open(t, cluster)
	produce(t, topic, "a", "b", "c")
	f := follow(t, topic, map[int]int64{0: 2})
	f.expect("c")
	produce(t, topic, "d")
	f.expect("c", "d")
}

func TestKeysGoWhereJavaWouldPutThem(t *testing.T) {
	_, cluster := startBroker(t, 7)
	topic := open(t, cluster)
	var messages []Message
	for i := range 200 {
		messages = append(messages, Message{Key: fmt.Append(nil, i)})
	}
	check(t, topic.Produce(t.Context(), messages))
	read, java := follow(t, topic, nil).caughtUp(), kgo.StickyKeyPartitioner(nil).ForTopic("t")
	if len(read) != len(messages) {
		t.Fatalf("read %d messages", len(read))
	}
	for _, m := range read {
		if want := java.Partition(&kgo.Record{Key: m.Key}, 7); m.Partition != want || m.Value != nil {
			t.Errorf("%+v belongs in partition %d, with no value", m, want)
		}
	}
}

func TestAMessageTooLargeIsRefusedByName(t *testing.T) {
	_, cluster := startBroker(t, 1)
	err := open(t, cluster).Produce(t.Context(), []Message{{Key: []byte("big"), Value: make([]byte, messageBytes)}})
	if err == nil || fault.From(err).Code != fault.TooLarge || !strings.Contains(err.Error(), `"big"`) {
		t.Fatal(err)
	}
}

func TestATopicsOwnSizeLimitIsNamed(t *testing.T) {
	_, cluster := startBroker(t, 1, kfake.BrokerConfigs(map[string]string{"message.max.bytes": "1000"}))
	err := open(t, cluster).Produce(t.Context(), []Message{{Key: []byte("big"), Value: make([]byte, 2000)}})
	if err == nil || fault.From(err).Code != fault.TooLarge || !strings.Contains(err.Error(), "max.message.bytes") {
		t.Fatal(err)
	}
}

func TestAMessageLargerThanAFetchIsRead(t *testing.T) {
	_, cluster := startBroker(t, 1, kfake.BrokerConfigs(map[string]string{"message.max.bytes": "8000000"}))
	topic, large := open(t, cluster), strings.Repeat("x", 2*mostFetchBytes)
	topic.writer.BatchBytes = 4 * mostFetchBytes // as another producer's may be
	produce(t, topic, large)
	produce(t, topic, "small")
	if got := follow(t, topic, nil).caughtUp(); len(got) != 2 || string(got[0].Value) != large {
		t.Fatalf("read %d messages", len(got))
	}
}

func TestABacklogOfTinyBatchesIsFetchedAFewAtATime(t *testing.T) {
	const records = 6 * batchesPerFetch
	_, cluster := startBroker(t, 1)
	producer := must(kgo.NewClient(kgo.SeedBrokers(cluster.Brokers...), kgo.DefaultProduceTopic("t"), kgo.ProducerLinger(0)))
	defer producer.Close()
	for range records {
		check(t, producer.ProduceSync(t.Context(), kgo.StringRecord("a")).FirstErr())
	}
	topic, size := open(t, cluster), int64(leastFetchBytes)
	for offset := int64(0); offset < records; {
		f := must(topic.fetch(t.Context(), 0, offset, size, 0))
		if f.batches == 0 || f.batches > 2*batchesPerFetch {
			t.Fatalf("a fetch of %d bytes gave %d batches", size, f.batches)
		}
		offset, size = f.next, f.nextSize(size)
	}
	if large := (fetched{batches: 1, end: 9}); large.nextSize(size) <= size {
		t.Error("fetches of large batches do not grow")
	}
}

func TestThePartitionsLeaderChanges(t *testing.T) {
	broker, cluster := startBroker(t, 1, kfake.NumBrokers(2))
	topic := open(t, cluster)
	f := follow(t, topic, nil)
	for _, leader := range []int32{0, 1, 0} {
		check(t, broker.MoveTopicPartition("t", 0, leader))
		produce(t, topic, fmt.Sprint(leader))
	}
	f.expect("0", "1", "0")
}

func TestAThrottledReaderSaysSoAndGoesOn(t *testing.T) {
	broker, cluster := startBroker(t, 1)
	var lifted atomic.Bool
	broker.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		return request.ResponseKind(), nil, !lifted.Load()
	})
	topic := open(t, cluster)
	produce(t, topic, "a")
	f := follow(t, topic, nil)
	eventually(t, "the cause", func() bool { return strings.Contains(f.Status().Error, "quota") })
	lifted.Store(true)
	f.expect("a")
}

func TestAStaleLeadersRefusalRewindsNothing(t *testing.T) {
	broker, cluster := startBroker(t, 1)
	topic := open(t, cluster)
	produce(t, topic, "a", "b")
	broker.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: "t", Partitions: []kmsg.FetchResponseTopicPartition{{ErrorCode: kerr.OffsetOutOfRange.Code}}}}
		return response, nil, true
	})
	f := follow(t, topic, map[int]int64{0: 1})
	f.expect("b")
	if gaps := f.Status().Gaps; len(gaps) > 0 {
		t.Errorf("the gaps are %q", gaps)
	}
}

func TestNewPartitionsAreRead(t *testing.T) {
	_, cluster := startBroker(t, 1)
	f := follow(t, open(t, cluster), nil)
	f.expect()
	client := newProducer(t, cluster, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	grow(t, client, 2)
	check(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Partition: 1, Value: []byte("a")}).FirstErr())
	eventually(t, "the new partition's record", func() bool { return len(f.caughtUp()) > 0 })
	f.expect("a")
}

func TestABrokerGoesAwayAndReturns(t *testing.T) {
	t.Parallel()
	address, dir := testbin.FreeAddress(t), t.TempDir()
	start := func() *kfake.Cluster {
		port := int(netip.MustParseAddrPort(address).Port())
		return must(kfake.NewCluster(kfake.Ports(port), kfake.DataDir(dir), kfake.SeedTopics(1, "t")))
	}
	broker, cluster := start(), &config.Kafka{Brokers: []string{address}}
	topic := open(t, cluster)
	produce(t, topic, "a")
	f := follow(t, topic, nil)
	f.expect("a")
	broker.Close()
	eventually(t, "an error", func() bool { return f.Status().Error != "" })
	if err := f.CatchUp(t.Context(), 100*time.Millisecond); err == nil || fault.From(err).Code != fault.Unavailable {
		t.Fatalf("catching up with no broker: %v", err)
	}
	defer start().Close()
	produce(t, open(t, cluster), "b")
	f.expect("a", "b")
	eventually(t, "a recovery", func() bool { return f.Status().Error == "" })
}

func TestPositionAt(t *testing.T) {
	_, cluster := startBroker(t, 2)
	client := must(kgo.NewClient(kgo.SeedBrokers(cluster.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner())))
	defer client.Close()
	noon := time.Now().Add(-time.Hour)
	for _, r := range []struct{ partition, minutes int32 }{{0, -2}, {0, 1}, {0, 2}, {1, -3}, {1, -1}} {
		at := noon.Add(time.Duration(r.minutes) * time.Minute)
		check(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Partition: r.partition, Timestamp: at}).FirstErr())
	}
	if got := must(PositionAt(t.Context(), cluster, "t", noon)); got.Topic != "t" || got.Offsets[0] != 1 || got.Offsets[1] != 2 {
		t.Fatalf("got %+v", got)
	}
}

func TestTLSAndSASL(t *testing.T) {
	site := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1
	site.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	check(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}), 0o600))
	for _, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		t.Run(mechanism, func(t *testing.T) {
			_, cluster := startBroker(t, 1, kfake.TLS(&tls.Config{Certificates: site.TLS.Certificates}),
				kfake.EnableSASL(), kfake.Superuser(strings.ToUpper(mechanism), "me", "secret"))
			cluster.TLS, cluster.SASL = &config.KafkaTLS{CA: ca}, &config.SASL{Mechanism: mechanism, Username: "me", Password: "secret"}
			topic := open(t, cluster)
			produce(t, topic, "a")
			follow(t, topic, nil).expect("a")

			cluster.SASL.Password = "mistaken"
			if _, err := PositionAt(t.Context(), cluster, "t", time.Now()); err == nil || strings.Contains(err.Error(), "mistaken") {
				t.Fatalf("with the wrong password: %v", err)
			}
		})
	}
}

// kcat is librdkafka, so both its broker and its producer are independent of ours.
func TestAgainstKcat(t *testing.T) {
	t.Parallel()
	kcat := testenv.Program(t, "kcat")
	broker := testbin.Start(t, exec.Command(kcat, "-b", "", "-X", "test.mock.num.brokers=1", "-C", "-t", "t", "-u", "-f", "read %s\n"))
	var address string
	broker.Await(func() bool {
		address = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(broker.Log())
		return address != ""
	})
	for _, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		producer := exec.CommandContext(t.Context(), kcat, "-b", address, "-P", "-t", "t", "-K:", "-Z", "-z", codec, "-X", "partitioner=murmur2")
		producer.Stdin = strings.NewReader("k:" + strings.Repeat(codec, 99) + "\nk:\n")
		if out, err := producer.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	topic := open(t, &config.Kafka{Brokers: []string{address}})
	produce(t, topic, "ours")
	var want []string
	for _, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		want = append(want, strings.Repeat(codec, 99), "")
	}
	follow(t, topic, nil).expect(append(want, "ours")...)
	broker.Await(func() bool { return strings.Contains(broker.Log(), "read ours") })
}
