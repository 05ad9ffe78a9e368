package node

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/query"
)

const countsConfig = `
parts: %d
tables:
  t:
    kind: kv
    source: t.csv
    key: item
    time: at
    fields: {type: string, qty: int}
    counts: &counts
      clicks: {window: 1h, where: 'type == "click"'}
      sold: {window: 1d, sum: qty}
      heat: {half_life: 20m}
  l: {kind: kvv, source: t.csv, key: user, value: item, time: at, fields: {type: string, qty: int}, counts: *counts, score: clicks}
  h: {kind: kvv, source: t.csv, key: user, value: item, time: at, fields: {type: string, qty: int}, counts: *counts, score: heat, keep: 4}
`

const eventsHeader = "user,item,type,qty,at,_id\n"

var (
	countTables = []string{"t", "l", "h"}
	countsEpoch = time.Date(2024, 5, 1, 0, 0, 0, 0, time.UTC)
)

// event is on a multiple of 24 minutes, a sixtieth of the longest window, so that plain sums are exact.
type event struct {
	User string    `json:"user"`
	Item string    `json:"item"`
	Type string    `json:"type"`
	Qty  int       `json:"qty"`
	At   time.Time `json:"at"`
	ID   string    `json:"_id,omitempty"`
}

const eventStep = 24 * time.Minute

func (e event) csv() string {
	return fmt.Sprintf("%s,%s,%s,%d,%s,%s\n", e.User, e.Item, e.Type, e.Qty, e.At.Format(time.RFC3339), e.ID)
}

// plainSums returns each live item's counts, over the events of one user or of all.
func plainSums(events []event, user string, now time.Time) map[string]map[string]float64 {
	sums := map[string]map[string]float64{}
	add := func(e event, count string, amount float64, life time.Duration) {
		if amount == 0 || now.Sub(e.At) > life {
			return
		}
		if sums[e.Item] == nil {
			sums[e.Item] = map[string]float64{}
		}
		sums[e.Item][count] += amount
	}
	for _, e := range events {
		if user != "" && e.User != user {
			continue
		}
		if e.Type == "click" {
			add(e, "clicks", 1, time.Hour)
		}
		add(e, "sold", float64(e.Qty), 24*time.Hour+eventStep)
		add(e, "heat", math.Exp2(-now.Sub(e.At).Minutes()/20), 10*time.Hour)
	}
	return sums
}

func (f *fixture) askAt(now time.Time, dag string) []candidate {
	f.t.Helper()
	text, err := f.AppendAnswer(f.t.Context(), nil, &query.Request{DAG: dag, Timeout: 10 * time.Second, Now: now})
	f.check(err)
	var answer struct{ Results struct{ Out []candidate } }
	f.check(json.Unmarshal(text, &answer))
	return answer.Results.Out
}

// expectBest checks that a node gives the best k of some sums by a count, with all their counts as fields.
func (f *fixture) expectBest(now time.Time, node, prefix, by string, k int, sums map[string]map[string]float64) {
	f.t.Helper()
	dag := fmt.Sprintf(`{"nodes": [{"id": "out", %s}], "fields": ["%[2]sclicks", "%[2]ssold", "%[2]sheat"]}`, node, prefix)
	got := f.askAt(now, dag)
	var want []string
	for item := range sums {
		want = append(want, item)
	}
	slices.SortFunc(want, func(a, b string) int { return cmp.Or(cmp.Compare(sums[b][by], sums[a][by]), ids.Compare(a, b)) })
	want = want[:min(k, len(want))]
	near := func(a, b float64) bool { return math.Abs(a-b) < 1e-6 }
	right := len(got) == len(want)
	for i := 0; right && i < len(got); i++ {
		right = sums[got[i].ID] != nil && near(got[i].Score, sums[want[i]][by]) && (by == "heat" || got[i].ID == want[i])
		for _, count := range []string{"clicks", "sold", "heat"} {
			right = right && near(got[i].Fields[prefix+count].(float64), sums[got[i].ID][count])
		}
	}
	if !right {
		f.t.Fatalf("at %s, %s gives\n%v\nwant %v of\n%v", now, node, got, want, sums)
	}
}

func (f *fixture) expectSums(events []event, now time.Time) {
	f.t.Helper()
	sums := plainSums(events, "", now)
	for _, by := range []string{"clicks", "sold", "heat"} {
		for _, k := range []int{3, 1000} {
			f.expectBest(now, fmt.Sprintf(`"op": "search", "table": "t", "by": "t.%s", "limit": %d`, by, k), "t.", by, k, sums)
		}
	}
	for item, counts := range sums {
		if counts["clicks"] < 2 {
			delete(sums, item)
		}
	}
	f.expectBest(now, `"op": "search", "table": "t", "by": "t.sold", "where": "t.clicks >= 2", "limit": 5`, "t.", "sold", 5, sums)
	for _, user := range []string{"u0", "u1"} {
		sums, list := plainSums(events, user, now), fmt.Sprintf(`"op": "list", "key": %q, "table": `, user)
		f.expectBest(now, list+`"l"`, "", "clicks", 1000, sums)
		f.expectBest(now, list+`"l", "limit": 2`, "", "clicks", 2, sums)
		f.expectBest(now, list+`"h"`, "", "heat", 4, sums)
	}
}

