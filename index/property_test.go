package index

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/trawl/trawl/index/vector"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// subject is a table beside its model.
type subject struct {
	*Snapshot
	model   *model
	options OpenOptions
}

// world is a kv, a kvv and a dense table on one node.
type world struct {
	*testing.T
	dice       *dice
	dictionary *ids.Dictionary
	now        time.Time
	tables     [3]subject
	predicates []table.Predicate // few, so that their cached sets are patched
}

var seeds = flag.Uint64("seeds", 8, "how many runs to hold to the model; eight cover both part counts in every mix of modes")

func TestTablesFollowTheModel(t *testing.T) { followTheModel(t, *seeds) }

func TestTablesFollowTheModelWithListsInLevels(t *testing.T) {
	entries, updates, recent, atOnce := longEntries, longAfterUpdates, mostRecent, entriesAtOnce
	t.Cleanup(func() { longEntries, longAfterUpdates, mostRecent, entriesAtOnce = entries, updates, recent, atOnce })
	longEntries, longAfterUpdates, mostRecent, entriesAtOnce = 1, 2, 3, 2
	followTheModel(t, *seeds/2)
}

func TestTablesFollowTheModelWithPatchColumns(t *testing.T) {
	rows, patched := leastRowsRead, leastPatched
	t.Cleanup(func() { leastRowsRead, leastPatched = rows, patched })
	leastRowsRead, leastPatched = 1, 1
	followTheModel(t, *seeds/2)
}

func followTheModel(t *testing.T, seeds uint64) {
	for seed := range seeds {
		parts, disk := []int{1, 8}[seed%2], seed/2%4
		t.Run(fmt.Sprintf("seed=%d,parts=%d", seed, parts), func(t *testing.T) {
			t.Parallel()
			w := &world{T: t, dice: newDice(seed, 40+int(seed%3)*50), dictionary: new(ids.Dictionary), now: epoch.Add(10 * time.Hour)}
			cache := NewCache(CacheOptions{Bytes: pick[int64](w.dice, 0, 0, 2000)})
			for i, kind := range []table.Kind{table.KV, table.KVV, table.Dense} {
				w.tables[i] = w.build(OpenOptions{Schema: w.dice.schema(kind), Parts: parts, Disk: disk>>(i/2)&1 == 1, Cache: cache})
			}
			w.predicates = fill(make([]table.Predicate, 6), func() table.Predicate { return w.dice.predicate(w.tables[0].model.schema, 2) })
			for range 10 {
				w.step()
			}
			for _, s := range w.tables {
				s.Release()
			}
			if cache.Bytes() != 0 {
				t.Errorf("the cache holds %d bytes of released tables", cache.Bytes())
			}
		})
	}
}

func (w *world) build(o OpenOptions) subject {
	source := w.dice.rows(o.Schema, pick(w.dice, 0, 2, 2, 2, 5)*w.dice.keys)
	built := buildRows(w, BuildOptions{
		Output: Output{Now: w.now}, Schema: o.Schema, Parts: o.Parts, MemoryBytes: pick(w.dice, 0, 2000),
	}, source)
	m, duplicates, expired := buildModel(o.Schema, source, w.now)
	if built.Duplicates != duplicates || built.Expired != expired {
		w.Fatalf("%d duplicates and %d expired, want %d and %d", built.Duplicates, built.Expired, duplicates, expired)
	}
	return w.open(o, built, m)
}

func (w *world) open(o OpenOptions, built *Built, m *model) subject {
	o.Files, o.Folded, o.Dictionary = built.Parts, built, w.dictionary
	return subject{must(Open(w.Context(), o)), m, o}
}

// step changes the tables, and checks them both as they are and as they were.
func (w *world) step() {
	before := *w
	for i := range w.tables {
		w.tables[i] = w.update(w.tables[i])
	}
	w.check()
	before.check()
	if w.dice.oneIn(6) { // a second future for the same past
		other := before
		for i := range other.tables {
			other.tables[i] = w.update(other.tables[i])
			defer other.tables[i].Release()
		}
		other.check()
	}
	for i := range w.tables {
		before.tables[i].Release()
		if w.dice.oneIn(4) {
			w.tables[i] = w.fold(w.tables[i])
		} else if w.dice.oneIn(4) {
			w.tables[i] = w.restart(w.tables[i])
		}
	}
	if w.dice.oneIn(5) {
		w.rewarm()
	}
}

