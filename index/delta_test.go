package index

import (
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// throughDelta returns a table as a restart would open it from a delta.
func throughDelta(t *testing.T, s *Snapshot, o OpenOptions) *Snapshot {
	built, schema := must(s.WriteDelta(t.Context(), t.TempDir())), *o.Schema
	schema.Dim = built.Dim
	o.Schema, o.Files, o.Folded = &schema, built.Parts, nil
	opened := must(Open(t.Context(), o))
	if built.Delta == nil {
		return opened
	}
	defer opened.Release()
	return withDelta(t, opened, *built.Delta)
}

func withDelta(t *testing.T, s *Snapshot, file table.Part) *Snapshot {
	delta := must(OpenDelta(t.Context(), s.schema.Schema, file))
	defer delta.Close()
	return must(s.ApplyDelta(t.Context(), delta))
}

func TestCountsReadAlikeThroughADelta(t *testing.T) {
	for seed, kind := range []table.Kind{table.KV, table.KVV} {
		want, _ := liveThroughEvents(t, kind, uint64(seed), false)
		got, _ := liveThroughEvents(t, kind, uint64(seed), true)
		for step := range want {
			expect(t, fmt.Sprintf("after step %d, the %s table", step, kind), got[step], want[step])
		}
	}
}

func TestADeltaKeepsTheIDsAndTimesOfEvents(t *testing.T) {
	schema := &table.Schema{Kind: table.KV, Key: "id", Duplicates: keepLast}
	schema.SetCounting(&table.Counting{Counts: []table.Count{{Name: "sold", Window: time.Hour}}})
	events := counted(2*fewTombstones, func(i int) table.Update {
		u := table.Update{Row: table.Row{Key: "hot", Fields: make([]value.Value, len(schema.Fields))}}
		u.Time = epoch.Add(time.Duration(min(i, 1)) * 5 * time.Hour).UnixMicro()
		u.Fields[schema.CountFields().ID] = value.OfString(strconv.Itoa(i))
		return u
	})
	o := OpenOptions{Schema: schema, Parts: 2, Dictionary: new(ids.Dictionary)}
	live := applied(t, openRows(t, o, nil), events...)
	restored := throughDelta(t, live, o)
	t.Cleanup(restored.Release)
	expect(t, "the rows after repeats", contents(t, applied(t, restored, events...)), contents(t, live))
	times := func(s *Snapshot) []int64 {
		return []int64{s.ForgetTime().UnixMicro(), s.newestID(), s.DroppedUntil(epoch)}
	}
	expect(t, "the times", times(restored), times(live))
}

func TestADeltaSuitsOnlyFewChanges(t *testing.T) {
	const keys = 100 * deltaShare
	entry := func(key, n int) table.Row { return table.Row{Key: strconv.Itoa(key), Value: strconv.Itoa(n)} }
	text := func(key int, title string) table.Row {
		return table.Row{Key: strconv.Itoa(key), Fields: []value.Value{value.OfString(title)}}
	}
	texts := []table.Field{{Name: "title", Type: value.Text, Invert: true}}
	for _, c := range []struct {
		name   string
		schema table.Schema
		rows   []table.Row
		update func(int) table.Row
		most   int
	}{
		{"rows", table.Schema{Kind: table.KV, Fields: texts}, counted(keys, func(i int) table.Row { return text(i, "a") }),
			func(i int) table.Row { return text(i, "a") }, keys / deltaShare},
		{"lists of ten", table.Schema{Kind: table.KVV}, counted(keys, func(i int) table.Row { return entry(i/10, i) }),
			func(i int) table.Row { return table.Row{Key: strconv.Itoa(i), Value: strconv.Itoa(10 * i), Score: 1} }, keys / deltaShare / 10},
		{"new texts", table.Schema{Kind: table.KV, Fields: texts}, counted(20*keys, func(i int) table.Row { return text(i, "a") }),
			func(i int) table.Row { return text(i, "b") }, foldTexts / deltaUnindexedShare},
	} {
		s := openRows(t, OpenOptions{Schema: &c.schema, Parts: 2, Dictionary: new(ids.Dictionary)}, c.rows)
		s = applied(t, s, counted(c.most, func(i int) table.Update { return table.Update{Row: c.update(i)} })...)
		more := applied(t, s, table.Update{Row: c.update(c.most)})
		expect(t, c.name, []bool{s.SuitsDelta(t.Context()), more.SuitsDelta(t.Context())}, []bool{true, false})
	}
}

func TestADeltaCopiesNothingFromADamagedPart(t *testing.T) {
	o := OpenOptions{Schema: &table.Schema{Kind: table.KV, Fields: []table.Field{{Name: "n", Type: value.Int}}}, Parts: 1, Dictionary: new(ids.Dictionary)}
	row := table.Row{Key: "a", Fields: []value.Value{value.OfInt(1)}}
	s := applied(t, openRows(t, o, []table.Row{row}), table.Update{Op: table.Patch, Row: row})
	sound := must(os.ReadFile(s.parts[0].Info.Path))
	file := must(os.OpenFile(s.parts[0].Info.Path, os.O_WRONLY, 0))
	defer file.Close()
	must(file.WriteAt([]byte{0xff}, 64))
	_, err := s.WriteDelta(t.Context(), t.TempDir())
	wantError(t, err, "checksum")

	check(os.Remove(file.Name())) // a build puts a sound file in its place, and the damaged one stays mapped
	check(os.WriteFile(file.Name(), sound, 0o600))
	_, err = s.WriteDelta(t.Context(), t.TempDir())
	wantError(t, err, "changed since it was opened")
}

func TestAFoldLeavesUnchangedSectionsInTheOldFile(t *testing.T) {
	const keys = 1000
	o := OpenOptions{Parts: 1, Dictionary: new(ids.Dictionary), Schema: &table.Schema{Kind: table.Dense, Fields: []table.Field{
		{Name: "a", Type: value.Int}, {Name: "b", Type: value.Int},
	}}}
	rows := counted(keys, func(key int) table.Row {
		return table.Row{Key: strconv.Itoa(key), Fields: make([]value.Value, 2), Vector: counted(32, func(i int) float32 { return float32(key + i) })}
	})
	s := openRows(t, o, rows)
	first := s.parts[0].Info
	fold := func(shares bool) table.Part {
		o.Files = must(s.Fold(t.Context(), FoldOptions{Output: Output{Dir: t.TempDir()}, SharesFiles: shares})).Parts
		s = must(Open(t.Context(), o))
		t.Cleanup(s.Release)
		expect(t, "the rows", contents(t, s), counted(keys, func(key int) string { return show(rows[key]) }))
		return o.Files[0]
	}
	for field := range 2 {
		s = applied(t, s, counted(keys, func(key int) table.Update {
			rows[key].Fields[field] = value.OfInt(int64(key))
			return table.Update{Row: rows[key]}
		})...)
		if p := fold(true); p.Base == nil || p.Base.Checksum != first.Checksum || 20*p.Bytes > first.Bytes {
			t.Fatalf("a fold of field %d wrote %d bytes of %d, over %+v", field, p.Bytes, first.Bytes, p.Base)
		}
	}
	shared := o.Files[0]
	expect(t, "with no update, the part", []string{fold(true).Path}, []string{shared.Path})
	whole := fold(false)
	if whole.Base != nil {
		t.Fatal("a part for the store has a base")
	}
	for _, base := range []*table.Part{nil, &whole} {
		shared.Base, o.Files = base, nil
		o.Files = append(o.Files, shared)
		_, err := Open(t.Context(), o)
		wantError(t, err, "damaged")
	}
}
