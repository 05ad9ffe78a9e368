package node

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/internal/base/ids"
)

const modelConfig = `
parts: %d
tables:
  items: {kind: kv, source: items.jsonl, key: k, fields: {n: int, word: text}, invert: [n, word], mode: %[2]s}
  stock: {kind: kv, key: k, fields: {n: int, at: int}, version: at, invert: [n]}
  lists: {kind: kvv, source: lists.jsonl, key: k, value: v, score: n, keep: 3, mode: %[2]s}
  graph: {kind: dense, key: k, vector: vec, metric: l2, ann: hnsw}
  cells: {kind: dense, source: cells.jsonl, key: k, vector: vec, metric: l2, ann: ivf}
`

var (
	modelTables  = []string{"items", "stock", "lists", "graph", "cells"}
	modelSourced = []string{"items", "lists", "cells"}
	modelWords   = []string{"red", "blue", "green"}
)

// row is a source row or update of any table of the model. Each ignores what it lacks.
type row struct {
	Op      string `json:"_op,omitempty"`
	K       string `json:"k,omitempty"`
	V       string `json:"v,omitempty"`
	N       int    `json:"n"`
	At      int    `json:"at"`
	Word    string `json:"word,omitempty"`
	Vec     []int  `json:"vec,omitempty"`
	Entries []row  `json:"_entries,omitempty"`
}

func jsonLines(rows []row) (lines []string) {
	for _, r := range rows {
		lines = append(lines, string(must(json.Marshal(r))))
	}
	return lines
}

// origin is a table in a release: its source, and how many updates that already holds.
type origin struct {
	source []row
	from   int
}

// world is the plain model: every table is its origin with all later updates replayed.
type world struct {
	*fixture
	random   *rand.Rand
	updates  map[string][]row
	releases map[int]map[string]origin // those that gc has left
	latest   int
}

func (w *world) contents(name string) []row {
	o, held := w.releases[w.latest][name], map[[2]string]row{}
	for _, u := range slices.Concat(o.source, w.updates[name][o.from:]) {
		applyToModel(name, held, u)
	}
	return slices.DeleteFunc(slices.Collect(maps.Values(held)), func(r row) bool { return r.Op == "delete" })
}

func applyToModel(name string, held map[[2]string]row, u row) {
	key := [2]string{u.K, u.V}
	old, exists := held[key]
	switch {
	case name == "stock":
		if !exists || u.At > old.At || (u.At == old.At && old.Op != "delete") {
			held[key] = u
		}
	case u.Op == "replace" || (u.Op == "delete" && u.V == ""):
		maps.DeleteFunc(held, func(_ [2]string, r row) bool { return r.K == u.K })
		for _, entry := range u.Entries {
			held[[2]string{u.K, entry.V}] = row{K: u.K, V: entry.V, N: entry.N}
		}
	case u.Op == "delete":
		delete(held, key)
	case u.Op == "" || exists:
		u.Word = cmp.Or(u.Word, old.Word) // only a patch has none
		held[key] = u
	}
	if list := listOf(slices.Collect(maps.Values(held)), u.K); name == "lists" && len(list) > 3 {
		delete(held, [2]string{u.K, list[3].ID})
	}
}

func inOrder(found []candidate) []candidate {
	slices.SortFunc(found, func(a, b candidate) int { return cmp.Or(cmp.Compare(b.Score, a.Score), ids.Compare(a.ID, b.ID)) })
	return found
}

func listOf(rows []row, key string) (list []candidate) {
	for _, r := range rows {
		if r.K == key {
			list = append(list, candidate{ID: r.V, Score: float64(r.N)})
		}
	}
	return inOrder(list)
}

func (w *world) id(among int) string { return fmt.Sprint(w.random.IntN(among)) }

func (w *world) randomRow(name string) row {
	r := row{K: w.id(20), N: w.random.IntN(10), At: w.random.IntN(5) + len(w.updates[name])/10, Word: modelWords[w.random.IntN(3)]}
	r.Vec = []int{w.random.IntN(9), w.random.IntN(9)}
	if name == "lists" {
		r.K, r.V = w.id(3), w.id(8)
	}
	return r
}