func (w *world) update(s subject) subject {
	batch := fill(make([]table.Update, w.dice.IntN(30)), func() table.Update { return w.dice.update(s.model.schema) })
	lent := slices.Clone(batch)
	for i := range lent {
		lent[i].Vector = slices.Clone(lent[i].Vector)
	}
	s.Snapshot, s.model = must(s.Apply(lent)), s.model.clone()
	for i, u := range batch {
		clear(lent[i].Vector) // as a node reuses their memory
		s.model.apply(u)
	}
	return s
}

func (w *world) fold(s subject) subject {
	defer s.Release()
	w.now = w.now.Add(3 * time.Hour)
	o := FoldOptions{Output: Output{Dir: w.TempDir(), Now: w.now}, RefreshWords: w.dice.oneIn(3), SharesFiles: !w.dice.oneIn(3)}
	built, m := must(s.Fold(w.Context(), o)), s.model.clone()
	if expired := m.expire(w.now); built.Expired != expired {
		w.Fatalf("%d expired, want %d", built.Expired, expired)
	}
	if o.RefreshWords {
		m.recount()
	}
	folded := w.open(s.options, built, m)
	if s.ShouldRebase() && m.schema.TTL == nil {
		return w.catchUp(folded, s)
	}
	return folded
}

// restart opens a table again from its parts and a delta.
func (w *world) restart(s subject) subject {
	defer s.Release()
	s.options.Dictionary = w.dictionary
	return subject{throughDelta(w.T, s.Snapshot, s.options), s.model, s.options}
}

// catchUp has a table take updates while its fold is written, and gives them to the fold in rounds.
func (w *world) catchUp(folded, live subject) subject {
	live.Retain()
	for range w.dice.IntN(4) {
		later := w.update(live)
		next := must(folded.Rebase(live.Snapshot, later.Snapshot, func() {}))
		folded.Release()
		live.Release()
		texts := folded.model.texts
		live, folded.Snapshot, folded.model = later, next, later.model.clone()
		folded.model.texts = texts
	}
	live.Release()
	return folded
}

func (w *world) rewarm() {
	w.dictionary = new(ids.Dictionary)
	if w.dice.oneIn(4) { // spread the keys so far apart that the hash indexes serve
		w.dictionary.Add(testID(1))
		for i := range longSpan {
			w.dictionary.Add(fmt.Sprint("other", i))
		}
	}
	for i, s := range w.tables {
		w.tables[i].Snapshot = must(s.Rewarm(w.Context(), w.dictionary))
		s.Release()
	}
}

func (w *world) check() {
	c := newCall(w.dictionary)
	keys := make([]ids.Handle, w.dice.keys)
	for i, n := range w.dice.Perm(len(keys)) {
		keys[i] = c.IDs.Handle(testID(n))
	}
	for _, s := range w.tables {
		w.checkContents(s)
	}
	w.checkFetch(c, keys)
	w.checkLists(c, keys)
	for i := range w.predicates {
		w.checkMatch(c, keys, &w.predicates[i])
		w.checkSearch(c, pick(w.dice, nil, &w.predicates[i], new(w.dice.predicate(w.tables[0].model.schema, 1))))
		w.checkNearest(c, keys)
	}
}

func (w *world) checkContents(s subject) {
	var want []string
	for _, row := range slices.SortedFunc(maps.Values(s.model.rows), inExportOrder) {
		want = append(want, show(row))
	}
	expect(w, "Each of "+string(s.model.schema.Kind), contents(w, s.Snapshot), want)
	stats := s.Stats()
	expect(w, "Stats", []int64{stats.Rows, stats.Entries}, []int64{int64(len(s.model.keys())), int64(len(want))})
}

