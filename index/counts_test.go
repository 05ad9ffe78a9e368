package index

import (
	"fmt"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

func TestTheBestByACountReadFewRows(t *testing.T) {
	const keys, k = 20_000, 20
	now := time.Date(2024, 5, 1, 12, 0, 0, 0, time.UTC)
	schema := &table.Schema{Kind: table.KV, Key: "id", Duplicates: keepLast, Fields: []table.Field{{Name: "n", Type: value.Int}}}
	schema.SetCounting(&table.Counting{Counts: []table.Count{
		{Name: "sold", Window: time.Hour, Sum: "n"}, {Name: "heat", HalfLife: time.Hour, Sum: "n"}, {Name: "tied", Window: time.Hour},
	}})
	event := func(key, n int) table.Row {
		fields := make([]value.Value, len(schema.Fields))
		fields[0] = value.OfInt(int64(n))
		return table.Row{Key: fmt.Sprint(key), Fields: fields}
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	b, err := NewBuilder(BuildOptions{Output: Output{Dir: t.TempDir(), Now: now}, Schema: schema, Parts: 2})
	check(err)
	for key := range keys {
		check(b.Add(new(event(key, 1+key*7919%keys)), table.Origin{}))
	}
	built, err := b.Finish(t.Context())
	check(err)
	dictionary := new(ids.Dictionary)
	opened, err := Open(t.Context(), OpenOptions{Schema: schema, Parts: 2, Files: built.Parts, Dictionary: dictionary})
	check(err)
	defer opened.Release()
	var batch []table.Update
	for key := keys; key < keys+500; key++ {
		batch = append(batch, table.Update{Row: event(key, key), Time: now.UnixMicro()})
	}
	s, err := opened.Apply(batch)
	check(err)
	defer s.Release()

	// A search goes on past the leaders, and gives each row once.
	call := &table.Call{Arena: new(arena.Arena), IDs: new(ids.Space), Time: now.UnixMicro()}
	call.IDs.Reset(dictionary.Snapshot())
	many, err := s.Rows().Search(call, &table.Search{
		K: 3 * mostLeaders, Rescores: true, ByCount: true, CountField: schema.Field("sold"),
		Judge: func(block table.Block, scores []float64) error {
			copy(scores, block.Field(call, schema.Field("sold")).Floats)
			return nil
		},
	})
	check(err)
	for i, hit := range many { // the first key of the batch ties with the best of the source
		if want := keys + 499 - i + min(i/500, 1); len(many) != 3*mostLeaders || hit.Score != float64(want) {
			t.Fatalf("hit %d of %d has the count %v, want %d", i, len(many), hit.Score, want)
		}
	}

	for name, want := range map[string]string{"sold": "20499", "heat": "20499", "tied": "0"} {
		call := &table.Call{Arena: new(arena.Arena), IDs: new(ids.Space), Time: now.UnixMicro()}
		call.IDs.Reset(dictionary.Snapshot())
		read, field := 0, schema.Field(name)
		hits, err := s.Rows().Search(call, &table.Search{
			K: k, Rescores: true, ByCount: true, CountField: field,
			Judge: func(block table.Block, scores []float64) error {
				read += copy(scores, block.Field(call, field).Floats)
				return nil
			},
		})
		check(err)
		if len(hits) != k || call.IDs.ID(hits[0].ID) != want || read > 10*k {
			t.Errorf("by %s, read %d rows for %v; want %d from key %s on", name, read, hits, k, want)
		}
	}
}
