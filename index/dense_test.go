package index

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/trawl/trawl/index/vector"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// catalogue draws the rows of a dense table that is large enough to have an index.
type catalogue struct {
	*dice
	schema  *table.Schema
	centres [][]float32
}

func newCatalogue(seed uint64, keys, dim, clusters int, kind string, metric table.Metric) *catalogue {
	c := &catalogue{dice: newDice(seed, keys), schema: &table.Schema{
		Kind: table.Dense, Duplicates: keepLast, Metric: metric, Fields: []table.Field{{Name: "n", Type: value.Int}},
	}}
	c.schema.ANN.Type = kind
	c.centres = fill(make([][]float32, clusters), func() []float32 { return c.around(make([]float32, dim), 1) })
	return c
}

func (c *catalogue) around(centre []float32, spread float32) []float32 {
	v := slices.Clone(centre)
	for d := range v {
		v[d] += spread * float32(c.NormFloat64())
	}
	return v
}

func (c *catalogue) vector() []float32 { return c.around(pick(c.dice, c.centres...), 0.7) }

func (c *catalogue) row(key int) table.Row {
	return table.Row{Key: testID(key), Vector: c.vector(), Fields: []value.Value{value.OfInt(c.Int64N(9))}}
}

// updates changes only the vectors and fields of some rows if keepsKeys is set, and otherwise also adds and deletes.
func (c *catalogue) updates(n int, keepsKeys bool) []table.Update {
	return fill(make([]table.Update, n), func() table.Update {
		u := table.Update{Row: c.row(c.IntN(pick(c.dice, 20, c.keys, c.keys, c.keys)))}
		switch op := c.IntN(10); {
		case op == 0:
			u.Op, u.Vector, u.Given = table.Patch, nil, []bool{true}
		case keepsKeys:
			u.Op, u.Given = table.Patch, []bool{c.oneIn(2)}
		case op == 1:
			u.Op = table.Delete
		}
		return u
	})
}

// recallOf checks the rows and every score against the model.
func (c *catalogue) recallOf(t *testing.T, s subject) (recall float64) {
	const queries, k = 10, 20
	rows := slices.SortedFunc(maps.Values(s.model.rows), inExportOrder)
	expect(t, "the rows", contents(t, s.Snapshot), counted(len(rows), func(i int) string { return show(rows[i]) }))
	call, metric := newCall(s.dictionary), must(vector.ParseMetric(string(c.schema.Metric)))
	n := table.Nearest{Queries: fill(make([][]float32, queries), c.vector), K: k}
	for i, hits := range must(s.Vectors().Nearest(call, &n)) {
		all := counted(len(rows), func(row int) table.Position {
			return table.Position{Score: vector.Similarity(metric, n.Queries[i], rows[row].Vector), ID: rows[row].Key}
		})
		got := positions(call, hits)
		found := slices.DeleteFunc(slices.Clone(all), func(p table.Position) bool { return !slices.Contains(got, p) })
		if expect(t, "the hits", got, topPositions(found, k)); len(got) != k {
			t.Fatalf("%d hits", len(got))
		}
		for _, p := range topPositions(all, k) {
			if slices.Contains(got, p) {
				recall += 1.0 / (queries * k)
			}
		}
	}
	return recall
}

func TestIndexedVectorsFollowTheModelThroughFolds(t *testing.T) {
	for seed := range *seeds / 2 {
		kind, metric, parts := []string{"ivf", "ivf", "hnsw", "ivf"}[seed%4], []table.Metric{table.Cosine, table.Dot, table.L2}[seed%3], 1+int(seed%2)
		t.Run(fmt.Sprintf("seed=%d,%s,%s,parts=%d", seed, kind, metric, parts), func(t *testing.T) {
			t.Parallel()
			c := newCatalogue(seed, 2500*parts, 12, 20, kind, metric)
			c.schema.ANN.Lists = 30
			w, source := &world{T: t, dictionary: new(ids.Dictionary)}, counted(c.keys*9/10, c.row)
			m, _, _ := buildModel(c.schema, source, epoch)
			o := OpenOptions{Schema: c.schema, Parts: parts, Disk: seed%4 == 3}
			s := w.open(o, buildRows(t, BuildOptions{Schema: c.schema, Parts: parts}, source), m)
			update := func(s *Snapshot, n int, keepsKeys bool) *Snapshot {
				batch := c.updates(n, keepsKeys)
				for _, u := range batch {
					m.apply(u)
				}
				return must(s.Apply(batch))
			}
			const rounds, driftsAt = 8, 5
			var appended, folded float64
			for round := range rounds {
				if round == driftsAt { // so that the fold trains again, and what was coded meanwhile no longer holds
					c.centres = fill(c.centres, func() []float32 { return c.around(make([]float32, 12), 2) })
				}
				from := update(s.Snapshot, c.keys/3, round%2 == 1)
				live := subject{update(from, c.keys/8, false), m, o}
				appended += c.recallOf(t, live) / rounds
				next := w.open(o, must(from.Fold(t.Context(), FoldOptions{Output: Output{Dir: t.TempDir()}})), m)
				kept := dense{next.Snapshot}.annOf(0).CodesAlike(dense{from}.annOf(0))
				if round <= driftsAt && kept == (round == driftsAt) {
					t.Errorf("round %d kept the training: %v", round, kept)
				}
				rebased := must(next.Rebase(from, live.Snapshot, func() {}))
				for _, old := range []*Snapshot{s.Snapshot, from, live.Snapshot, next.Snapshot} {
					old.Release()
				}
				s.Snapshot = rebased
				folded += c.recallOf(t, s) / rounds
			}
			s.Release()
			if t.Logf("recall is %.3f before folds, and %.3f after them", appended, folded); min(appended, folded) < 0.95 {
				t.Fail()
			}
		})
	}
}