func contents(t testing.TB, s *Snapshot) (rows []string) {
	check(s.Each(t.Context(), func(row *table.Row) error {
		rows = append(rows, show(*row))
		return nil
	}))
	return rows
}

func everyField(s *table.Schema) []int {
	fields := make([]int, len(s.Fields))
	for i := range fields {
		fields[i] = i
	}
	return fields
}

func across(columns []value.Column, i int) (fields []value.Value) {
	for _, c := range columns {
		fields = append(fields, c.At(i))
	}
	return fields
}

func (w *world) checkFetch(c *table.Call, keys []ids.Handle) {
	items, vectors := w.tables[0], w.tables[2]
	found, columns, err := items.Rows().Fetch(c, keys, everyField(items.model.schema))
	check(err)
	fetched := must(vectors.Vectors().Fetch(c, keys))
	for i, h := range keys {
		at := pair{key: c.IDs.ID(h)}
		want, exists := items.model.rows[at]
		if !exists {
			want = table.Row{Key: at.key, Fields: make([]value.Value, len(columns))}
		}
		expect(w, "Fetch", []any{found[i], show(table.Row{Key: at.key, Fields: across(columns, i)})}, []any{exists, show(want)})
		expect(w, "the vector of "+at.key, fetched[i], vectors.model.rows[at].Vector)
	}
}

func (w *world) checkLists(c *table.Call, keys []ids.Handle) {
	s, first := w.tables[1], pick(w.dice, 0, 2, math.MaxInt)
	fields := pick(w.dice, nil, everyField(s.model.schema))
	keys = slices.Repeat(keys[:30], pick(w.dice, 1, 1, 1, 18)) // some fetches take several rounds of prefetching
	for i, list := range must(s.Lists().Fetch(c, keys, first, fields)) {
		key := c.IDs.ID(keys[i])
		entries := s.model.list(key)
		got, want := []any{list.Total}, []any{len(entries)}
		for j, h := range list.Values {
			got = append(got, show(table.Row{Key: key, Value: c.IDs.ID(h), Score: list.Score(j), Fields: across(list.Fields, j)}))
		}
		for _, row := range entries[:min(first, len(entries))] {
			row.Fields = row.Fields[:len(fields)]
			want = append(want, show(row))
		}
		expect(w, "the list of "+key, got, want)
	}
}

func (w *world) checkMatch(c *table.Call, keys []ids.Handle, p *table.Predicate) {
	s := w.tables[0]
	set := must(s.Rows().Match(c, p, 1_000_000))
	if set == nil != s.options.Disk {
		w.Fatalf("Match gave %v in a table with Disk %v", set, s.options.Disk)
	}
	for _, h := range keys {
		if want := s.model.passes(p, c.IDs.ID(h)); set != nil && set.Has(h) != want {
			w.Fatalf("Match(%+v) has %s: %v, want %v", *p, c.IDs.ID(h), !want, want)
		}
	}
}

// judge drops a third of the rows, and if it rescores adds a field to the scores of the rest.
func judge(rescores bool, id string, field value.Value, score float64) float64 {
	if ids.Hash(id)%3 == 0 {
		return math.NaN()
	} else if rescores {
		return score + field.Float()
	}
	return score
}

