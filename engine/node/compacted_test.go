package node

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/ids"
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

// newCompactedFixture has a compacted topic, and a source with the row k. Its node is shut.
func newCompactedFixture(t *testing.T, stream string) streamFixture {
	t.Parallel()
	f := newEmptyStreamFixture(t, "kind: kv, key: id, fields: {a: int, b: int}", 1, map[string]string{"cleanup.policy": "compact"})
	f.shut()
	f.write("t.csv", "id,a,b\nk,0,0\n")
	f.reconfigure("kind: kv", "source: t.csv, on_conflict: source, kind: kv")
	f.reconfigure("topic: t", "topic: t"+stream)
	f.build(build.Options{AsOf: time.Now()})
	time.Sleep(2 * time.Millisecond) // Kafka's times are whole milliseconds
	return f
}

func (f streamFixture) reconfigure(from, to string) {
	f.write("trawl.yaml", strings.Replace(string(must(os.ReadFile(f.path("trawl.yaml")))), from, to, 1))
}

func (f streamFixture) patch(field string, to int) {
	f.produce("k", fmt.Appendf(nil, `{"id": "k", %q: %d, "_op": "patch"}`, field, to))
}

func (f streamFixture) compact() {
	f.produce("other", nil) // the last batch is left alone
	f.broker.Compact()
}

func TestNothingIsPublishedOverAPatchThatCompactionHasRemoved(t *testing.T) {
	f := newCompactedFixture(t, "")
	before := time.Now()
	f.patch("a", 1)
	f.patch("b", 2)
	f.compact()
	f.restartAtGap("does not replace them")
	f.write("t.csv", "id,a,b\nk,0,7\n")
	for name, o := range map[string]build.Options{"a build": {}, "a build as of before": {AsOf: before}} {
		_, err := build.Run(t.Context(), f.config(), o)
		f.expectFailure(name, err, "does not replace them")
	}

	time.Sleep(2 * time.Millisecond)
	asOf := time.Now()
	f.write("t.csv", "id,a,b\nk,1,2\n")
	must(build.Run(t.Context(), f.config(), build.Options{AsOf: asOf}))
	f.reload()
	f.expectRows("t", "k a:1 b:2")
}

func TestARebuildCarriesTheSnapshotPastWhatCompactionHasRemoved(t *testing.T) {
	f := newCompactedFixture(t, "")
	f.patch("b", 1)
	f.patch("b", 2)
	f.snapshot()
	f.compact()
	f.write("t.csv", "id,a,b\nk,0,0\nl,3,3\n")
	must(build.Run(t.Context(), f.config(), build.Options{}))
	f.restart()
	f.expectRows("t", "k a:0 b:2, l a:3 b:3")
}

func TestACheckpointBetweenAHoleAndAPatchKeepsTheGap(t *testing.T) {
	f := newCompactedFixture(t, "")
	f.patch("a", 1)
	for _, id := range []string{"x", "y", "z"} { // each fills a fetch
		noise := make([]byte, 100_000)
		must(rand.Read(noise))
		f.produce(id, fmt.Appendf(nil, `{"id": %q, "unread": "%x"}`, id, noise))
	}
	f.patch("b", 2)
	f.compact()

	// As a node does that folds while it catches up.
	f.Node = must(Open(t.Context(), Options{Config: f.config()}))
	f.expectFailure("the load", f.Reload(t.Context()), "does not replace them")
	live := must(f.loader.opener.openTable(t.Context(), "t", must(f.store.Current(t.Context())).Tables["t"], new(ids.Dictionary), tableNumbers{}))
	f.expectFailure("catching up", live.reader.CatchUp(t.Context(), time.Minute), "does not replace them")
	r := new(rewrite)
	b := must(r.add(live))
	if b.position.Offsets[0] < 2 {
		t.Fatalf("it has not passed the hole: %+v", b.position)
	}
	must(f.compactor.writeCheckpoint(b, func(dir string) (*index.Built, error) {
		return b.base.snapshot.Fold(t.Context(), index.FoldOptions{Output: index.Output{Dir: dir}})
	}))
	r.close()
	live.close()
	f.restartAtGap("does not replace them")
}

func TestCompactionIsAGapWhereAChangeEventMayHaveMovedARow(t *testing.T) {
	for name, c := range map[string]struct {
		key          string
		sourced, gap bool
	}{
		"another primary key": {`{"pk": 1}`, true, true},
		"no row to leave":     {`{"pk": 1}`, false, false},
		"the table's key":     {`{"id": "l"}`, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newCompactedFixture(t, ", envelope: debezium, truncates: never")
			if !c.sourced {
				f.write("t.csv", "id,a,b\n")
				f.build(build.Options{AsOf: time.Now()})
				time.Sleep(2 * time.Millisecond)
			}
			f.produce(c.key, []byte(`{"op": "u", "before": {"pk": 1, "id": "k"}, "after": {"pk": 1, "id": "l", "a": 1}}`))
			f.produce(c.key, []byte(`{"op": "u", "before": {"pk": 1, "id": "l"}, "after": {"pk": 1, "id": "l", "a": 2}}`))
			f.produce(`{"id": "other"}`, nil)
			f.broker.Compact()
			time.Sleep(2 * time.Millisecond)
			if c.gap {
				f.restartAtGap("does not replace them")
			} else {
				f.restart()
			}
		})
	}
}

func TestVersionsOutOfOrderOnACompactedTopicAreReported(t *testing.T) {
	const rows, lists = "kind: kv, key: id", "kind: kvv, key: id, value: a"
	const high, deleted = `{"id": "k", "a": 1, "v": 9}`, `{"id": "k", "a": 1, "v": 9, "_op": "delete"}`
	for _, kind := range []string{rows, lists} {
		for name, updates := range map[string][2]string{
			"two upserts":            {high, `{"id": "k", "a": 1, "v": 2}`},
			"a delete after a row":   {high, `{"id": "k", "a": 1, "v": 2, "_op": "delete"}`},
			"a row after its delete": {deleted, high},
		} {
			t.Run(kind+"/"+name, func(t *testing.T) {
				t.Parallel()
				policy := map[string]string{"cleanup.policy": "compact,delete"}
				f := newEmptyStreamFixture(t, kind+", version: v, fields: {v: int}", 1, policy)
				time.Sleep(2 * time.Millisecond) // a record's time is in whole milliseconds
				f.produce("k", []byte(updates[0]))
				f.produce("k", []byte(updates[0]))
				f.eventually("a repeated update", func() bool { return f.status("t").Unfolded == 2 })
				live := f.table("t")
				live.mu.Lock()
				if !live.outrankedAt.IsZero() {
					t.Error("a repeated update was taken for one out of order")
				}
				live.mu.Unlock()
				f.produce("k", []byte(updates[1]))
				f.eventually("a warning", func() bool { return strings.Contains(fmt.Sprint(f.status("t").Warnings), `"k" came after`) })
			})
		}
	}
}

func TestVersionsMayComeOutOfOrderOnOtherTopics(t *testing.T) {
	t.Parallel()
	f := newEmptyStreamFixture(t, "kind: kv, key: id, version: v, fields: {v: int}", 1, nil)
	if f.table("t").topic.MayCompact(t.Context()) {
		t.Error("a topic with Kafka's defaults is taken to be compacted")
	}
}
