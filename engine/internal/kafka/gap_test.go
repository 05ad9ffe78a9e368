package kafka

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/internal/config"
)

func (f *follower) expectGap(words string, applied int) {
	f.t.Helper()
	eventually(f.t, "a gap", func() bool { return f.Gap() != nil })
	err := f.CatchUp(f.t.Context(), waitTimeout)
	if _, ok := errors.AsType[*GapError](err); !ok || !strings.Contains(f.Status().Gaps[0], words) {
		f.t.Fatalf("catching up gave %v, want a gap that says %q", err, words)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.messages) != applied {
		f.t.Fatalf("%d messages were applied, want %d", len(f.messages), applied)
	}
}

// expectLoss checks that a new reader stops at a gap, and what one that skips it reads.
func expectLoss(t *testing.T, cluster *config.Kafka, from position.Position, words string, left ...string) {
	t.Helper()
	stopped := followWith(t, open(t, cluster), FollowOptions{From: from})
	if err := stopped.CatchUp(t.Context(), waitTimeout); err == nil {
		t.Fatal("the reader caught up across a gap")
	}
	stopped.expectGap(words, 0)
	var skipped atomic.Int32
	f := followWith(t, open(t, cluster), FollowOptions{From: from, SkipGap: func(*GapError) { skipped.Add(1) }})
	f.expect(left...)
	if skipped.Load() == 0 {
		t.Error("no gap was reported")
	}
	followWith(t, open(t, cluster), FollowOptions{From: f.at}).expect()
}

func recreate(t *testing.T, broker *kfake.Cluster, partitions int32, settings map[string]string) {
	check(t, broker.DeleteTopic("t"))
	check(t, broker.CreateTopic("t", partitions, settings))
}

func recordAt(minutesAgo int, key, value string) *kgo.Record {
	r := &kgo.Record{Key: []byte(key), Timestamp: time.Now().Add(-time.Duration(minutesAgo) * time.Minute)}
	if value != "" {
		r.Value = []byte(value)
	}
	return r
}

func TestRetentionLeavesAGap(t *testing.T) {
	broker, cluster := startBroker(t, 1)
	topic := open(t, cluster)
	produce(t, topic, "a", "b")
	produce(t, topic, "c")
	check(t, broker.DeleteRecords("t", 0, 2))
	follow(t, topic, map[int]int64{0: 2}).expect("c")
	expectLoss(t, cluster, position.Position{Offsets: map[int]int64{0: 1}}, "offsets 1 to 1", "c")
}

func TestATruncatedOrRecreatedTopicIsAGap(t *testing.T) {
	a, b := *recordAt(9, "k", "a"), *recordAt(8, "k", "b")
	for name, c := range map[string]struct {
		now   []kgo.Record
		words string
		left  []string
	}{
		"truncated":         {[]kgo.Record{a}, "past its end", nil},
		"regrown as far":    {[]kgo.Record{a, *recordAt(1, "k", "x")}, "not the one", []string{"x"}},
		"regrown past that": {[]kgo.Record{*recordAt(3, "k", "a"), *recordAt(2, "k", "b"), *recordAt(1, "k", "x")}, "not the one", []string{"a", "b", "x"}},
	} {
		t.Run(name, func(t *testing.T) {
			broker, cluster := startBroker(t, 1)
			send(t, newProducer(t, cluster), new(a), new(b))
			live := follow(t, open(t, cluster), nil)
			live.expect("a", "b")
			built := must(PositionAt(t.Context(), cluster, "t", time.Now()))
			check(t, broker.DeleteTopic("t"))
			eventually(t, "an error", func() bool { return live.Status().Error != "" })
			check(t, broker.CreateTopic("t", 1, nil))
			producer := newProducer(t, cluster)
			for _, r := range c.now {
				send(t, producer, &r)
			}
			live.expectGap("truncated or recreated", 2)
			expectLoss(t, cluster, live.at, c.words, c.left...)
			expectLoss(t, cluster, built, c.words, c.left...)
		})
	}
}

func TestAPartitionThatIsGoneIsAGap(t *testing.T) {
	_, cluster := startBroker(t, 1)
	expectLoss(t, cluster, position.Position{Offsets: map[int]int64{1: 9, 2: 0}}, "no longer exists")
}

func TestATombstoneThatCompactionMayHaveRemovedIsAGap(t *testing.T) {
	broker, cluster := startBroker(t, 1)
	recreate(t, broker, 1, map[string]string{"cleanup.policy": "compact", "delete.retention.ms": "600000"})
	producer := newProducer(t, cluster)
	for _, r := range []*kgo.Record{
		recordAt(30, "a", "1"), recordAt(20, "b", ""), recordAt(5, "c", "2"), recordAt(4, "d", "3"),
		recordAt(3, "d", "4"), recordAt(2, "e", "5"),
	} {
		send(t, producer, r)
	}
	broker.Compact()
	expectLoss(t, cluster, position.Position{}, "tombstones may be gone", "1", "2", "4", "5")
	// The later hole is too young to have held a tombstone, and so are both for a recent position.
	follow(t, open(t, cluster), map[int]int64{0: 2}).expect("2", "4", "5")
	followWith(t, open(t, cluster), FollowOptions{From: position.Position{ReadAt: time.Now()}}).expect("1", "2", "4", "5")
}