// The table starts empty. Its parts gain an index, and lose it again, while the dictionary is replaced during each fold.
func TestVectorsFollowTheModelAsPartsGrowAndShrink(t *testing.T) {
	for i, kind := range []string{"ivf", "hnsw"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			const parts = 2
			c := newCatalogue(uint64(i), 4000, 12, 20, kind, table.Dot)
			for _, centre := range c.centres {
				centre[0] *= 50 // which makes it a wide dimension
			}
			w, o := &world{T: t, dictionary: new(ids.Dictionary)}, OpenOptions{Schema: c.schema, Parts: parts}
			m, _, _ := buildModel(c.schema, nil, epoch)
			s, rows := w.open(o, buildRows(t, BuildOptions{Schema: c.schema, Parts: parts}, nil), m), 0
			resize := func(s *Snapshot, to int) *Snapshot {
				defer s.Release()
				batch := counted(to/10, func(int) table.Update { return table.Update{Row: c.row(c.IntN(min(to, max(1, rows))))} })
				for ; rows < to; rows++ {
					batch = append(batch, table.Update{Row: c.row(rows)})
				}
				for ; rows > to; rows-- {
					batch = append(batch, table.Update{Op: table.Delete, Row: c.row(rows - 1)})
				}
				for _, u := range batch {
					m.apply(u)
				}
				return must(s.Apply(batch))
			}
			for _, size := range [][2]int{{0, 500}, {1900, 2400}, {2500, 2600}, {2700, 1800}, {1700, 2300}, {2400, 0}, {0, 100}} {
				from := resize(s.Snapshot, size[0])
				built := must(from.Fold(t.Context(), FoldOptions{Output: Output{Dir: t.TempDir()}}))
				w.dictionary = new(ids.Dictionary)
				live, next := resize(must(from.Rewarm(t.Context(), w.dictionary)), size[1]), w.open(o, built, m)
				s.Snapshot = must(next.Rebase(from, live, func() {}))
				for _, old := range []*Snapshot{from, live, next.Snapshot} {
					old.Release()
				}
				if rows == 0 {
					expect(t, "the rows", contents(t, s.Snapshot), nil)
				} else if recall := c.recallOf(t, s); recall < 0.95 {
					t.Errorf("recall is %.3f with %d rows folded and %d now", recall, size[0], size[1])
				}
			}
			s.Release()
		})
	}
}

func BenchmarkVectors(b *testing.B) {
	c := newCatalogue(1, benchItems, 64, 1000, "ivf", table.Cosine)
	o := OpenOptions{Schema: c.schema, Parts: 1, Dictionary: new(ids.Dictionary)}
	o.Files = buildRows(b, BuildOptions{Schema: c.schema, Parts: 1}, counted(c.keys, c.row)).Parts
	s := must(Open(b.Context(), o))
	defer s.Release()
	search := func(b *testing.B) {
		call := newCall(o.Dictionary)
		for b.Loop() {
			call.Arena.Reset()
			must(s.Vectors().Nearest(call, &table.Nearest{K: 100, Queries: [][]float32{c.vector()}}))
		}
	}
	b.Run("search", search)
	for !s.Stats().ShouldFold {
		s = must(s.Apply(c.updates(benchBatchSize, true)))
		s.Release() // the first reference keeps the parts open
	}
	b.Run("search when a fold is due", search)
	b.Run("fold", func(b *testing.B) { benchmarkFold(b, s) })
}
