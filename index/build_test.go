package index

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

func checksums(parts []table.Part) (sums []string) {
	for _, p := range parts {
		sums = append(sums, p.Checksum)
	}
	return sums
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("the error is %v, want one with %q", err, part)
		}
	}
}

func TestBytesDependOnlyOnTheRows(t *testing.T) {
	for i, kind := range []table.Kind{table.KV, table.KVV, table.Dense} {
		d := newDice(uint64(i), 500)
		o := BuildOptions{Schema: d.schema(kind), Parts: 4}
		rows := d.rows(o.Schema, 1500)
		whole := checksums(buildRows(t, o, rows).Parts)
		o.MemoryBytes, o.Workers, o.Only = 1000, 1, []int{3, 1}
		expect(t, "spilled parts", checksums(buildRows(t, o, rows).Parts), []string{whole[1], whole[3]})
	}
}

func TestBuildReportsItsProgressAndLeavesOnlyParts(t *testing.T) {
	d := newDice(1, 2000)
	o := BuildOptions{Schema: &table.Schema{Kind: table.Dense, ANN: table.ANN{Type: "hnsw"}}, Parts: 2, MemoryBytes: 4000}
	reached, finished := map[string][2]int64{}, 0
	o.Progress = func(stage string, done, total int64) { reached[stage] = [2]int64{done, total} }
	o.PartDone = func(p Written) error {
		finished++
		return Verify(t.Context(), p.Part)
	}
	built := buildRows(t, o, d.rows(o.Schema, 900))
	files := must(os.ReadDir(strings.TrimSuffix(built.Parts[0].Path, "part-00000.trawl")))
	expect(t, "progress, parts, files and dim", []any{reached["write"], reached["index"], finished, len(files), built.Dim},
		[]any{[2]int64{900, 900}, [2]int64{900, 900}, 2, 2, testDim})
}

func TestBuildRefusals(t *testing.T) {
	build := func(ctx context.Context, s table.Schema, rows ...table.Row) error {
		b := must(NewBuilder(BuildOptions{Output: Output{Dir: t.TempDir()}, Schema: &s, Parts: 1, MemoryBytes: 1}))
		defer b.Close()
		for i, row := range rows {
			if err := b.Add(&row, table.Origin{File: string(rune('a'+i)) + ".csv", Line: int64(10 + i)}); err != nil {
				return err
			}
		}
		_, err := b.Finish(ctx)
		return err
	}
	entry := table.Row{Key: "k", Value: "v", Score: 1e308}
	wantError(t, build(t.Context(), table.Schema{Kind: table.KVV, Duplicates: "error"}, entry, table.Row{Key: "k", Value: "w"}, entry),
		`"k"`, `"v"`, "a.csv:10", "c.csv:12")
	wantError(t, build(t.Context(), table.Schema{Kind: table.KVV, Duplicates: "sum"}, entry, entry), "add up")
	wantError(t, build(t.Context(), table.Schema{Kind: table.KV}, table.Row{Key: strings.Repeat("x", 513)}), "a.csv:10", "512")
	wantError(t, build(t.Context(), table.Schema{Kind: table.Dense}, table.Row{Key: "a", Vector: []float32{1}}, table.Row{Key: "b", Vector: []float32{1, 2}}),
		"b.csv:11", "2 numbers")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := build(cancelled, table.Schema{Kind: table.KVV}, entry); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled build gave %v", err)
	}
}

func openRows(t testing.TB, o OpenOptions, rows []table.Row) *Snapshot {
	o.Files = buildRows(t, BuildOptions{Schema: o.Schema, Parts: o.Parts}, rows).Parts
	s := must(Open(t.Context(), o))
	t.Cleanup(s.Release)
	return s
}

func applied(t testing.TB, s *Snapshot, batch ...table.Update) *Snapshot {
	next := must(s.Apply(batch))
	t.Cleanup(next.Release)
	return next
}

func TestRowsWithNoFields(t *testing.T) {
	o := OpenOptions{Schema: &table.Schema{Kind: table.KV}, Parts: 2, Dictionary: new(ids.Dictionary)}
	s := openRows(t, o, []table.Row{{Key: "a"}, {Key: "b"}, {Key: "b"}})
	s = applied(t, s, table.Update{Row: table.Row{Key: "c"}}, table.Update{Op: table.Delete, Row: table.Row{Key: "a"}})
	expect(t, "the rows", contents(t, s), []string{show(table.Row{Key: "b"}), show(table.Row{Key: "c"})})
	c := newCall(o.Dictionary)
	found, _, err := s.Rows().Fetch(c, []ids.Handle{c.IDs.Handle("a"), c.IDs.Handle("b"), c.IDs.Handle("c")}, nil)
	check(err)
	expect(t, "found", found, []bool{false, true, true})
}

