package index

import (
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

var writeFixtures = flag.Bool("write-fixtures", false, "write the parts under testdata, for a new format version only")

// A checkpoint's part over a base, and its delta, must stay readable too.
func TestVersion1CheckpointFilesStillRead(t *testing.T) {
	row := func(key int, n int64) table.Row {
		return table.Row{Key: strconv.Itoa(key), Fields: []value.Value{value.OfInt(n), value.OfString(strings.Repeat("x", 600))}}
	}
	stored := func(name string) *table.Part {
		return &table.Part{Path: filepath.Join("testdata", "v1-"+name+".trawl")}
	}
	o := OpenOptions{Parts: 1, Dictionary: new(ids.Dictionary), Schema: &table.Schema{Kind: table.KV, Fields: []table.Field{
		{Name: "n", Type: value.Int}, {Name: "text", Type: value.String},
	}}}
	if *writeFixtures {
		s := applied(t, openRows(t, o, []table.Row{row(1, 1), row(2, 2), row(3, 3)}), table.Update{Row: row(1, 4)})
		o.Files = must(s.Fold(t.Context(), FoldOptions{Output: Output{Dir: t.TempDir()}, SharesFiles: true})).Parts
		s = applied(t, must(Open(t.Context(), o)), table.Update{Row: row(5, 5)}, table.Update{Op: table.Delete, Row: row(2, 0)})
		delta := must(s.WriteDelta(t.Context(), t.TempDir())).Delta
		for name, file := range map[string]*table.Part{"base": o.Files[0].Base, "revised": &o.Files[0], "delta": delta} {
			check(os.WriteFile(stored(name).Path, must(os.ReadFile(file.Path)), 0o600))
		}
	}
	o.Files = []table.Part{{Path: stored("revised").Path, Base: stored("base")}}
	opened := must(Open(t.Context(), o))
	defer opened.Release()
	s := withDelta(t, opened, *stored("delta"))
	defer s.Release()
	expect(t, "the rows", contents(t, s), []string{show(row(1, 4)), show(row(3, 3)), show(row(5, 5))})
}

// Stores outlive programs: the parts under testdata must stay readable.
func TestVersion1PartsStillRead(t *testing.T) {
	fields := []table.Field{{Name: "title", Type: value.Text, Invert: true}, {Name: "sizes", Type: value.Ints, Invert: true}}
	tea := []value.Value{value.OfString("tea cup"), value.OfInts([]int64{1000, 1030, 1010})}
	nulls := make([]value.Value, 2)
	for kind, rows := range map[table.Kind][]table.Row{
		table.KV:    {{Key: "2", Fields: nulls}, {Key: "10", Fields: tea}},
		table.KVV:   {{Key: "2", Value: "a", Score: 0.3, Fields: tea}, {Key: "2", Value: "b", Score: 0.1, Fields: nulls}},
		table.Dense: {{Key: "2", Vector: []float32{1, 0.5}, Fields: tea}},
	} {
		schema, path := &table.Schema{Kind: kind, Fields: fields}, filepath.Join("testdata", "v1-"+string(kind)+".trawl")
		if *writeFixtures {
			built := buildRows(t, BuildOptions{Schema: schema, Parts: 1}, rows)
			check(os.WriteFile(path, must(os.ReadFile(built.Parts[0].Path)), 0o600))
		}
		d := new(ids.Dictionary)
		s := must(Open(t.Context(), OpenOptions{Schema: schema, Parts: 1, Files: []table.Part{{Path: path}}, Disk: true, Dictionary: d}))
		defer s.Release()
		expect(t, path, contents(t, s), counted(len(rows), func(i int) string { return show(rows[i]) }))
		if c := newCall(d); kind == table.KV {
			where := &table.Predicate{Test: table.AnyOf, Field: 1, Values: []value.Value{value.OfInt(1030)}}
			hits := must(s.Rows().Search(c, &table.Search{K: 5, HasText: true, Fields: firstField, Text: "cup", Where: where}))
			found, _, err := s.Rows().Fetch(c, []ids.Handle{c.IDs.Handle("10"), c.IDs.Handle("3")}, nil)
			expect(t, "the indexes", []any{len(hits), found[0], found[1], err}, []any{1, true, false, nil})
		}
	}
}
