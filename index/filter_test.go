package index

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

var itemSchema = &table.Schema{Kind: table.KV, Fields: []table.Field{
	{Name: "stock", Type: value.Int}, {Name: "price", Type: value.Float}, {Name: "category", Type: value.String},
}}

// item n has n%100 in stock.
func item(n int) table.Row {
	return table.Row{Key: strconv.Itoa(n), Fields: []value.Value{
		value.OfInt(int64(n % 100)), value.OfFloat(float64(n%9973) / 100), value.OfString(vocabulary[n%len(vocabulary)]),
	}}
}

func counted[T any](n int, of func(int) T) []T {
	list := make([]T, n)
	for i := range list {
		list[i] = of(i)
	}
	return list
}

func stockFrom(least int64) *table.Predicate {
	return &table.Predicate{Test: table.Between, Values: []value.Value{value.OfInt(least), value.OfInt(math.MaxInt64)}}
}

func setStock(n int, stock int64) table.Update {
	u := table.Update{Op: table.Patch, Row: item(n), Given: []bool{true, false, false}}
	u.Fields[0] = value.OfInt(stock)
	return u
}

func openItems(t testing.TB, n, parts int) (*Snapshot, OpenOptions) {
	o := OpenOptions{Schema: itemSchema, Parts: parts, Dictionary: new(ids.Dictionary), Cache: NewCache(CacheOptions{})}
	return openRows(t, o, counted(n, item)), o
}

func TestFiltersAreCachedOnlyOnceTheyPay(t *testing.T) {
	s, o := openItems(t, 20_000, 2)
	c := newCall(o.Dictionary)
	for least := range int64(90) {
		hits := must(s.Rows().Search(c, &table.Search{K: 2, Where: stockFrom(least)}))
		expect(t, "the first rows", positions(c, hits), []table.Position{{Score: 1, ID: fmt.Sprint(least)}, {Score: 1, ID: fmt.Sprint(least + 1)}})
		if must(s.Rows().Match(c, stockFrom(least), 500)) != nil || o.Cache.Bytes() > 0 {
			t.Fatal("a filter that was used once caused a scan")
		}
	}
	inStock, requests := stockFrom(1), 1
	for must(s.Rows().Match(c, inStock, 500)) == nil && requests < 100 {
		requests++
	}
	if requests < 5 || requests > 40 {
		t.Errorf("a filter of 20,000 rows was built after %d requests of 500 tests", requests)
	}
	rows := applied(t, s, setStock(7, 0)).Rows()
	if set := must(rows.Match(c, inStock, 1)); set == nil || set.Has(c.IDs.Handle("7")) {
		t.Error("the set did not follow an update")
	}
	if allocs := testing.AllocsPerRun(10, func() { must(rows.Match(c, inStock, 1)) }); allocs > 0 {
		t.Errorf("a cached filter takes %v allocations", allocs)
	}
}

func TestReadersSeeWholeBatches(t *testing.T) {
	s, o := openItems(t, 2000, 3)
	var current atomic.Pointer[Snapshot]
	var readers sync.WaitGroup
	current.Store(s)
	for range 3 {
		readers.Go(func() {
			for view := current.Load(); view != nil; view = current.Load() {
				c := newCall(o.Dictionary)
				if hits := must(view.Rows().Search(c, &table.Search{K: 100, Where: stockFrom(99)})); len(hits) != 20 {
					t.Errorf("%d rows pass, want 20", len(hits))
					return
				}
			}
		})
	}
	for n := range 300 { // each batch moves the stock from one key to a new one
		from, to := 99, table.Update{Row: item(10099 + 100*n)}
		if n > 0 {
			from = 9999 + 100*n
		}
		s = applied(t, s, setStock(from, 0), to)
		current.Store(s)
	}
	current.Store(nil)
	readers.Wait()
}

type budget struct{ left int }

var errSpent = errors.New("spent")

func (b *budget) Spend(entries int) error {
	if b.left -= entries; b.left < 0 {
		return errSpent
	}
	return nil
}

func TestSearchIsMeteredAndStopsEarly(t *testing.T) {
	s, o := openItems(t, 20_000, 2)
	c := newCall(o.Dictionary)
	c.Meter = &budget{200}
	must(s.Rows().Search(c, &table.Search{K: 10}))
	if _, err := s.Rows().Search(c, &table.Search{K: 10, Rescores: true}); !errors.Is(err, errSpent) {
		t.Errorf("a scan past its budget gave %v", err)
	}
}