func (w *world) randomUpdate(name string) row {
	u := w.randomRow(name)
	switch dice := w.random.IntN(10); {
	case dice < 2:
		u.Op, u.Vec = "delete", nil
	case dice == 2 && name != "stock":
		u.Op, u.Word = "patch", ""
	case dice == 3 && name == "lists":
		u.Op, u.V = "delete", ""
	case dice == 4 && name == "lists":
		u.Op, u.V, u.Entries = "replace", "", []row{{V: u.V, N: u.N}, {V: "9", N: 5}}
	}
	return u
}

func (w *world) someTable() string { return modelTables[w.random.IntN(len(modelTables))] }

func (w *world) sendUpdates(through *fixture) {
	name := w.someTable()
	batch := make([]row, 1+w.random.IntN(8))
	for i := range batch {
		batch[i] = w.randomUpdate(name)
	}
	through.update(name, jsonLines(batch)...)
	w.updates[name] = append(w.updates[name], batch...)
}

func (w *world) rebuild(names []string, asOfNow bool) {
	tables, options := map[string]origin{}, build.Options{}
	maps.Copy(tables, w.releases[w.latest])
	for _, name := range names {
		distinct := map[[2]string]row{}
		for range 12 {
			r := w.randomRow(name)
			distinct[[2]string{r.K, r.V}] = r
		}
		o := origin{slices.SortedFunc(maps.Values(distinct), func(a, b row) int { return strings.Compare(a.K+" "+a.V, b.K+" "+b.V) }), tables[name].from}
		if asOfNow {
			o.from, options.AsOf = len(w.updates[name]), time.Now()
		}
		tables[name] = o
		w.write(name+".jsonl", strings.Join(jsonLines(o.source), "\n"))
	}
	if len(names) < len(modelSourced) {
		options.Names = names
	}
	w.latest = int(w.build(options).Release)
	w.releases[w.latest] = tables
}

// published notes a release, if one was made, whose tables come from the given origins.
func (w *world) published(tables map[string]origin) {
	w.latest = must(w.store.Latest(w.t.Context()))
	w.releases[w.latest] = tables
}

func (w *world) rollBack() {
	kept := slices.Sorted(maps.Keys(w.releases))
	if to := kept[w.random.IntN(len(kept))]; to != w.latest {
		_, err := build.Rollback(w.t.Context(), w.config(), nil, to, true)
		w.check(err)
		w.published(w.releases[to])
	}
}

func (w *world) collect() {
	must(build.GC(w.t.Context(), w.config(), time.Now().Add(48*time.Hour)))
	kept := must(w.store.Releases(w.t.Context()))
	maps.DeleteFunc(w.releases, func(n int, _ map[string]origin) bool { return !slices.Contains(kept, n) })
}

// step does one thing at random, and names it.
func (w *world) step() string {
	actions := []struct {
		name   string
		weight int
		do     func()
	}{
		{"update", 12, func() { w.sendUpdates(w.fixture) }},
		{"push", 1, func() { w.asOneShot(w.sendUpdates) }},
		{"push while down", 1, func() { w.shut(); w.asOneShot(w.sendUpdates); w.restart() }},
		{"fold", 4, func() { w.fold(w.someTable()) }},
		{"save a delta", 4, func() { w.delta(w.someTable()) }},
		{"compact the dictionary", 1, func() { w.check(w.compactor.compactDictionary(w.t.Context())) }},
		{"restart", 2, w.restart},
		{"build", 1, func() { w.rebuild(modelSourced, w.random.IntN(2) == 0); w.reload() }},
		{"build one", 2, func() { w.rebuild(modelSourced[w.random.IntN(3):][:1], w.random.IntN(2) == 0); w.reload() }},
		{"snapshot", 2, func() { w.snapshot(); w.published(w.releases[w.latest]); w.reload() }},
		{"rollback", 2, func() { w.rollBack(); w.reload() }},
		{"gc", 2, w.collect},
	}
	for {
		if a := actions[w.random.IntN(len(actions))]; w.random.IntN(12) < a.weight {
			a.do()
			return a.name
		}
	}
}