func TestAHoleInATopicWhoseSettingsAreHiddenIsAWarning(t *testing.T) {
	broker, cluster := startBroker(t, 1)
	recreate(t, broker, 1, map[string]string{"cleanup.policy": "compact"})
	producer := newProducer(t, cluster)
	for _, r := range []*kgo.Record{recordAt(4, "a", "1"), recordAt(3, "b", "2"), recordAt(2, "b", "3"), recordAt(1, "c", "4")} {
		send(t, producer, r)
	}
	broker.Compact()
	broker.ControlKey(int16(kmsg.DescribeConfigs), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		response := request.ResponseKind().(*kmsg.DescribeConfigsResponse)
		response.Resources = []kmsg.DescribeConfigsResponseResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "t", ErrorCode: kerr.TopicAuthorizationFailed.Code,
		}}
		return response, nil, true
	})
	var warned atomic.Bool
	warn := func(_, text string) { warned.Store(strings.Contains(text, "DescribeConfigs")) }
	followWith(t, open(t, cluster), FollowOptions{Warn: warn}).expect("1", "3", "4")
	if !warned.Load() {
		t.Error("the default was assumed in silence")
	}
}

func TestACompactedHoleIsCrossedInFewFetches(t *testing.T) {
	broker, cluster := startBroker(t, 1)
	recreate(t, broker, 1, map[string]string{"cleanup.policy": "compact"})
	records := []*kgo.Record{recordAt(0, "kept", "a")}
	for range 3000 {
		records = append(records, recordAt(0, "k", "old"))
	}
	producer := newProducer(t, cluster, kgo.ManualFlushing(), kgo.ProducerBatchCompression(kgo.NoCompression()))
	for _, batch := range [][]*kgo.Record{records, {recordAt(0, "k", "new")}, {recordAt(0, "z", "z")}} {
		for _, r := range batch {
			producer.Produce(t.Context(), r, nil)
		}
		check(t, producer.Flush(t.Context()))
	}
	broker.Compact()
	c := newCursor(open(t, cluster), 0, position.Position{Offsets: map[int]int64{0: 1}, ReadAt: time.Now()}, nil)
	var fetches atomic.Int32
	broker.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fetches.Add(1)
		// Kafka's cleaner leaves a batch its last offset, so it answers for all that it had. kfake's shortens it.
		// A fetch reads one segment, which may end with that batch.
		if p := &request.(*kmsg.FetchRequest).Topics[0].Partitions[0]; p.FetchOffset < int64(len(records)) {
			p.FetchOffset, p.PartitionMaxBytes = 0, 1
		}
		return nil, nil, false
	})
	var first fetched
	for len(first.messages) == 0 {
		first = must(c.advance(t.Context()))
	}
	if first.messages[0].Offset != 3001 || fetches.Load() > 20 {
		t.Errorf("reached offset %d in %d fetches", first.messages[0].Offset, fetches.Load())
	}
}

func TestATopicCannotVouchForATimeBeforeItsRetention(t *testing.T) {
	broker, cluster := startBroker(t, 1)
	producer := newProducer(t, cluster)
	send(t, producer, recordAt(50, "k", "a"))
	send(t, producer, recordAt(30, "k", "b"))
	ago := func(minutes time.Duration) time.Time { return time.Now().Add(-minutes * time.Minute) }
	older, newer := must(PositionAt(t.Context(), cluster, "t", ago(60))), must(PositionAt(t.Context(), cluster, "t", ago(45)))
	check(t, broker.DeleteRecords("t", 0, 1))
	must(PositionAt(t.Context(), cluster, "t", ago(20)))
	at, err := PositionAt(t.Context(), cluster, "t", ago(40))
	expired, ok := errors.AsType[*ExpiredError](err)
	if !ok || at.Offsets[0] != 1 || expired.CoveredBy(older) || !expired.CoveredBy(newer) {
		t.Fatalf("got %+v, %v", at, err)
	}
	check(t, broker.DeleteRecords("t", 0, 2))
	if _, err := PositionAt(t.Context(), cluster, "t", ago(20)); err == nil {
		t.Error("an emptied topic vouched for the past")
	}
	must(PositionAt(t.Context(), cluster, "t", time.Now()))
}

func TestATimeThatFallsInAHoleIsNotTakenToFollowIt(t *testing.T) {
	broker, cluster := startBroker(t, 1)
	recreate(t, broker, 1, map[string]string{"cleanup.policy": "compact", "delete.retention.ms": "600000"})
	producer := newProducer(t, cluster)
	for _, r := range []*kgo.Record{recordAt(30, "a", "1"), recordAt(20, "b", ""), recordAt(5, "c", "2"), recordAt(2, "d", "3")} {
		send(t, producer, r)
	}
	broker.Compact()
	_, err := PositionAt(t.Context(), cluster, "t", time.Now().Add(-25*time.Minute))
	if _, expired := errors.AsType[*ExpiredError](err); !expired {
		t.Errorf("a time before a tombstone that is gone gave %v", err)
	}
	for minutes, compacted := range map[time.Duration]bool{7: true, 3: false} {
		at := must(PositionAt(t.Context(), cluster, "t", time.Now().Add(-minutes*time.Minute)))
		f := followWith(t, open(t, cluster), FollowOptions{From: at})
		if first := f.caughtUp()[0]; first.Compacted != compacted || len(f.at.Compacted) > 0 {
			t.Errorf("from %d minutes ago it read %+v, up to %+v", minutes, first, f.at)
		}
	}
}
