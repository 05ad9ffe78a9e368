package node

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/trawl/trawl/engine/build"
)

const streamConfig = `
kafka: {brokers: [%q]}
tables:
  t: {kind: kv, source: t.csv, key: id, fields: {price: int}, stream: {topic: t}}
`

type streamFixture struct {
	*fixture
	broker   *kfake.Cluster
	producer *kgo.Client
}

func newStreamFixture(t testing.TB, partitions int32) streamFixture {
	broker := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, "t")))
	t.Cleanup(broker.Close)
	producer := must(kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.DefaultProduceTopic("t"), kgo.ProducerLinger(0)))
	t.Cleanup(producer.Close)
	return streamFixture{newFixture(t, fmt.Sprintf(streamConfig, broker.ListenAddrs()[0]), "id,price\na,1\nb,2"), broker, producer}
}

func (f streamFixture) produce(key string, value []byte) {
	f.t.Helper()
	f.check(f.producer.ProduceSync(f.t.Context(), &kgo.Record{Key: []byte(key), Value: value}).FirstErr())
}

func (f streamFixture) awaitRows(want string) {
	f.t.Helper()
	f.eventually(want, func() bool { return f.rows("t") == want })
}

func TestAStreamIsAppliedAndSurvivesTheLifeCycle(t *testing.T) {
	t.Parallel()
	f := newStreamFixture(t, 3)
	f.produce("c", []byte("\xff not JSON"))
	f.produce("c", []byte(`{"id": "c", "price": 3}`))
	f.produce("a", nil)
	f.update("t", `{"id": "d", "price": 4}`)
	f.awaitRows("b price:2, c price:3, d price:4")
	if kept := f.deadLettersOf("t"); len(kept) != 1 || string(kept[0].ValueBase64) != "\xff not JSON" || !strings.HasPrefix(kept[0].From, "topic t, partition") {
		t.Fatalf("the dead letters are %+v", kept)
	}

	f.fold("t")
	f.shut()
	f.produce("c", nil)
	f.restart() // ready means caught up, from the checkpoint's offsets
	f.expectRows("t", "b price:2, d price:4")
	if s := f.status("t"); s.Unfolded != 1 || s.Stream.Lag != 0 {
		t.Fatalf("the status is %+v", s)
	}

	f.snapshot()
	f.reload()
	if s := f.status("t"); s.Unfolded != 0 || s.Rows != 2 {
		t.Fatalf("after a snapshot the status is %+v", s)
	}
	f.rebuildWith("a,1\nb,5")
	f.reload()
	f.expectRows("t", "b price:5, d price:4")

	time.Sleep(2 * time.Millisecond) // Kafka's times are whole milliseconds
	f.build(build.Options{AsOf: time.Now()})
	f.reload()
	f.expectRows("t", "a price:1, b price:5")
}

func TestATableKeepsItsLoggedUpdatesWhenItGainsAStream(t *testing.T) {
	t.Parallel()
	f := newStreamFixture(t, 1)
	withStream := string(must(os.ReadFile(f.path("trawl.yaml"))))
	f.write("trawl.yaml", strings.Replace(withStream, ", stream: {topic: t}", "", 1))
	f.build(build.Options{})
	f.reload()
	f.update("t", `{"id": "a", "_op": "delete"}`, `{"id": "c", "price": 3}`)
	f.produce("c", []byte(`{"id": "c", "price": 4}`))
	f.write("trawl.yaml", withStream)
	f.build(build.Options{})
	f.reload()
	f.expectRows("t", "b price:2, c price:4")
}

func TestAStreamNeverGoesBackThroughSwapsAndFolds(t *testing.T) {
	t.Parallel()
	f := newStreamFixture(t, 2)
	var seen [3]float64
	f.underChurn(func(worker, round int) error {
		if _, err := f.Update(t.Context(), "t", fmt.Appendf(nil, `{"id": %d, "price": %d}`, worker, round+1)); err != nil {
			return err
		}
		price, err := f.price(worker)
		if err == nil && max(price, 0) < seen[worker] {
			return fmt.Errorf("a price went back from %v to %v", seen[worker], price)
		}
		seen[worker] = price
		return err
	})
}

func TestNoSwapOrRestartBringsARowBackWhileTheBrokerIsDown(t *testing.T) {
	t.Parallel()
	f := newStreamFixture(t, 1)
	f.produce("a", nil)
	var down atomic.Bool
	f.broker.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		f.broker.KeepControl()
		return nil, io.EOF, down.Load()
	})
	options := Options{Config: f.config(), StreamTimeout: time.Second}
	f.shut()
	f.Node = must(Open(t.Context(), options))
	f.eventually("a start", func() bool { return f.Ready() == nil })

	down.Store(true)
	f.rebuildWith("a,1\nb,5")
	if err := f.Reload(t.Context()); !errors.Is(err, errBehind) {
		t.Fatalf("the swap gave %v", err)
	}
	f.expectRows("t", "b price:2")

	f.shut()
	f.Node = must(Open(t.Context(), options))
	if err := f.Reload(t.Context()); !errors.Is(err, errBehind) || f.Ready() == nil {
		t.Fatalf("the restart gave %v, and readiness %v", err, f.Ready())
	}

	down.Store(false)
	f.eventually("a recovery", func() bool { return f.Ready() == nil })
	f.expectRows("t", "b price:5")
}