// expect compares the ids that a node finds, and its scores if there are any to expect.
func (w *world) expect(f *fixture, node string, want []candidate, scored bool) {
	w.t.Helper()
	got, err := f.ask(`{"nodes": [{"id": "out", ` + node + `}]}`)
	w.check(err)
	for i := range got {
		if !scored {
			got[i].Score = 0
		}
	}
	if !slices.EqualFunc(inOrder(got), inOrder(want), func(a, b candidate) bool { return a.ID == b.ID && a.Score == b.Score }) {
		w.t.Fatalf("%s\n got %v\nwant %v", node, got, want)
	}
}

func scoreRows(rows []row, score func(row) (int, bool)) (found []candidate) {
	for _, r := range rows {
		if s, passes := score(r); passes {
			found = append(found, candidate{ID: r.K, Score: float64(s)})
		}
	}
	return inOrder(found)
}

// verify holds every index of every table to the model.
func (w *world) verify(f *fixture) {
	w.t.Helper()
	least, word := w.random.IntN(6), modelWords[w.random.IntN(3)]
	var keys []string
	for i := range 20 {
		keys = append(keys, fmt.Sprint(i))
	}
	for _, name := range []string{"items", "stock"} {
		rows := w.contents(name)
		w.expect(f, fmt.Sprintf(`"op": "get", "table": %q, "keys": %s`, name, must(json.Marshal(keys))),
			scoreRows(rows, func(row) (int, bool) { return 1, true }), true)
		w.expect(f, fmt.Sprintf(`"op": "search", "table": %q, "where": "%[1]s.n >= %d", "by": "%[1]s.n"`, name, least),
			scoreRows(rows, func(r row) (int, bool) { return r.N, r.N >= least }), true)
	}
	items := w.contents("items")
	w.expect(f, fmt.Sprintf(`"op": "search", "table": "items", "field": "word", "text": %q`, word),
		scoreRows(items, func(r row) (int, bool) { return 0, r.Word == word }), false)
	for _, key := range keys[:3] {
		w.expect(f, fmt.Sprintf(`"op": "list", "table": "lists", "key": %q`, key), listOf(w.contents("lists"), key), true)
	}
	for _, name := range []string{"graph", "cells"} {
		near := scoreRows(w.contents(name), func(r row) (int, bool) {
			passes := slices.ContainsFunc(items, func(item row) bool { return item.K == r.K && item.N >= least })
			return -r.Vec[0]*r.Vec[0] - r.Vec[1]*r.Vec[1], passes
		})
		w.expect(f, fmt.Sprintf(`"op": "ann", "table": %q, "vector": [0, 0], "where": "items.n >= %d", "limit": 6`, name, least), near[:min(6, len(near))], true)
	}
	for _, s := range f.Status().Tables {
		if want := len(w.contents(s.Name)); s.Entries != int64(want) || s.DeadLetters > 0 || len(s.Warnings) > 0 {
			w.t.Fatalf("the status is %+v, want %d entries and no trouble", s, want)
		}
	}
}

func TestEveryIndexFollowsTheModel(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := &world{
				fixture: &fixture{t: t, dir: t.TempDir()}, random: rand.New(rand.NewPCG(seed, 0)),
				updates: map[string][]row{}, releases: map[int]map[string]origin{},
			}
			t.Cleanup(w.shut)
			w.write("trawl.yaml", fmt.Sprintf(modelConfig, 1+seed%3, []string{"memory", "disk"}[seed%2]))
			w.rebuild(modelSourced, false)
			w.restart()
			for i := range 100 {
				t.Log(i, w.step())
				w.verify(w.fixture)
				if i%10 == 0 {
					w.asOneShot(w.verify)
				}
			}
		})
	}
}
