package node

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trawl/trawl/engine/build"
)

// followEvents serves the table t with other settings and an envelope.
func (f streamFixture) followEvents(settings string) {
	f.write("trawl.yaml", fmt.Sprintf("kafka: {brokers: [%q]}\ntables:\n  t: {%s, stream: {topic: t, envelope: debezium, "+
		"truncates: sent}}",
		f.broker.ListenAddrs()[0], settings))
	f.build(build.Options{})
	f.reload()
}

func (f streamFixture) event(pk int, op, before, after string) {
	f.t.Helper()
	key := fmt.Sprintf(`{"pk": %d}`, pk)
	f.produce(key, fmt.Appendf(nil, `{"op": %q, "before": %s, "after": %s, "source": {}}`, op, before, after))
	if op == "d" {
		f.produce(key, nil)
	}
}

func TestListsFollowADatabaseThroughTheLifeCycle(t *testing.T) {
	t.Parallel()
	f := newStreamFixture(t, 3)
	f.write("t.csv", "id,item,note,v\n")
	const settings = "kind: kvv, source: t.csv, key: id, value: item, fields: {note: string, v: int}, version: v"
	f.followEvents(settings)
	type row struct{ user, note, version int }
	text := func(pk int, r row, note string) string {
		return fmt.Sprintf(`{"id": "u%d", "item": "i%d", "note": %q, "v": %d}`, r.user, pk, note, r.version)
	}
	whole := func(pk int, r row) string { return text(pk, r, fmt.Sprint("n", r.note)) }
	database, random := map[int]row{}, rand.New(rand.NewPCG(1, 2))
	for step := 1; step <= 120; step++ {
		pk, next := random.IntN(8), row{random.IntN(3), step, step}
		old, exists := database[pk]
		switch choice := random.IntN(3); {
		case !exists:
			f.event(pk, "c", "null", whole(pk, next))
		case choice == 0:
			f.event(pk, "u", whole(pk, old), whole(pk, next))
		case choice == 1:
			next = row{old.user, old.note, step}
			f.event(pk, "u", whole(pk, old), text(pk, next, "__debezium_unavailable_value"))
		default:
			f.event(pk, "d", whole(pk, old), "null")
			delete(database, pk)
			continue
		}
		database[pk] = next
		if step%40 == 0 {
			f.fold("t")
		}
	}
	var want []string
	for _, pk := range slices.Sorted(maps.Keys(database)) {
		r := database[pk]
		want = append(want, fmt.Sprintf("u%d item:i%d note:n%d v:%d", r.user, pk, r.note, r.version))
	}
	slices.Sort(want)
	f.awaitRows(strings.Join(want, ", "))
	f.restart()
	f.expectRows("t", strings.Join(want, ", "))

	f.write("t.csv", "id,item,remark,v\n")
	f.followEvents(strings.Replace(settings, "note: string", "note: {type: string, column: remark}", 1))
	f.expectRows("t", strings.ReplaceAll(strings.Join(want, ", "), "note", "remark"))
	f.expectWarning("t", "")
	f.event(9, "u", `{"id": "u", "item": "i9"}`, `{"id": "u", "item": "i9", "remark": "__debezium_unavailable_value", "v": 1}`)
	f.restart()
	f.expectWarning("t", "REPLICA IDENTITY FULL")
}

func TestEventsReplayedOverANewerSourceEndAsTheDatabaseIs(t *testing.T) {
	t.Parallel()
	f := newStreamFixture(t, 1)
	f.write("t.csv", "id,price,note\na,1,\nb,2,again")
	f.followEvents("kind: kv, source: t.csv, key: id, fields: {price: int, note: string}, version: price")
	f.produce(`{"id": "b"}`, []byte(`{"op": "d", "before": {"id": "b", "price": 0}}`))
	f.produce(`{"id": "b"}`, nil)
	f.event(1, "c", "null", `{"id": "b", "price": 2, "note": "again"}`)
	f.event(2, "u", `{"id": "c"}`, `{"id": "c", "price": 3, "note": "__debezium_unavailable_value"}`)
	f.event(3, "u", `{"id": "a"}`, `{"id": "a", "price": 0, "note": "__debezium_unavailable_value"}`)
	f.restart()
	f.expectRows("t", "a price:1 note:null, b price:2 note:again, c price:3 note:null")
	f.expectWarning("t", "REPLICA IDENTITY FULL")
	if missed := f.status("t").NotFound; missed != 1 {
		t.Errorf("%d rows are said to lack a value, want c alone", missed)
	}
}

