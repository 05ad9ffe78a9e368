package index

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

func TestAFoldOfPatchesRevisesOnlyTheirFields(t *testing.T) {
	for _, kind := range []table.Kind{table.KV, table.Dense} {
		o := OpenOptions{Parts: 2, Dictionary: new(ids.Dictionary), Schema: &table.Schema{Kind: kind, Fields: []table.Field{
			{Name: "title", Type: value.Text, Invert: true}, {Name: "n", Type: value.Int, Invert: true},
			{Name: "n2", Type: value.Int, Invert: true},
		}}}
		rowOf := func(key int, n value.Value) table.Row {
			fields := []value.Value{value.OfString(fmt.Sprint("tea cup ", key)), n, value.OfInt(int64(key))}
			if kind == table.KV {
				return table.Row{Key: strconv.Itoa(key), Fields: fields}
			}
			return table.Row{Key: strconv.Itoa(key), Fields: fields, Vector: []float32{1, float32(key)}}
		}
		s := openRows(t, o, counted(100, func(key int) table.Row { return rowOf(key, value.Value{}) }))
		after := counted(100, func(key int) table.Row { return rowOf(key, value.OfInt(int64(key%3))) })
		s = applied(t, s, counted(100, func(key int) table.Update {
			op := []table.Op{table.Upsert, table.Patch}[key%2]
			return table.Update{Op: op, Row: after[key], Given: []bool{false, true, false}}
		})...)
		it := newIterator(s)
		expect(t, "the fields", it.revisedFields(s.parts[0], &it.changesByPart()[0], s.schema.ExpiryAtMicros(0)),
			[]bool{false, true, false})

		o.Files = must(s.Fold(t.Context(), FoldOptions{Output: Output{Dir: t.TempDir()}})).Parts
		folded := must(Open(t.Context(), o))
		t.Cleanup(folded.Release)
		for i, want := range openRows(t, o, after).parts {
			got := folded.parts[i]
			expect(t, "the part", []any{len(got.File.Sections), got.Info.Words["title"], got.Info.Rows},
				[]any{len(want.File.Sections), want.Info.Words["title"], want.Info.Rows})
			for _, section := range want.File.Sections {
				expect(t, section.Name, got.File.Section(section.Name), want.File.Section(section.Name))
			}
		}

		same := applied(t, folded, table.Update{Row: after[7]})
		for i, p := range must(same.Fold(t.Context(), FoldOptions{Output: Output{Dir: t.TempDir()}})).Parts {
			expect(t, "after an update that changes nothing, the part", []string{p.Path}, []string{o.Files[i].Path})
		}
	}
}

func TestAFoldGivesAnEmptyPartTheDimOfTheFirstVector(t *testing.T) {
	o := OpenOptions{Parts: 2, Dictionary: new(ids.Dictionary), Schema: &table.Schema{
		Kind: table.Dense, Version: "v", Fields: []table.Field{{Name: "v", Type: value.Int}},
	}}
	var keyIn [2]string
	for key := range 100 {
		keyIn[ids.Part(strconv.Itoa(key), o.Parts)] = strconv.Itoa(key)
	}
	version := []value.Value{value.OfInt(1)}
	s := applied(t, openRows(t, o, nil),
		table.Update{Row: table.Row{Key: keyIn[0], Fields: version, Vector: []float32{1, 2}}},
		table.Update{Op: table.Delete, Row: table.Row{Key: keyIn[1], Fields: version}})

	o.Files = must(s.Fold(t.Context(), FoldOptions{Output: Output{Dir: t.TempDir()}})).Parts
	folded := must(Open(t.Context(), o))
	t.Cleanup(folded.Release)
	stats := folded.Stats()
	expect(t, "the rows, the dim and the tombstones", []int{int(stats.Rows), stats.Dim, len(folded.Tombstones())},
		[]int{1, 2, 1})
}

func TestACachedFilterFollowsTheTTL(t *testing.T) {
	o := OpenOptions{Parts: 2, Dictionary: new(ids.Dictionary), Schema: &table.Schema{
		Kind: table.KV, TTL: &table.TTL{Field: "at", After: 100 * time.Microsecond},
		Fields: []table.Field{{Name: "at", Type: value.Time}, {Name: "n", Type: value.Int}},
	}}
	random := rand.New(rand.NewPCG(1, 1))
	draw := func(key, oldest int) table.Row {
		at := value.OfTime(int64(oldest + random.IntN(100)))
		return table.Row{Key: strconv.Itoa(key), Fields: []value.Value{at, value.OfInt(random.Int64N(2))}}
	}
	model := counted(200, func(key int) table.Row { return draw(key, 1000) })
	s := openRows(t, o, model[:150])
	for key := 150; key < len(model); key++ {
		model[key].Fields = nil
	}
	one := table.Predicate{Test: table.AnyOf, Field: 1, Values: []value.Value{value.OfInt(1)}}
	cached := 0
	for round := range 200 {
		key := random.IntN(len(model))
		model[key] = draw(key, 1080-round/4)
		s = applied(t, s, table.Update{Row: model[key]})
		c, not := newCall(o.Dictionary), round%2 == 0
		c.Time = 1090 + random.Int64N(80)
		p := &one
		if not {
			p = &table.Predicate{Test: table.Not, Children: []table.Predicate{one}}
		}
		set := must(s.Rows().Match(c, p, 1_000_000))
		if set == nil {
			continue
		}
		cached++
		for _, row := range model {
			passes := row.Fields != nil && row.Fields[0].Int() >= c.Time-100 && row.Fields[1].Int() == 1
			if set.Has(c.IDs.Handle(row.Key)) != (passes != not) {
				t.Fatalf("in round %d, at %d, the set is wrong for %v", round, c.Time, show(row))
			}
		}
	}
	if cached < 100 {
		t.Fatalf("only %d of 200 filters had a set", cached)
	}
}