func TestBatchAppliesWholeOrNotAtAll(t *testing.T) {
	s := openRows(t, OpenOptions{Schema: &table.Schema{Kind: table.Dense}, Parts: 1, Dictionary: new(ids.Dictionary)}, nil)
	batch := []table.Update{{Row: table.Row{Key: "a", Vector: []float32{1, 2}}}, {Row: table.Row{Key: "b", Vector: []float32{1}}}}
	at, err := s.Check(batch)
	wantError(t, err, "1 numbers", "have 2")
	_, err = s.Apply(batch)
	wantError(t, err, "update 2")
	expect(t, "the place and the dims", []int{at, s.Stats().Dim, applied(t, s, batch[1]).Stats().Dim}, []int{1, 0, 1})
}

func TestShardsShareWordStatisticsAndFoldOnlyWhatChanged(t *testing.T) {
	d := newDice(3, 200)
	schema := &table.Schema{Kind: table.KV, Fields: []table.Field{{Name: "title", Type: value.Text, Invert: true}}}
	parts := buildRows(t, BuildOptions{Schema: schema, Parts: 4}, d.rows(schema, 300)).Parts
	o := OpenOptions{Schema: schema, Parts: 4, Files: parts, Dictionary: new(ids.Dictionary)}
	whole := must(Open(t.Context(), o))
	defer whole.Release()
	o.Files = []table.Part{parts[3], parts[1]}
	shard := must(Open(t.Context(), o))
	defer shard.Release()

	c, q := newCall(o.Dictionary), &table.Search{K: 1000, HasText: true, Fields: firstField, Text: "tea cup"}
	want := slices.DeleteFunc(positions(c, must(whole.Rows().Search(c, q))), func(p table.Position) bool { return ids.Part(p.ID, 4)%2 == 0 })
	q.Words = []table.WordStats{whole.WordStats(0, q.Text)}
	expect(t, "a shard's hits", positions(c, must(shard.Rows().Search(c, q))), want)

	var batch []table.Update
	var held int64
	for i := range 40 {
		if key := testID(1000 + i); ids.Part(key, 4) != 1 {
			batch, held = append(batch, table.Update{Row: d.row(schema, key)}), held+int64(ids.Part(key, 4)/3)
		}
	}
	folded := must(applied(t, shard, batch...).Fold(t.Context(), FoldOptions{Output: Output{Dir: t.TempDir()}})).Parts
	expect(t, "the untouched part, and the other's rows", []any{folded[0].Path, folded[1].Rows}, []any{parts[1].Path, parts[3].Rows + held})
}

func TestOnlyHandlesInUseAreMarked(t *testing.T) {
	for _, disk := range []bool{false, true} {
		d := new(ids.Dictionary)
		d.Add("dead")
		s := openRows(t, OpenOptions{Schema: &table.Schema{Kind: table.KVV}, Parts: 1, Disk: disk, Dictionary: d}, []table.Row{{Key: "a", Value: "b"}})
		used := []uint64{0}
		applied(t, s, table.Update{Row: table.Row{Key: "c", Value: "d"}}).MarkHandles(t.Context(), used)
		expect(t, "the handles in use", used, map[bool][]uint64{false: {0b11110}, true: {0b110}}[disk])
	}
}

func TestLastReleaseUnmaps(t *testing.T) {
	if _, err := os.Stat("/proc/self/maps"); err != nil {
		t.Skip("this system does not list mappings")
	}
	o := OpenOptions{Schema: &table.Schema{Kind: table.KV}, Parts: 1, Dictionary: new(ids.Dictionary)}
	o.Files = buildRows(t, BuildOptions{Schema: o.Schema, Parts: 1}, []table.Row{{Key: "a"}}).Parts
	first := must(Open(t.Context(), o))
	var mapped []bool
	for _, s := range []*Snapshot{first, must(first.Apply(nil)), must(first.Rewarm(t.Context(), new(ids.Dictionary)))} {
		s.Release()
		mapped = append(mapped, strings.Contains(string(must(os.ReadFile("/proc/self/maps"))), o.Files[0].Path))
	}
	expect(t, "mapped after each release", mapped, []bool{true, true, false})
}

func TestAnUnknownKindIsRefusedByName(t *testing.T) {
	schema := &table.Schema{Kind: "graph"}
	_, err := NewBuilder(BuildOptions{Schema: schema, Parts: 1})
	wantError(t, err, `"graph" is not a kind of table`)
	_, err = Open(t.Context(), OpenOptions{Schema: schema, Parts: 1, Dictionary: new(ids.Dictionary)})
	wantError(t, err, `"graph" is not a kind of table`)
}
