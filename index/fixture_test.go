package index

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

var writeFixtures = flag.Bool("write-fixtures", false, "write the parts under testdata, for a new format version only")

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
