package index

import (
	"math"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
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

// BenchmarkListFold folds 100,000 new entries into 10 million, and opens the new part as a node does.
func BenchmarkListFold(b *testing.B) {
	const lists, items, updates = 200_000, 500_000, 100_000
	for name, fields := range map[string][]table.Field{"plain": nil, "with a time": {{Name: "at", Type: value.Time}}} {
		b.Run(name, func(b *testing.B) {
			d, names := newDice(1, 0), counted(items, strconv.Itoa)
			entry := func(key int, age float32) table.Row {
				row := table.Row{Key: names[key], Value: names[d.IntN(1+d.IntN(items))], Score: float64(d.Float32() - age)}
				for range fields {
					row.Fields = append(row.Fields, value.OfTime(epoch.UnixMicro()+int64(1e6*row.Score)*1e6))
				}
				return row
			}
			o := OpenOptions{Schema: &table.Schema{Kind: table.KVV, Keep: benchListSize, Fields: fields}, Parts: 1, Dictionary: new(ids.Dictionary)}
			builder := must(NewBuilder(BuildOptions{Output: Output{Dir: b.TempDir()}, Schema: o.Schema, Parts: 1}))
			for i := range lists * benchListSize {
				check(builder.Add(new(entry(i/benchListSize, 1)), table.Origin{}))
			}
			o.Files = must(builder.Finish(b.Context())).Parts
			opened := must(Open(b.Context(), o))
			defer opened.Release()
			s := must(opened.Apply(counted(updates, func(int) table.Update { return table.Update{Row: entry(d.IntN(lists), 0)} })))
			defer s.Release()
			dir, began := b.TempDir(), cpuTime()
			for b.Loop() {
				o.Folded = must(s.Fold(b.Context(), FoldOptions{Output: Output{Dir: dir}}))
				o.Files = o.Folded.Parts
				must(Open(b.Context(), o)).Release()
			}
			b.ReportMetric((cpuTime()-began).Seconds()*1000/float64(b.N), "cpu-ms/op")
		})
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
