package node

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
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
		for between, sure := range map[uint64]crossing{recentRows: crossed, 3 * recentRows: suspected} {
			found := newCrossings(new(store.Table), nil)
			found.counts, found.fed, found.lists = c.counts, c.fed, true
			found.check(&c.first, &replay.Stored{Message: kafka.Message{Millis: 1}})
			for row := range between {
				found.note(row, route{}, arrival{})
			}
			from := replay.Stored{Message: kafka.Message{Millis: 1, Partition: 1, Schema: c.header}}
			mayBeOne := sure == suspected && name == "two entries"
			if got := found.check(&c.second, &from); (got == sure) != (c.want || mayBeOne) {
				t.Errorf("%s, %d rows apart: found %v", name, between, got)
			}
		}
	}
}

// Each pair of updates is compared, however far apart, with what is found after a checkpoint has cut in between.
func TestNoCrossingGoesUnreported(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 1))
		live := &liveTable{crossings: newCrossings(new(store.Table), nil)}
		var sent []replay.Stored
		for step := range int64(60) {
			row, form := random.IntN(8), random.IntN(200)/180*random.IntN(30)
			m := kafka.Message{
				Key: fmt.Appendf(nil, "f%d/%d", form, row), Value: fmt.Append(nil, row), Partition: (row + form) % 3,
				Millis: 100 + step - random.Int64N(20), Route: kafka.Route{Partitions: 3, Partitioners: 1},
			}
			if random.IntN(40) == 0 {
				m.Key, m.Partition, m.Route = nil, random.IntN(3), kafka.Route{}
			}
			from := replay.Stored{Message: m}
			if live.crossings.check(&table.Update{Row: table.Row{Key: string(m.Value)}}, &from) != uncrossed {
				break
			}
			for _, earlier := range sent {
				if bytes.Equal(earlier.Value, m.Value) && earlier.Partition != m.Partition && earlier.Millis >= m.Millis {
					t.Fatalf("seed %d: %+v has crossed %+v", seed, m, earlier)
				}
			}
			if sent = append(sent, from); random.IntN(3) == 0 {
				var notes orderNotes
				if err := json.Unmarshal(must(json.Marshal(live.orderNotesLocked())), &notes); err != nil {
					t.Fatal(err)
				}
				live.crossings = newCrossings(new(store.Table), notes.Routes)
			}
		}
	}
}

func TestOnlyAMisroutedUpdateIsSuspectedOfCrossingAForgottenOne(t *testing.T) {
	const rows = 12
	for name, c := range map[string]struct {
		settings, key string // of the table, and of a message with the ids %[1]d and %[2]d
		partitioner   kgo.Partitioner
	}{
		"plain":      {"kind: kv, key: id, fields: {item: int}", "%[1]d", nil},
		"Sarama":     {"kind: kv, key: id, fields: {item: int}", "%[1]d", kgo.StickyKeyPartitioner(kgo.SaramaCompatHasher(fnv32a))},
		"Connect":    {"kind: kv, key: id, fields: {item: int}", `{"schema":{"version":1},"payload":{"id":%[1]d}}`, nil},
		"two keys":   {"kind: kv, key: [id, item]", `{"item":%[2]d,"id":%[1]d}`, nil},
		"by list":    {"kind: kvv, key: id, value: item", "%[1]d", nil},
		"by entries": {"kind: kvv, key: id, value: item", `{"item":%[2]d,"id":%[1]d}`, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newEmptyStreamFixture(t, c.settings, 3, nil)
			options := []kgo.Opt{kgo.SeedBrokers(f.broker.ListenAddrs()...), kgo.DefaultProduceTopic("t"), kgo.ProducerLinger(0)}
			if c.partitioner != nil {
				options = append(options, kgo.RecordPartitioner(c.partitioner))
			}
			producer := must(kgo.NewClient(options...))
			defer producer.Close()
			var last *kgo.Record
			send := func(age time.Duration) {
				for id := range rows {
					last = &kgo.Record{
						Key: fmt.Appendf(nil, c.key, id, 11-id%7), Timestamp: time.Now().Add(-age),
						Value: fmt.Appendf(nil, `{"id": %d, "item": %d}`, id, 11-id%7),
					}
					f.check(producer.ProduceSync(t.Context(), last).FirstErr())
				}
				f.check(f.table("t").reader.CatchUp(t.Context(), time.Minute))
			}
			send(time.Minute)
			f.fold("t")
			f.restart()
			send(time.Hour)
			f.expectWarning("t", "")

			f.fold("t")
			f.restart()
			f.applyAt((last.Partition+1)%3, time.Hour, string(last.Value))
			f.expectWarning("t", "may have updates in several partitions")
			f.fold("t")
			f.restart()
			f.expectWarning("t", "may have updates in several partitions")
		})
	}
}

func fnv32a(key []byte) uint32 {
	h := fnv.New32a()
	h.Write(key)
	return h.Sum32()
}

func BenchmarkCrossings(b *testing.B) {
	found, random := newCrossings(new(store.Table), nil), rand.New(rand.NewPCG(1, 1))
	updates, from := make([]table.Update, 1<<18), make([]replay.Stored, 1<<18)
	for i := range updates {
		row := random.IntN(1_000_000)
		updates[i].Key = fmt.Sprint(row)
		from[i].Message = kafka.Message{Key: []byte(updates[i].Key), Partition: row % 8, Route: kafka.Route{Partitions: 8, Partitioners: 1}}
	}
	for n := 0; b.Loop(); n++ {
		i := n % len(updates)
		from[i].Millis = int64(1 + n/50)
		found.check(&updates[i], &from[i])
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

func TestKeysThatAreMadeOfTheirIDsInOneWayHaveOneForm(t *testing.T) {
	for name, key := range map[string]func(id int) []byte{
		"a prefix":          func(id int) []byte { return fmt.Appendf(nil, "user%d", id) },
		"LongSerializer":    func(id int) []byte { return binary.BigEndian.AppendUint64(nil, uint64(id)) },
		"IntegerSerializer": func(id int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(id)) },
	} {
		var forms keyForms
		want := forms.of(key(7), "7", "")
		for _, id := range []int{0, -3, 48, 70_000} {
			if forms.of(key(id), fmt.Sprint(id), "") != want || forms.of(key(id), "5", "") == want {
				t.Errorf("%s: the form of %d", name, id)
			}
		}
		if want == forms.of([]byte("7"), "7", "") {
			t.Errorf("%s has the form of a plain key", name)
		}
	}
}