func TestAnEnvelopeRereadsItsTopicAndRefusesOtherWriters(t *testing.T) {
	t.Parallel()
	f := newStreamFixture(t, 1)
	plain := string(must(os.ReadFile(f.path("trawl.yaml"))))
	f.update("t", `{"id": "a", "price": 7, "_op": "patch"}`)
	f.event(1, "c", "null", `{"id": "c", "price": 3}`)
	f.restart()
	f.fold("t")
	f.followEvents("kind: kv, source: t.csv, key: id, fields: {price: int}")
	f.expectRows("t", "a price:7, b price:2, c price:3")
	if _, err := f.Update(t.Context(), "t", []byte(`{"id": "d"}`)); err == nil || !strings.Contains(err.Error(), "database") {
		t.Fatalf("an update gave %v", err)
	}
	f.write("trawl.yaml", plain)
	if _, err := build.Run(t.Context(), f.config(), build.Options{}); err == nil || !strings.Contains(err.Error(), "would lose 1") {
		t.Fatalf("a build without the envelope gave %v", err)
	}
}

func TestATruncateStopsTheTable(t *testing.T) {
	t.Parallel()
	f := newStreamFixture(t, 1)
	f.followEvents("kind: kv, source: t.csv, key: id, fields: {price: int}")
	f.produce("", []byte(`{"op": "t", "source": {}}`))
	time.Sleep(2 * time.Millisecond) // Kafka's times are whole milliseconds
	f.event(1, "c", "null", `{"id": "c", "price": 3}`)
	f.eventually("an unready node", func() bool { return f.Ready() != nil })
	f.expectRows("t", "a price:1, b price:2")
	reason := f.Ready().Error()
	if _, err := Open(t.Context(), Options{Config: f.config(), Role: OneShot}); !errors.Is(err, errGap) {
		t.Fatalf("loading across the truncate gave %v", err)
	}

	lenient := must(Open(t.Context(), Options{Config: f.config(), Role: OneShot, AcceptLoss: true}))
	accepted, err := lenient.PublishLoss(t.Context(), nil)
	f.check(errors.Join(err, lenient.Close()))
	f.reload()
	f.expectRows("t", "a price:1, b price:2, c price:3")
	if !strings.Contains(fmt.Sprint(accepted.Gaps), "truncated in its database") {
		t.Fatalf("the accepted gaps are %v", accepted.Gaps)
	}

	_, advice, _ := strings.Cut(reason, "--as-of its time, no earlier than ")
	asOf, _, _ := strings.Cut(advice, ",")
	f.write("t.csv", "id,price\n")
	f.build(build.Options{AsOf: must(time.Parse(time.RFC3339, asOf))})
	f.reload()
	f.expectRows("t", "c price:3")
	f.check(f.Ready())
}

func TestWhatChangeEventsDoNotSayCanBeStated(t *testing.T) {
	t.Parallel()
	f := newStreamFixture(t, 1)
	state := func(settings string) (warnings string) {
		f.write("trawl.yaml", fmt.Sprintf("kafka: {brokers: [%q]}\ntables:\n  t: {kind: kv, key: id, fields: {at: time}, "+
			"stream: {topic: t, envelope: debezium, %s}}", f.broker.ListenAddrs()[0], settings))
		defer f.reload()
		return fmt.Sprint(f.build(build.Options{}).Warnings)
	}
	if warnings := state(""); !strings.Contains(warnings, "skipped.operations") {
		t.Errorf("the build warns of %s", warnings)
	}
	f.expectWarning("t", "skipped.operations")
	time.Sleep(2 * time.Millisecond) // Kafka's times are whole milliseconds
	f.event(1, "c", "null", `{"id": "a", "at": 1000}`)
	f.eventually("a dead letter", func() bool { return f.status("t").DeadLetters == 1 })
	f.expectRows("t", "a at:null, b at:null")
	f.fold("t")
	if warnings := state("truncates: never, time_units: {at: ms}"); strings.Contains(warnings, "skipped.operations") {
		t.Errorf("the build warns of %s", warnings)
	}
	f.expectWarning("t", "")
	f.expectRows("t", "a at:1970-01-01T00:00:01Z, b at:null")
}

func TestARowThatIsInsertedAgainMayStartItsVersionsAnew(t *testing.T) {
	for _, kind := range []string{"kind: kv, fields: {item: string, v: int}", "kind: kvv, value: item, fields: {v: int}"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			f := newStreamFixture(t, 1)
			f.write("t.csv", "id,item,v\nb,y,1")
			f.followEvents(kind + ", source: t.csv, key: id, version: v")
			row := func(v int) string { return fmt.Sprintf(`{"id": "a", "item": "x", "v": %d}`, v) }
			f.event(1, "c", "null", row(5))
			f.event(1, "d", row(5), "null")
			f.event(1, "u", row(4), row(5)) // delivered again
			f.restart()
			f.expectRows("t", "b item:y v:1")
			f.fold("t")
			f.event(1, "c", "null", row(1))
			f.awaitRows("a item:x v:1, b item:y v:1")
			f.fold("t")
			f.event(1, "u", row(1), row(2))
			f.restart()
			f.expectRows("t", "a item:x v:2, b item:y v:1")
		})
	}
}