func (w *world) checkSearch(c *table.Call, where *table.Predicate) {
	s, d := w.tables[0], w.dice
	q := table.Search{K: pick(d, 0, 1, 5, 30, 1000), Where: where, HasText: d.oneIn(2), Fields: firstField, Text: d.text()}
	field := s.model.schema.Field("f_float")
	if d.oneIn(2) {
		q.Rescores = d.oneIn(2)
		q.Judge = func(block table.Block, scores []float64) error {
			column := block.Field(c, field)
			for i, h := range block.Handles(c) {
				scores[i] = judge(q.Rescores, c.IDs.ID(h), column.At(i), scores[i])
			}
			return nil
		}
	}
	var want []table.Position
	scorer := must(s.model.scorer(q.Text))
	for at, row := range s.model.rows {
		score, matches := 1.0, true
		if q.HasText {
			score, matches = scorer.Score(row.Fields[0].Str())
		}
		if q.Judge != nil {
			score = judge(q.Rescores, at.key, row.Fields[field], score)
		}
		if matches && !math.IsNaN(score) && s.model.passes(where, at.key) {
			want = append(want, table.Position{Score: score, ID: at.key})
		}
	}
	if want = topPositions(want, len(want)); len(want) > 0 && d.oneIn(2) {
		q.After = &table.Position{Score: pick(d, pick(d, want...).Score, pick(d, want...).Score, 0.5, 2), ID: testID(d.IntN(d.keys))}
		want = slices.DeleteFunc(want, func(p table.Position) bool { return comparePositions(p, *q.After) <= 0 })
	}
	expect(w, fmt.Sprintf("Search(%+v)", q), positions(c, must(s.Rows().Search(c, &q))), topPositions(want, q.K))
}

// remote hides that a table is of this process.
type remote struct{ table.Rows }

func (w *world) checkNearest(c *table.Call, keys []ids.Handle) {
	items, s, d := w.tables[0], w.tables[2], w.dice
	n := table.Nearest{Queries: fill(make([][]float32, 2), d.vector), K: pick(d, 1, 5, 30, 1000), Exclude: keys[:pick(d, 0, 0, 1, 20)]}
	for range d.IntN(3) {
		rows := pick[table.Rows](d, items.Rows(), items.Rows(), remote{items.Rows()})
		n.Where = append(n.Where, table.Condition{Table: rows, Predicate: &w.predicates[d.IntN(3)]})
	}
	share := pick[int64](d, 1, 1, 2, 20)
	keeps := func(id string) bool { return ids.Hash(id)%share == 0 }
	if share > 1 {
		n.Keep = keepByID(c, keeps)
	}
	metric := must(vector.ParseMetric(string(s.model.schema.Metric)))
	for i, hits := range must(s.Vectors().Nearest(c, &n)) {
		var want []table.Position
		for at, row := range s.model.rows {
			fails := func(c table.Condition) bool { return !items.model.passes(c.Predicate, at.key) }
			if keeps(at.key) && !slices.Contains(n.Exclude, c.IDs.Handle(at.key)) && !slices.ContainsFunc(n.Where, fails) {
				want = append(want, table.Position{Score: vector.Similarity(metric, n.Queries[i], row.Vector), ID: at.key})
			}
		}
		expect(w, fmt.Sprintf("Nearest(%+v)", n), positions(c, hits), topPositions(want, n.K))
	}
}

func keepByID(c *table.Call, keeps func(string) bool) func([]ids.Handle) ([]bool, error) {
	return func(rows []ids.Handle) (kept []bool, _ error) {
		for _, h := range rows {
			kept = append(kept, keeps(c.IDs.ID(h)))
		}
		return kept, nil
	}
}

func positions(c *table.Call, hits []table.Hit) (out []table.Position) {
	for _, hit := range hits {
		out = append(out, table.Position{Score: hit.Score, ID: c.IDs.ID(hit.ID)})
	}
	return out
}

func newCall(d *ids.Dictionary) *table.Call {
	c := &table.Call{Arena: new(arena.Arena), IDs: new(ids.Space)}
	c.IDs.Reset(d.Snapshot())
	return c
}

func buildRows(t testing.TB, o BuildOptions, rows []table.Row) *Built {
	o.Dir = t.TempDir()
	b := must(NewBuilder(o))
	defer b.Close()
	for i := range rows {
		check(b.Add(&rows[i], table.Origin{File: "rows", Line: int64(i + 1)}))
	}
	return must(b.Finish(t.Context()))
}

func expect[T comparable](t testing.TB, what string, got, want []T) {
	t.Helper()
	for i := range max(len(got), len(want)) {
		if i >= min(len(got), len(want)) || got[i] != want[i] {
			t.Fatalf("%s: %d results, want %d; from place %d\n got %v\nwant %v",
				what, len(got), len(want), i, got[i:min(i+3, len(got))], want[i:min(i+3, len(want))])
		}
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
