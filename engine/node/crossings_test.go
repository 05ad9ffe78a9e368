package node

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/internal/replay"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/table"
)

// redefine serves the table t with other settings, and no source.
func (f streamFixture) redefine(settings string) {
	f.write("trawl.yaml", strings.Replace(fmt.Sprintf(streamConfig, f.broker.ListenAddrs()[0]),
		"source: t.csv, key: id, fields: {price: int}", "key: id, "+settings, 1))
	f.build(build.Options{Force: true})
	f.reload()
}

// applyAt sends a message with no key, and waits for the node to read it.
func (f streamFixture) applyAt(partition int32, age time.Duration, value string) {
	producer := must(kgo.NewClient(kgo.SeedBrokers(f.broker.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner())))
	defer producer.Close()
	record := &kgo.Record{Topic: "t", Partition: partition, Value: []byte(value), Timestamp: time.Now().Add(-age)}
	f.check(producer.ProduceSync(f.t.Context(), record).FirstErr())
	f.check(f.table("t").reader.CatchUp(f.t.Context(), time.Minute))
}

func TestARowWhoseUpdatesCrossBetweenPartitionsIsReported(t *testing.T) {
	t.Parallel()
	f := newStreamFixture(t, 2)
	f.applyAt(0, 3*time.Minute, `{"id": "a", "price": 3}`)
	f.applyAt(1, time.Minute, `{"id": "a", "price": 5}`)
	f.applyAt(0, 2*time.Minute, `{"id": "b", "price": 4}`)
	f.expectWarning("t", "")
	f.applyAt(0, 2*time.Minute, `{"id": "a", "price": 4}`)
	f.expectRows("t", "a price:4, b price:4")
	f.expectWarning("t", `key "a" has updates in several partitions`)
	f.asOneShot(func(replica *fixture) {
		replica.expectRows("t", "a price:5, b price:4")
		_, err := replica.Snapshot(t.Context())
		f.check(err)
	})
	f.reload()
	f.expectRows("t", "a price:5, b price:4")
	f.expectWarning("t", "")
}

func TestOnlyUpdatesWhoseOrderMattersCross(t *testing.T) {
	entry := func(op table.Op, value string) table.Update {
		return table.Update{Op: op, Row: table.Row{Key: "k", Value: value}}
	}
	x, y, whole := entry(table.Upsert, "x"), entry(table.Upsert, "y"), entry(table.Delete, "")
	for name, c := range map[string]struct {
		counts, fed   bool
		first, second table.Update
		header        string // of the second
		want          bool
	}{
		"one entry":               {first: x, second: x, want: true},
		"two entries":             {first: x, second: y},
		"a list after its entry":  {first: x, second: whole, want: true},
		"an entry after its list": {first: whole, second: x, want: true},
		"counts":                  {counts: true, first: x, second: x},
		"a count and its delete":  {counts: true, first: entry(table.Delete, "x"), second: x, want: true},
		"events":                  {fed: true, first: x, second: x},
		"an event and an update":  {fed: true, first: x, second: x, header: "schema", want: true},
	} {
		found := newCrossings(new(store.Table))
		found.counts, found.fed, found.lists = c.counts, c.fed, true
		found.crosses(&c.first, &replay.Stored{Message: kafka.Message{Millis: 1}})
		for row := range uint64(recentRows) {
			found.note(row, arrival{}, false)
		}
		from := replay.Stored{Message: kafka.Message{Millis: 1, Partition: 1, Schema: c.header}}
		if got := found.crosses(&c.second, &from); got != c.want {
			t.Errorf("%s: crossed is %v", name, got)
		}
	}
}

func TestAnUpdateThatIsStampedBeforeAFoldIsReported(t *testing.T) {
	for name, c := range map[string]struct {
		settings string
		age      time.Duration
	}{
		"ttl":  {"ttl: {field: at, after: 1h}", time.Hour},
		"keep": {"partition: {by: at, every: month, keep: 2}", 25 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newStreamFixture(t, 1)
			f.redefine("fields: {at: time}, " + c.settings)
			at := time.Now().Add(-c.age - 30*time.Minute).Format(time.RFC3339)
			f.applyAt(0, c.age, fmt.Sprintf(`{"id": "a", "at": %q}`, at))
			f.fold("t")
			f.expectWarning("t", "")
			f.applyAt(0, c.age, fmt.Sprintf(`{"id": "a", "at": %q, "_op": "patch"}`, time.Now().Format(time.RFC3339)))
			f.expectWarning("t", "LogAppendTime")
		})
	}
}