func (f *fixture) send(events []event) {
	f.t.Helper()
	var rows []string
	for _, e := range events {
		rows = append(rows, string(must(json.Marshal(e))))
	}
	for _, name := range countTables {
		f.update(name, rows...)
	}
}

// rebuild is a build that no guard is told to pass.
func (f *fixture) rebuild(o build.Options) error {
	f.t.Helper()
	_, err := build.Run(f.t.Context(), f.config(), o)
	if err == nil {
		f.reload()
	}
	return err
}

func TestCountsEqualPlainSums(t *testing.T) {
	t.Parallel()
	for seed, parts := range []int{1, 3} {
		random, step, serial := rand.New(rand.NewPCG(uint64(seed), 18)), 0, 0
		newEvents := func(n int, named bool) (events []event) {
			for range n {
				e := event{
					User: fmt.Sprint("u", random.IntN(2)), Item: fmt.Sprint(random.IntN(1 + random.IntN(90))),
					Type: []string{"click", "buy"}[random.IntN(2)], Qty: random.IntN(5) - 1,
					At: countsEpoch.Add(time.Duration(step-random.IntN(1+random.IntN(70))) * eventStep),
				}
				if serial++; named {
					e.ID = fmt.Sprint("e", serial)
				}
				events = append(events, e)
			}
			return events
		}
		var counted, named []event
		source := eventsHeader
		extendSource := func(events []event) {
			for _, e := range events {
				source += e.csv()
			}
		}
		counted = newEvents(200, false)
		extendSource(counted)
		f := newFixture(t, fmt.Sprintf(countsConfig, parts), source)
		for round := range 24 {
			step += random.IntN(1 + random.IntN(30))
			batch := newEvents(60, round%2 == 0)
			f.send(batch)
			counted = append(counted, batch...)
			if round%2 == 0 {
				named = batch
			}
			then := random.IntN(7)
			t.Logf("seed %d, round %d, step %d, case %d", seed, round, step, then)
			switch then {
			case 0:
				f.restart()
			case 1:
				for _, name := range countTables {
					f.fold(name)
				}
			case 2:
				for _, name := range countTables {
					f.delta(name)
				}
				f.restart()
			case 3:
				f.snapshot()
				f.reload()
			case 4: // the night's log has events that were sent with their ids, and some that were not sent
				unsent := newEvents(20, false)
				counted = append(counted, unsent...)
				extendSource(append(unsent, named...))
				f.write("t.csv", source)
				f.check(f.rebuild(build.Options{KeepUpdates: true}))
			case 5:
				before := f.views.currentRelease().manifest.Release
				f.snapshot()
				must(build.Rollback(t.Context(), f.config(), nil, before, false))
				f.reload()
			}
			f.send(named)
			for _, later := range []time.Duration{0, 3 * time.Hour} {
				f.expectSums(counted, countsEpoch.Add(time.Duration(step)*eventStep+later+30*time.Second))
			}
		}
	}
}

func TestARebuildKeepsTheCountsThatOnlyASnapshotHas(t *testing.T) {
	t.Parallel()
	click := func(item string, steps time.Duration) event {
		return event{User: "u0", Item: item, Type: "click", Qty: 2, At: countsEpoch.Add(steps * eventStep)}
	}
	first, sent := click("a", 0), []event{click("a", 0), click("a", 1), click("b", 1)}
	f := newFixture(t, fmt.Sprintf(countsConfig, 1), eventsHeader+first.csv())
	f.send(sent)
	f.snapshot()
	f.shut()
	f.check(os.Remove(f.path("data/updates.log")))
	counted, source := append(sent, first), eventsHeader+first.csv()
	for _, nightly := range []event{click("a", 1), click("b", 2)} {
		counted, source = append(counted, nightly), source+nightly.csv()
		f.write("t.csv", source)
		must(build.Run(t.Context(), f.config(), build.Options{KeepUpdates: true}))
	}
	f.Node = must(Open(t.Context(), Options{Config: f.config(), AcceptLoss: true}))
	f.reload()
	f.expectSums(counted, countsEpoch.Add(2*eventStep+time.Second))
}

