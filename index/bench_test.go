package index

import (
	"math"
	"strconv"
	"testing"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

const (
	benchItems     = 1_000_000
	benchLists     = 100_000
	benchListSize  = 50
	benchBatchSize = 100
)

func BenchmarkItems(b *testing.B) {
	s, o := openItems(b, benchItems, 1)
	d, c, inStock := newDice(1, 0), newCall(o.Dictionary), stockFrom(1)
	keys := fill(make([]ids.Handle, 1<<20), func() ids.Handle { return ids.Handle(d.IntN(benchItems)) })
	fields := everyField(itemSchema)
	fetch := func(b *testing.B) {
		for b.Loop() {
			c.Arena.Reset()
			_, _, err := s.Rows().Fetch(c, keys[d.IntN(len(keys)-1000):][:1000], fields)
			check(err)
		}
	}
	b.Run("fetch 1000", fetch)
	b.Run("build filter", func(b *testing.B) {
		for b.Loop() {
			must(s.Rows().Match(c, stockFrom(d.Int64()), benchItems))
		}
	})
	b.Run("cached filter", func(b *testing.B) {
		for b.Loop() {
			must(s.Rows().Match(c, inStock, benchItems))
		}
	})
	b.Run("apply 100 and patch filter", func(b *testing.B) {
		batch := counted(benchBatchSize, func(n int) table.Update { return setStock(n, int64(n%10)) })
		for b.Loop() {
			for i := range batch {
				batch[i].Key = strconv.Itoa(d.IntN(benchItems / 5))
			}
			s = must(s.Apply(batch))
			s.Release() // the first reference keeps the parts open
			must(s.Rows().Match(c, inStock, 1))
		}
	})
	b.Run("fetch 1000 with an overlay", fetch)
	b.Run("fold", func(b *testing.B) { benchmarkFold(b, s) })
}

func benchmarkFold(b *testing.B, s *Snapshot) {
	for b.Loop() {
		must(s.Fold(b.Context(), FoldOptions{Output: Output{Dir: b.TempDir()}}))
	}
}

func BenchmarkLists(b *testing.B) {
	d, names := newDice(1, 0), counted(benchLists, strconv.Itoa)
	entry := func(key int) table.Row {
		return table.Row{Key: names[key], Value: pick(d, names...), Score: float64(d.Float32())}
	}
	o := OpenOptions{Schema: &table.Schema{Kind: table.KVV, Keep: benchListSize}, Parts: 1, Dictionary: new(ids.Dictionary)}
	dir := b.TempDir()
	b.Run("build 5 million", func(b *testing.B) {
		for b.Loop() {
			builder := must(NewBuilder(BuildOptions{Output: Output{Dir: dir}, Schema: o.Schema, Parts: 1}))
			var row table.Row
			for i := range benchLists * benchListSize {
				row = entry(i / benchListSize)
				check(builder.Add(&row, table.Origin{}))
			}
			o.Files = must(builder.Finish(b.Context())).Parts
		}
	})
	s := must(Open(b.Context(), o))
	defer s.Release()
	b.Run("fetch 50", func(b *testing.B) {
		c, keys := newCall(o.Dictionary), make([]ids.Handle, 50)
		for b.Loop() {
			c.Arena.Reset()
			must(s.Lists().Fetch(c, fill(keys, func() ids.Handle { return ids.Handle(d.IntN(benchLists)) }), math.MaxInt, nil))
		}
	})
	b.Run("apply 100", func(b *testing.B) {
		batch := make([]table.Update, benchBatchSize)
		for b.Loop() {
			s = must(s.Apply(fill(batch, func() table.Update { return table.Update{Row: entry(d.IntN(benchLists))} })))
			s.Release() // the first reference keeps the parts open
		}
	})
	b.Run("fold", func(b *testing.B) { benchmarkFold(b, s) })
}
