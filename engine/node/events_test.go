package node

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/internal/table"
)

const shopConfig = `
%s
parts: %d
tables:
  history: {kind: kvv, source: t.csv, key: user, value: item, score: time, fields: {weight: int, shop: string}}
  audience: {kind: kvv, key: item, value: user, score: times, fields: {last: time}}
  stats: {kind: kv, key: item, fields: {qty: int}, counts: {sold: {window: 3650d, sum: qty}}}
events:
  sales:
    %s
    time: Date
    date_order: dmy
    where: Qty != 0
    fields: {Customer: int, Qty: {type: int, default: 1}}
    tables:
      history: {columns: {user: Customer, item: SKU, time: Date, weight: Qty}, sum: weight}
      audience: {columns: {user: Customer, item: SKU, last: Date}, count: times}
      stats: {columns: {item: SKU, qty: Qty}}
`

const historyHeader = "user,item,time,weight,shop\n"

var (
	shopTables = []string{"history", "audience", "stats"}
	salesEpoch = time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)
)

// sale is a row of a shop's log. Customer 0 is a guest.
type sale struct {
	customer, item, qty, minute int
	id                          string
}

func (s sale) at() time.Time { return salesEpoch.Add(time.Duration(s.minute) * time.Minute) }

func (s sale) line() string {
	row := map[string]any{
		"Customer": fmt.Sprintf("%d.0", s.customer), "SKU": s.item, "Date": s.at().Format("02/01/2006 15:04"),
		"shop": fmt.Sprint("s", s.minute),
	}
	if s.customer == 0 {
		row["Customer"] = nil
	}
	if s.qty != 1 {
		row["Qty"] = s.qty
	}
	if s.id != "" {
		row["_id"] = s.id
	}
	return string(must(json.Marshal(row)))
}

func (f *fixture) sendLines(lines ...string) table.Applied {
	f.t.Helper()
	applied, err := f.SendEvents(f.t.Context(), "sales", []byte(strings.Join(lines, "\n")))
	if err != nil || applied.Updates != len(lines) {
		f.t.Fatalf("applied %d of %q: %v", applied.Updates, lines, err)
	}
	return applied
}

// shop is the model: what the three tables should hold, as a number for each name.
type shop map[string]float64

func (m shop) addToHistory(s sale) {
	entry := fmt.Sprintf("history %d %d ", s.customer, s.item)
	m[entry+"weight"] += float64(s.qty)
	m[entry+"time"] = max(m[entry+"time"], float64(s.at().Unix()))
	m[entry+"shop"] = max(m[entry+"shop"], float64(s.minute))
}

func (m shop) add(s sale) {
	if s.qty == 0 {
		return
	}
	m[fmt.Sprint("stats ", s.item)] += float64(s.qty)
	if s.customer == 0 {
		return
	}
	m.addToHistory(s)
	entry := fmt.Sprintf("audience %d %d ", s.item, s.customer)
	m[entry+"times"]++
	m[entry+"last"] = max(m[entry+"last"], float64(s.at().Unix()))
}

func (f *fixture) shop() shop {
	held := shop{}
	for _, name := range shopTables {
		var out strings.Builder
		f.check(f.Export(f.t.Context(), name, &out))
		for line := range strings.Lines(out.String()) {
			var row struct {
				User, Item, Shop    string
				Time, Weight, Times float64
				Last                time.Time
				Sold                []float64 `json:"_count_sold"`
			}
			f.check(json.Unmarshal([]byte(line), &row))
			switch name {
			case "history":
				entry := fmt.Sprintf("history %s %s ", row.User, row.Item)
				var minute float64
				must(fmt.Sscanf(row.Shop, "s%g", &minute))
				held[entry+"weight"], held[entry+"time"], held[entry+"shop"] = row.Weight, row.Time, minute
			case "audience":
				entry := fmt.Sprintf("audience %s %s ", row.Item, row.User)
				held[entry+"times"], held[entry+"last"] = row.Times, float64(row.Last.Unix())
			default:
				for i := 1; i < len(row.Sold); i += 2 {
					held["stats "+row.Item] += row.Sold[i]
				}
			}
		}
	}
	return held
}

