package index

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

func openBuilt(t *testing.T, schema *table.Schema, built *Built, d *ids.Dictionary) *Snapshot {
	s := must(Open(t.Context(), OpenOptions{Schema: schema, Parts: 2, Files: built.Parts, Dictionary: d}))
	t.Cleanup(s.Release)
	return s
}

func foldAndRebase(t *testing.T, from, to *Snapshot, now time.Time) *Snapshot {
	built := must(from.Fold(t.Context(), FoldOptions{Output: Output{Dir: t.TempDir(), Now: now}}))
	rebased := must(openBuilt(t, from.schema.Schema, built, from.dictionary).Rebase(from, to, func() {}))
	t.Cleanup(rebased.Release)
	return rebased
}

func TestARebaseKeepsARowThatWasRenewedWhileItsFoldDroppedIt(t *testing.T) {
	schema := &table.Schema{
		Kind: table.KV, Duplicates: keepLast, TTL: &table.TTL{Field: "seen", After: time.Hour},
		Fields: []table.Field{{Name: "n", Type: value.Int}, {Name: "seen", Type: value.Time}},
	}
	row := func(at time.Time) table.Row {
		return table.Row{Key: "a", Fields: []value.Value{value.OfInt(7), value.OfTime(at.UnixMicro())}}
	}
	built := buildRows(t, BuildOptions{Output: Output{Now: epoch}, Schema: schema, Parts: 2}, []table.Row{row(epoch)})
	from, renewed := openBuilt(t, schema, built, new(ids.Dictionary)), epoch.Add(59*time.Minute)
	patch := table.Update{Op: table.Patch, Row: row(renewed), Given: []bool{false, true}, Time: renewed.UnixMicro()}
	patch.Fields[0] = value.Value{}
	rebased := foldAndRebase(t, from, applied(t, from, patch), epoch.Add(61*time.Minute))
	expect(t, "the rows", contents(t, rebased), []string{show(row(renewed))})
}

func TestARebaseGivesTheCountsOfTheLiveTable(t *testing.T) {
	const keys = 3 * mostLeaders
	schema := &table.Schema{Kind: table.KV, Key: "id", Duplicates: keepLast, Fields: []table.Field{{Name: "n", Type: value.Int}}}
	schema.SetCounting(&table.Counting{Counts: []table.Count{{Name: "sold", Window: time.Hour, Sum: "n"}}})
	random, sold := rand.New(rand.NewPCG(1, 1)), schema.Field("sold")
	events := func(prefix string) (batch []table.Update) {
		for i := range 2 * keys {
			u := table.Update{Time: epoch.UnixMicro()}
			u.Key, u.Fields = strconv.Itoa(random.IntN(keys)), make([]value.Value, len(schema.Fields))
			u.Fields[0], u.Fields[schema.CountFields().ID] = value.OfInt(random.Int64N(1e6)), value.OfString(prefix+strconv.Itoa(i))
			if random.IntN(20) == 0 {
				u.Op = table.Delete
			}
			batch = append(batch, u)
		}
		return batch
	}
	best := func(s *Snapshot) (top []any) {
		c := newCall(s.dictionary)
		c.Time = epoch.UnixMicro()
		judge := func(block table.Block, scores []float64) error {
			copy(scores, block.Field(c, sold).Floats)
			return nil
		}
		search := &table.Search{K: 2 * mostLeaders, Rescores: true, ByCount: true, CountField: sold, Judge: judge}
		for _, hit := range must(s.Rows().Search(c, search)) {
			top = append(top, c.IDs.ID(hit.ID), hit.Score)
		}
		return top
	}
	built := buildRows(t, BuildOptions{Output: Output{Now: epoch}, Schema: schema, Parts: 2}, nil)
	from, meanwhile := applied(t, openBuilt(t, schema, built, new(ids.Dictionary)), events("a")...), events("b")
	live := applied(t, from, meanwhile...)
	rebased := foldAndRebase(t, from, live, epoch)
	expect(t, "the rows", contents(t, rebased), contents(t, live))
	expect(t, "the best", best(rebased), best(live))
	expect(t, "the rows after repeats", contents(t, applied(t, rebased, meanwhile...)), contents(t, applied(t, live, meanwhile...)))
}

func TestARebaseKeepsNoIDThatItsFoldForgotNorAnyOfTheOldFiles(t *testing.T) {
	const each = 2 * fewTombstones
	schema := &table.Schema{Kind: table.KV, Key: "id", Duplicates: keepLast}
	schema.SetCounting(&table.Counting{Counts: []table.Count{{Name: "sold", Window: 24 * time.Hour}}})
	dictionary, sent := new(ids.Dictionary), 0
	events := func(n int, at time.Time) []table.Update {
		return fill(make([]table.Update, n), func() table.Update {
			sent++
			u := table.Update{Row: table.Row{Key: "hot", Fields: make([]value.Value, len(schema.Fields))}, Time: at.UnixMicro()}
			u.Fields[schema.CountFields().ID] = value.OfString(strconv.Itoa(sent))
			return u
		})
	}
	open := func(built *Built) *Snapshot {
		return must(Open(t.Context(), OpenOptions{Schema: schema, Parts: 2, Files: built.Parts, Dictionary: dictionary}))
	}
	s := open(buildRows(t, BuildOptions{Output: Output{Now: epoch}, Schema: schema, Parts: 2}, nil))
	for round := range 4 {
		at := epoch.Add(time.Duration(round) * 2 * eventIDLife)
		before, meanwhile := events(each, at), events(1, at)
		from := must(s.Apply(before))
		live := must(from.Apply(meanwhile))
		folded := open(must(from.Fold(t.Context(), FoldOptions{Output: Output{Dir: t.TempDir()}})))
		next, want := must(folded.Rebase(from, live, func() {})), contents(t, live)
		for _, old := range []*Snapshot{s, from, live, folded} {
			old.Release()
		}
		s = next
		repeated := must(s.Apply(append(before, meanwhile...)))
		expect(t, "the rows after repeats", contents(t, repeated), want)
		repeated.Release()
		expect(t, "the count of ids", []int{len(s.Tombstones())}, []int{each + 1})
	}
	s.Release()
}