func TestIndexedVectorsGiveFullAndGoodPages(t *testing.T) {
	const rows, k = 3000, 20
	items, o := openItems(t, rows, 2)
	d := newDice(1, 0)
	random := func() []float32 {
		return fill(make([]float32, 8), func() float32 { return float32(d.NormFloat64()) })
	}
	point := func(n int) table.Row { return table.Row{Key: strconv.Itoa(n), Vector: random()} }
	o.Schema = &table.Schema{Kind: table.Dense, ANN: table.ANN{Type: "hnsw", EfConstruction: 40}}
	changed := applied(t, openRows(t, o, counted(rows, point)), counted(1500, func(int) table.Update {
		return table.Update{Op: pick(d, table.Upsert, table.Upsert, table.Delete), Row: point(d.IntN(rows + rows/8))}
	})...)
	o.Files = must(changed.Fold(t.Context(), FoldOptions{Output: Output{Dir: t.TempDir()}})).Parts
	folded := must(Open(t.Context(), o))
	defer folded.Release()

	c := newCall(o.Dictionary)
	for i, n := range []table.Nearest{
		{},
		{Where: []table.Condition{{Table: items.Rows(), Predicate: stockFrom(10)}}},
		{Where: []table.Condition{{Table: items.Rows(), Predicate: stockFrom(99)}}},
		{Where: []table.Condition{{Table: remote{items.Rows()}, Predicate: stockFrom(98)}}},
		{Keep: keepByID(c, func(id string) bool { return ids.Hash(id)%3 == 0 }), Exclude: []ids.Handle{1, 2, 3}},
	} {
		n.K, n.Queries, n.Exact = k, fill(make([][]float32, 10), random), true
		exact := must(folded.Vectors().Nearest(c, &n))
		n.Exact = false
		for _, s := range []*Snapshot{changed, folded} {
			found := 0
			for q, hits := range must(s.Vectors().Nearest(c, &n)) {
				expect(t, "hits", []int{len(hits)}, []int{k})
				found += len(slices.DeleteFunc(hits, func(h table.Hit) bool { return !slices.Contains(exact[q], h) }))
			}
			if found < 10*k*95/100 {
				t.Errorf("filter %d: %d of the %d nearest were found", i, found, 10*k)
			}
		}
	}
}

func TestNearestRowsMayAllLieInOnePart(t *testing.T) {
	const parts, k = 4, 60
	var want []string
	rows := counted(1000, func(n int) table.Row {
		row := table.Row{Key: strconv.Itoa(n), Vector: []float32{float32(-n)}}
		if ids.Part(row.Key, parts) == 2 {
			row.Vector[0], want = float32(1000-n), append(want, row.Key)
		}
		return row
	})
	o := OpenOptions{Schema: &table.Schema{Kind: table.Dense, Metric: "dot"}, Parts: parts, Dictionary: new(ids.Dictionary), Cache: NewCache(CacheOptions{})}
	vectors, c := openRows(t, o, rows).Vectors(), newCall(o.Dictionary)
	var got []string
	for _, hit := range must(vectors.Nearest(c, &table.Nearest{K: k, Queries: [][]float32{{1}}}))[0] {
		got = append(got, c.IDs.ID(hit.ID))
	}
	expect(t, "hits", got, want[:k])
}

func TestTablesWithTheSameKeysFilterAlike(t *testing.T) {
	const rows = 1000
	stocked, o := openItems(t, rows, 1)
	items := applied(t, stocked, setStock(3, 99), setStock(99, 0), table.Update{Op: table.Delete, Row: item(199)}, table.Update{Row: item(rows + 99)})
	o.Schema = &table.Schema{Kind: table.Dense, Metric: table.L2}
	vectors := openRows(t, o, counted(rows, func(n int) table.Row { return table.Row{Key: strconv.Itoa(n), Vector: []float32{float32(n)}} }))
	want, c := []string{"3", "299", "399", "499", "599", "699", "799", "899", "999"}, newCall(o.Dictionary)

	var near, matched []string
	where := []table.Condition{{Table: items.Rows(), Predicate: stockFrom(99)}}
	for _, hit := range must(vectors.Vectors().Nearest(c, &table.Nearest{K: rows, Queries: [][]float32{{0}}, Where: where}))[0] {
		near = append(near, c.IDs.ID(hit.ID))
	}
	expect(t, "the nearest", near, want)
	set := must(items.Rows().Match(c, stockFrom(99), 100*rows))
	for n := range 2 * rows {
		if id := strconv.Itoa(n); set.Has(c.IDs.Handle(id)) {
			matched = append(matched, id)
		}
	}
	expect(t, "the matches", matched, append(want, "1099"))
}

func TestVectorUpdatesCallForAFoldOnlyWhenManyOrStrange(t *testing.T) {
	const rows = 20_000
	d := newDice(2, 0)
	point := func(n int, around float32) table.Row {
		return table.Row{Key: strconv.Itoa(n), Vector: fill(make([]float32, 6), func() float32 { return around + d.Float32() })}
	}
	schema := &table.Schema{Kind: table.Dense, Metric: table.L2, ANN: table.ANN{Type: "ivf"}}
	o := OpenOptions{Schema: schema, Parts: 1, Dictionary: new(ids.Dictionary)}
	s := openRows(t, o, counted(rows, func(n int) table.Row { return point(n, 0) }))
	for _, c := range []struct {
		updates int
		around  float32
		due     bool
	}{{rows / 8, 0, false}, {rows/8 + 1, 0, true}, {rows / 8, 9, true}} {
		batch := counted(c.updates, func(n int) table.Update { return table.Update{Row: point(n, c.around)} })
		if due := applied(t, s, batch...).Stats().ShouldFold; due != c.due {
			t.Errorf("after %d updates around %v, ShouldFold is %t", c.updates, c.around, due)
		}
	}
}