// newShop serves shopConfig. With Kafka it returns a producer of the topic too.
func newShop(t testing.TB, parts int, kafka bool) (f *fixture, yaml string, produce func(string, []byte)) {
	yaml = fmt.Sprintf(shopConfig, "", parts, "")
	if !kafka {
		return newFixture(t, yaml, historyHeader), yaml, nil
	}
	s := newStreamFixture(t, 3)
	yaml = fmt.Sprintf(shopConfig, fmt.Sprintf("kafka: {brokers: [%q]}", s.broker.ListenAddrs()[0]), parts, "topic: t")
	return newFixture(t, yaml, historyHeader), yaml, s.produce
}

func (f *fixture) expectShop(want shop, kafka bool) {
	f.t.Helper()
	for _, t := range f.views.currentRelease().tables {
		if kafka {
			f.check(t.reader.CatchUp(f.t.Context(), time.Minute))
		}
	}
	if got := f.shop(); !maps.Equal(got, want) {
		f.t.Fatalf("the tables hold\n%v\nwant\n%v", got, want)
	}
}

func TestEachEventCountsOnceInEveryTable(t *testing.T) {
	t.Parallel()
	for seed, kafka := range []bool{false, false, true} {
		t.Run(fmt.Sprint(seed, kafka), func(t *testing.T) {
			t.Parallel()
			random, want, source := rand.New(rand.NewPCG(uint64(seed), 7)), shop{}, historyHeader
			f, yaml, produce := newShop(t, 1+seed, kafka)
			var named []string
			for round, then := range append(random.Perm(8), random.Perm(8)...) {
				t.Logf("round %d, case %d", round, then)
				var lines []string
				for i := range 30 {
					s := sale{random.IntN(5), random.IntN(12), random.IntN(5) - 1, random.IntN(20000), ""}
					if round%2 == 0 {
						s.id = fmt.Sprint(round, "-", i)
					}
					want.add(s)
					lines = append(lines, s.line())
				}
				if round%2 == 0 {
					named = lines
				}
				f.sendLines(lines[:20]...)
				if kafka {
					for i, line := range lines[20:] {
						produce(fmt.Sprint(i), []byte(line))
					}
				} else {
					f.asOneShot(func(command *fixture) { command.sendLines(lines[20:]...) })
				}
				f.expectShop(want, kafka)
				switch then {
				case 0:
					f.delta(shopTables[round%len(shopTables)])
					f.restart()
				case 1:
					for _, name := range shopTables {
						f.fold(name)
					}
				case 2:
					f.snapshot()
					f.reload()
				case 3: // the source gains an entry
					s := sale{100 + round, 1, 2, 5, ""}
					want.addToHistory(s)
					source += fmt.Sprintf("%d,%d,%d,%d,s%d\n", s.customer, s.item, s.at().Unix(), s.qty, s.minute)
					f.write("t.csv", source)
					f.check(f.rebuild(build.Options{}))
				case 4:
					before := f.views.currentRelease().manifest.Release
					f.snapshot()
					must(build.Rollback(t.Context(), f.config(), nil, before, false))
					f.reload()
				case 5: // a customer is erased from one table
					f.update("history", `{"user": "1", "_op": "delete"}`)
					maps.DeleteFunc(want, func(name string, _ float64) bool { return strings.HasPrefix(name, "history 1 ") })
					f.expectShop(want, kafka)
				case 6: // the schemas change
					yaml = strings.Replace(yaml, "fields: {", fmt.Sprintf("fields: {new%d: {type: string, column: shop}, ", round), 2)
					f.write("trawl.yaml", yaml)
					f.check(f.rebuild(build.Options{}))
				case 7:
					f.check(f.compactor.compactDictionary(t.Context()))
				}
				f.sendLines(named...)
				f.expectShop(want, kafka)
			}
			for _, name := range shopTables {
				if letters := f.status(name).DeadLetters; letters > 0 {
					t.Errorf("table %s has dead letters: %+v", name, f.deadLettersOf(name))
				}
			}
		})
	}
}

