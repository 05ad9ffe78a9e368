package index

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

func openVersionedLists(t *testing.T, keep int) *Snapshot {
	schema := &table.Schema{Kind: table.KVV, Version: "n", Keep: keep, Fields: []table.Field{
		{Name: "a", Type: value.Int}, {Name: "n", Type: value.Int}, {Name: "b", Type: value.Int},
	}}
	s := must(Open(t.Context(), OpenOptions{Schema: schema, Parts: 1, Dictionary: new(ids.Dictionary)}))
	t.Cleanup(s.Release)
	return s
}

func entryUpdate(op table.Op, id, score, version int) table.Update {
	fields := []value.Value{{}, value.OfInt(int64(version)), {}}
	return table.Update{Op: op, Row: table.Row{Key: "k", Value: strconv.Itoa(id), Score: float64(score), Fields: fields}}
}

func TestUpdatesOfOneListCostNoSquare(t *testing.T) {
	allocatedFor := func(entries int) uint64 {
		s := openVersionedLists(t, 0)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for i := 0; i < entries; i += 10 {
			batch := []table.Update{entryUpdate(table.Delete, entries+i, 0, 1)}
			for id := i; id < i+10; id++ {
				batch = append(batch, entryUpdate(table.Upsert, id, id*7919%1000, 1))
			}
			s = applied(t, s, batch...)
		}
		runtime.ReadMemStats(&after)
		expect(t, "the entries", []int64{s.Stats().Entries}, []int64{int64(entries)})
		return after.TotalAlloc - before.TotalAlloc
	}
	if few, many := allocatedFor(3000), allocatedFor(30_000); many > 20*few {
		t.Fatalf("ten times the entries allocate %d bytes, against %d", many, few)
	}
}

func TestALongListAgreesWithAModel(t *testing.T) {
	type held struct{ id, score, version int }
	ranked := func(model map[int]held) []held {
		return slices.SortedFunc(maps.Values(model), func(a, b held) int { return cmp.Or(b.score-a.score, a.id-b.id) })
	}
	read := func(s *Snapshot) (entries []held) {
		c := &table.Call{Arena: new(arena.Arena), IDs: new(ids.Space)}
		c.IDs.Reset(s.dictionary.Snapshot())
		l := must(s.Lists().Fetch(c, []ids.Handle{c.IDs.Handle("k")}, 1<<30, []int{1}))[0]
		for i, h := range l.Values {
			entries = append(entries, held{must(strconv.Atoi(c.IDs.ID(h))), int(l.Score(i)), int(l.Fields[0].At(i).Int())})
		}
		return entries
	}
	for _, keep := range []int{0, longEntries + 50} {
		random, s := rand.New(rand.NewPCG(1, uint64(keep))), openVersionedLists(t, keep)
		model, deleted := map[int]held{}, map[int]int{}
		for round := range 12 {
			var batch []table.Update
			before := ranked(model)
			for range 300 {
				e := held{random.IntN(3000), random.IntN(50), 1 + random.IntN(9)}
				op := []table.Op{table.Delete, table.Upsert}[min(1, random.IntN(6))]
				batch = append(batch, entryUpdate(op, e.id, e.score, e.version))
				switch {
				case e.version < model[e.id].version:
				case op == table.Delete:
					delete(model, e.id)
					deleted[e.id] = max(deleted[e.id], e.version)
				case e.version > deleted[e.id]:
					model[e.id] = e
				}
				if keep > 0 && len(model) > keep {
					delete(model, ranked(model)[keep].id)
				}
			}
			old := s
			s = applied(t, s, batch...)
			if round == 9 {
				s = must(s.Rewarm(t.Context(), new(ids.Dictionary)))
				t.Cleanup(s.Release)
			}
			if !slices.Equal(read(s), ranked(model)) || !slices.Equal(read(old), before) {
				t.Fatalf("with keep %d, round %d differs from the model", keep, round)
			}
		}
		expect(t, "the entries looked up", []int{len(s.Lookup("k"))}, []int{len(model)})
		if s.changes.Get(0).box().long == nil {
			t.Fatal("the list never moved into levels")
		}
	}
}

func TestAFullLongListDropsWhatHasExpiredAsAFlatOneDoes(t *testing.T) {
	entries, recent := longEntries, mostRecent
	t.Cleanup(func() { longEntries, mostRecent = entries, recent })
	mostRecent = 3
	schema := &table.Schema{
		Kind: table.KVV, Keep: 40, TTL: &table.TTL{Field: "at", After: 150 * time.Microsecond},
		Fields: []table.Field{{Name: "at", Type: value.Time}},
	}
	history := func(long bool) (lists []string) {
		if longEntries = entries; long {
			longEntries = 1
		}
		random, now := rand.New(rand.NewPCG(2, 1)), int64(1000)
		s := must(Open(t.Context(), OpenOptions{Schema: schema, Parts: 1, Dictionary: new(ids.Dictionary)}))
		t.Cleanup(s.Release)
		for range 100 {
			s = applied(t, s, fill(make([]table.Update, 20), func() table.Update {
				now++
				return table.Update{Time: now, Row: table.Row{
					Key: "k", Value: strconv.Itoa(random.IntN(300)), Score: float64(random.IntN(20)),
					Fields: []value.Value{value.OfTime(now - random.Int64N(160))},
				}}
			})...)
			list := ""
			for _, row := range s.Lookup("k") {
				list += fmt.Sprintln(row.Value, row.Score, row.Fields[0].Int())
			}
			lists = append(lists, list)
		}
		if inLevels := s.changes.Get(0).box().long != nil; inLevels != long {
			t.Fatalf("the list is in levels: %t", inLevels)
		}
		return lists
	}
	expect(t, "the lists after each batch", history(true), history(false))
}
