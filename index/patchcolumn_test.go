package index

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

func TestEverySnapshotReadsItsOwnPatchesWhileLaterOnesAreMade(t *testing.T) {
	keys := 2 * leastPatched
	schema := &table.Schema{Kind: table.KV, Duplicates: keepLast, Fields: []table.Field{
		{Name: "n", Type: value.Int}, {Name: "x", Type: value.Float},
	}}
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(key int) table.Row {
		fields := []value.Value{value.OfInt(random.Int64()), value.OfFloat(random.NormFloat64())}
		if random.IntN(8) == 0 {
			fields[random.IntN(2)] = value.Value{}
		}
		return table.Row{Key: strconv.Itoa(key), Fields: fields}
	}
	source, model := make([]table.Row, keys), make([][]value.Value, keys+10) // nil for no row
	for key := range source {
		source[key] = draw(key)
		model[key] = source[key].Fields
	}
	built := buildRows(t, BuildOptions{Schema: schema, Parts: 2}, source)
	s := openBuilt(t, schema, built, new(ids.Dictionary))
	read := func(s *Snapshot, want [][]value.Value) {
		c, handles := newCall(s.dictionary), make([]ids.Handle, len(want))
		for key := range handles {
			handles[key] = c.IDs.Handle(strconv.Itoa(key))
		}
		found, columns, err := s.Rows().Fetch(c, handles, []int{0, 1})
		check(err)
		for key, fields := range want {
			if found[key] != (fields != nil) {
				t.Errorf("key %d is found: %v", key, found[key])
			} else if fields == nil {
				fields = make([]value.Value, 2)
			}
			if got := across(columns, key); !slices.EqualFunc(got, fields, value.Value.Equal) {
				t.Errorf("key %d has %v, want %v", key, got, fields)
			}
		}
	}
	var readers sync.WaitGroup
	defer readers.Wait()
	for range 30 {
		before, was := s, model
		model = slices.Clone(model)
		batch := fill(make([]table.Update, 500), func() table.Update {
			key := random.IntN(len(model))
			u := table.Update{Op: table.Patch, Row: draw(key), Given: []bool{random.IntN(2) == 0, random.IntN(2) == 0}}
			switch kind := random.IntN(20); {
			case kind == 0:
				u.Op, model[key] = table.Delete, nil
			case kind == 1:
				u.Op, model[key] = table.Upsert, u.Fields
			case model[key] != nil:
				model[key] = patched(table.Row{Fields: model[key]}, u).Fields
			}
			return u
		})
		readers.Go(func() { read(before, was) })
		s = applied(t, before, batch...)
		read(before, was)
		read(s, model)
		if len(s.patchColumns) == 2 && random.IntN(8) == 0 { // another future of the same past
			read(applied(t, before, table.Update{Op: table.Delete, Row: table.Row{Key: "none"}}), was)
		}
	}
	if len(s.patchColumns) != 2 {
		t.Errorf("%d fields have a column of patches", len(s.patchColumns))
	}
}