func TestNoViewHasAnEventInOnlySomeTables(t *testing.T) {
	t.Parallel()
	f, _, _ := newShop(t, 1, false)
	var writers sync.WaitGroup
	for writer := range 3 {
		writers.Go(func() {
			for i := range 40 { // each adds an entry to every table
				line := sale{1 + writer, 100*writer + i, 2, i, ""}.line()
				if _, err := f.SendEvents(t.Context(), "sales", []byte(line)); err != nil {
					t.Error(err)
				}
				if _, err := f.Update(t.Context(), "history", []byte(`{"user": "none", "_op": "delete"}`)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	done := make(chan struct{})
	var reader sync.WaitGroup
	reader.Go(func() {
		for entries := int64(0); entries < 120; time.Sleep(20 * time.Microsecond) {
			view := must(f.Pin())
			entries = view.states[0].Stats().Entries
			for _, state := range view.states {
				if state.Stats().Entries != entries {
					t.Errorf("one table of a view has %d events, and another %d", entries, state.Stats().Entries)
				}
			}
			view.Unpin()
			select {
			case <-done:
				return
			default:
			}
		}
	})
	f.fold("audience")
	f.write("t.csv", "user,time,item,weight,shop\n")
	f.build(build.Options{Names: []string{"history"}})
	f.snapshot()
	f.reload()
	writers.Wait()
	close(done)
	reader.Wait()
	for _, name := range shopTables {
		if entries := f.status(name).Entries; entries != 120 {
			t.Errorf("table %s has %d of 120 events", name, entries)
		}
	}
}

func TestABadEventRefusesItsBatchInEveryTable(t *testing.T) {
	t.Parallel()
	f, _, _ := newShop(t, 1, false)
	for line, words := range map[string]string{
		`{"SKU": 1}`:                                    `takes "user" from "Customer"`,
		`{"Customer": "x", "SKU": 1}`:                   `column "Customer": "x"`,
		`{"Customer": 1, "SKU": 1, "Qty": "two"}`:       `column "Qty"`,
		`{"Customer": 1, "SKU": 1, "_op": "delete"}`:    "an event has no _op",
		`{"Customer": 1, "SKU": 1, "Date": "1/2/2999"}`: "2999-02-01",
		`[1]`: "object",
	} {
		_, err := f.SendEvents(t.Context(), "sales", []byte(sale{1, 1, 1, 1, ""}.line()+"\n"+line))
		if err == nil || !strings.Contains(err.Error(), words) || !strings.HasPrefix(err.Error(), "line 2") {
			t.Errorf("%s gives %v, want %q", line, err, words)
		}
	}
	if _, err := f.SendEvents(t.Context(), "sale", nil); err == nil || !strings.Contains(err.Error(), `"sales"`) {
		t.Errorf("an unknown stream gives %v", err)
	}
	f.expectShop(shop{}, false)

	applied := f.sendLines(`{"Customer": 1, "SKU": 1, "shop": "s1", "Note": 1}`, `{"Qty": 0, "Customer": "x"}`)
	if fmt.Sprint(applied.IgnoredColumns) != "[Note]" {
		t.Errorf("the reply is %+v", applied)
	}
	before := f.shop() // with the time of arrival
	f.restart()
	f.expectShop(before, false)
}

func TestEventsHaveTheGuardsOfUpdates(t *testing.T) {
	t.Parallel()
	f, _, _ := newShop(t, 1, false)
	s, want := sale{1, 1, 2, 1, ""}, shop{}
	f.sendLines(s.line())
	want.add(s)
	f.write("t.csv", fmt.Sprintf("%s1,1,%d,2,s1\n", historyHeader, s.at().Unix()))
	if err := f.rebuild(build.Options{}); err == nil || !strings.Contains(err.Error(), "--as-of") {
		t.Fatalf("a source that holds an event gives %v", err)
	}
	f.check(f.rebuild(build.Options{AsOf: time.Now()}))
	f.sendLines(s.line())
	want.add(s)
	f.expectShop(want, false)

	f.shut()
	f.check(os.Remove(f.path("data/updates.log")))
	f.Node = must(Open(t.Context(), Options{Config: f.config()}))
	if err := f.Reload(t.Context()); err == nil || !strings.Contains(err.Error(), "gap") {
		t.Fatalf("a lost log gives %v", err)
	}
}

func TestANewTableDoesNotCountItsTopicOverItsSource(t *testing.T) {
	t.Parallel()
	f, yaml, _ := newShop(t, 1, true)
	f.sendLines(sale{1, 1, 2, 1, ""}.line(), sale{1, 2, 2, 1, ""}.line(), sale{1, 3, 2, 1, "named"}.line())
	f.write("log.csv", "item,_id\n1,\n3,named\n4,\n")
	yaml = strings.Replace(yaml, "events:", "  seen: {kind: kv, source: log.csv, key: item, counts: {n: {window: 3650d}}}\nevents:", 1)
	f.write("trawl.yaml", yaml+"      seen: {columns: {item: SKU}}\n")
	if err := f.rebuild(build.Options{}); err == nil || !strings.Contains(err.Error(), `1 row (key "1")`) {
		t.Fatalf("a source that holds an event of the topic gives %v", err)
	}
	f.check(f.rebuild(build.Options{KeepUpdates: true}))
}

func TestProducersHaveAnHourToRenameAColumn(t *testing.T) {
	t.Parallel()
	f, yaml, produce := newShop(t, 1, true)
	s, want := sale{1, 1, 2, 1, ""}, shop{}
	renamed := strings.Replace(s.line(), "SKU", "Article", 1)
	produce("1", []byte(s.line()))
	f.write("trawl.yaml", strings.ReplaceAll(yaml, "SKU", "Article"))
	f.check(f.rebuild(build.Options{}))
	produce("1", []byte(s.line()))
	produce("1", []byte(renamed))
	produce("1", nil)
	f.sendLines(renamed)
	for range 4 {
		want.add(s)
	}
	f.expectShop(want, true)
	f.expectWarning("stats", `"SKU"`)
	if letters := f.deadLettersOf("stats"); len(letters) != 1 || !strings.Contains(letters[0].Cause, "tombstone") {
		t.Errorf("the dead letters are %+v", letters)
	}
}

func TestAWriteThatIsStoredTwiceCountsOnce(t *testing.T) {
	t.Parallel()
	s := newStreamFixture(t, 1)
	brokers := fmt.Sprintf("kafka: {brokers: [%q]}", s.broker.ListenAddrs()[0])
	f := newFixture(t, fmt.Sprintf(shopConfig, brokers, 1, "topic: t"), historyHeader)
	one, want := sale{1, 1, 2, 1, ""}, shop{}
	f.sendLines(one.line(), one.line())
	f.update("stats", `{"item": "1", "_op": "delete"}`, `{"item": "1", "qty": 7}`)
	want.add(one)
	want.add(one)
	want["stats 1"] = 7
	f.expectShop(want, true)

	reader := must(kgo.NewClient(kgo.SeedBrokers(s.broker.ListenAddrs()...), kgo.ConsumeTopics("t")))
	defer reader.Close()
	var written []*kgo.Record
	for len(written) < 4 {
		written = append(written, reader.PollFetches(t.Context()).Records()...)
	}
	for _, r := range written {
		f.check(s.producer.ProduceSync(t.Context(), &kgo.Record{Key: r.Key, Value: r.Value, Headers: r.Headers}).FirstErr())
	}
	f.expectShop(want, true)
	f.restart()
	f.expectShop(want, true)
}