func TestASourceThatGainsSentEventsDoesNotCountThemTwice(t *testing.T) {
	t.Parallel()
	click := func(item, id string) event {
		return event{User: "u0", Item: item, Type: "click", Qty: 2, At: countsEpoch, ID: id}
	}
	yaml, counted := fmt.Sprintf(countsConfig, 2), []event{click("a", ""), click("b", "")}
	source := eventsHeader + counted[0].csv() + counted[1].csv()
	f := newFixture(t, yaml, source)
	send := func(events ...event) []event {
		f.send(events)
		counted = append(counted, events...)
		return events
	}
	export := func(events ...event) {
		for _, e := range events {
			source += e.csv()
		}
		f.write("t.csv", source)
		now := time.Now() // a file's own stamp may lag
		f.check(os.Chtimes(f.path("t.csv"), now, now))
		time.Sleep(50 * time.Millisecond) // so a build allows for that, and what follows must be later still
	}
	rebuilds := func(o build.Options) {
		t.Helper()
		f.check(f.rebuild(o))
		f.expectSums(counted, countsEpoch.Add(time.Second))
	}

	// Events with an _id, and those of rows that the source leaves as they were, are in no doubt.
	unexported := send(click("b", ""))
	export(send(click("a", "named"))...)
	rebuilds(build.Options{})

	export(append(unexported, send(click("a", ""), click("c", ""))...)...)
	err := f.rebuild(build.Options{})
	for _, words := range []string{"3 rows", "count twice", "--as-of", "--keep-updates"} {
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Fatalf("a source that holds the events gives %v, want %q", err, words)
		}
	}
	rebuilds(build.Options{AsOf: time.Now()})

	f.write("trawl.yaml", strings.NewReplacer(
		"kind: kv\n", "kind: kv\n    on_conflict: source\n", "kind: kvv,", "kind: kvv, on_conflict: source,").Replace(yaml))
	var late []event
	for range 2 {
		export(append(late, send(click("a", ""), click("d", ""))...)...)
		late = send(click("a", ""))
		rebuilds(build.Options{})
	}
}

func TestCountsForgetByTheNewestEvent(t *testing.T) {
	t.Parallel()
	old := event{User: "u0", Item: "old", Type: "click", At: countsEpoch}
	f := newFixture(t, fmt.Sprintf(countsConfig, 2), eventsHeader+old.csv())
	for _, then := range []struct {
		after time.Duration
		rows  int
	}{{time.Hour, 2}, {48 * time.Hour, 1}} {
		f.send([]event{{User: "u0", Item: "new", Type: "click", At: countsEpoch.Add(then.after)}})
		for _, name := range countTables {
			f.fold(name)
			if got := strings.Count(f.rows(name), "_until"); got != then.rows || int(f.status(name).Entries) != got {
				t.Errorf("after %s, table %s exports %d rows and has %+v", then.after, name, got, f.status(name))
			}
		}
	}
}

func TestCountsRefuseWhatWouldBeCountedWrongly(t *testing.T) {
	t.Parallel()
	f := newFixture(t, `tables: {t: {kind: kv, key: id, where: 'id != "bot"', counts: {n: {window: 1h}}}}`, "")
	f.update("t", `{"id": "a"}`, `{"id": "a"}`, `{"id": "bot"}`, `{"id": "b", "_id": 7}`, `{"id": "b", "_id": 7}`,
		`{"id": "c", "_id": 7}`, `{"id": "c", "_op": "delete"}`, `{"id": "c", "_id": 7}`)
	expect := func(want string) {
		t.Helper()
		got := must(f.ask(`{"nodes": [{"id": "out", "op": "search", "table": "t", "by": "t.n"}]}`))
		if fmt.Sprint(got) != want {
			t.Fatalf("got %v, want %s", got, want)
		}
	}
	expect("[{a 2 map[]} {b 1 map[]}]")
	var export strings.Builder
	f.check(f.Export(t.Context(), "t", &export))
	for row, words := range map[string]string{
		`{"id": "a", "_time": "2999-01-01"}`: "2999-01-01", `{"id": "a", "_op": "patch"}`: "has counts",
		export.String(): "counts of an export",
	} {
		if _, err := f.Update(t.Context(), "t", []byte(row)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s gives %v, want %q", row, err, words)
		}
	}
	if _, err := f.ask(`{"nodes": [{"id": "out", "op": "search", "table": "t"}], "fields": ["t._until"]}`); err == nil {
		t.Error("a request reads a field that only stores counts")
	}

	f.write("t.jsonl", export.String())
	f.write("trawl.yaml", `tables: {t: {kind: kv, source: t.jsonl, key: id, counts: {n: {window: 1h}}}}`)
	if err := f.rebuild(build.Options{}); err == nil || !strings.Contains(err.Error(), "counted again") {
		t.Fatalf("a build that replays updates over their export gives %v", err)
	}
	f.check(f.rebuild(build.Options{AsOf: time.Now()}))
	f.update("t", `{"id": "b"}`, `{"id": "b"}`)
	expect("[{b 3 map[]} {a 2 map[]}]")
}
