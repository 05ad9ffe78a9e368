package column

import (
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/index/internal/spool"
	"github.com/trawl/trawl/internal/base/pages"
	"github.com/trawl/trawl/internal/base/value"
)

// randomValues returns the values of a column of any type, width and share of nulls.
func randomValues(r *rand.Rand, n int) (value.Type, []value.Value) {
	width, nulls := r.IntN(65), r.IntN(3)
	of := []func() value.Value{
		func() value.Value { return value.OfInt(int64(r.Uint64()>>(64-width)) - 77) },
		func() value.Value { return value.OfBool(r.IntN(2) == 0) },
		func() value.Value { return value.OfFloat(r.NormFloat64()) },
		func() value.Value { return value.OfFloat(float64(r.Float32())) },
		func() value.Value { return value.OfFloat(float64(r.IntN(5000)-900) / 100) },
		func() value.Value { return value.OfString(strconv.Itoa(r.IntN(1 << (width / 4)))) },
		func() value.Value { return value.OfInts([]int64{r.Int64N(9), 4, 5}[:1+r.IntN(3)]) },
	}[r.IntN(7)]
	values := make([]value.Value, n)
	for i := range values {
		if r.IntN(8) >= nulls {
			values[i] = of()
		}
	}
	return of().Type(), values
}

func TestPackedRowsReadAsTheColumnsDid(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for round, n := range []int{0, 1, 50, 300, 300, 300, 300, 300, 2*packedBlock + 5} {
		g := &spool.Group{Dir: t.TempDir()}
		path := filepath.Join(g.Dir, "part")
		out, err := partfile.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		types, want := make([]value.Type, 24), make([][]value.Value, 24)
		for i := range types {
			types[i], want[i] = randomValues(r, n)
			writer := NewWriter(g, types[i])
			for _, v := range want[i] {
				writer.Add(v)
			}
			writer.Write(out, strconv.Itoa(i))
		}
		if _, _, err := out.Finish(nil); err != nil {
			t.Fatal(err)
		}
		g.Close()
		file, err := partfile.Open(t.Context(), path, new(any))
		if err != nil {
			t.Fatal(err)
		}
		columns := make([]*Column, len(types))
		for i := range columns {
			if columns[i], err = Open(file, strconv.Itoa(i), types[i], n); err != nil {
				t.Fatal(err)
			}
		}
		var memory pages.Group
		if moved, err := PackRows(t.Context(), &memory, columns); err != nil || n > 1 && len(moved) < len(columns)/2 {
			t.Fatalf("round %d moved %v: %v", round, moved, err)
		}
		picks := Run(nil, 0, n)
		for i, row := range r.Perm(n) {
			picks[i].Row = uint32(row)
		}
		fields, all := r.Perm(len(columns)), make([]value.Column, len(columns))
		for at, i := range fields {
			all[at] = value.NewColumn(nil, types[i], n)
		}
		GatherAll(nil, columns, fields, picks, all)
		for field, i := range fields {
			c, gathered := columns[i], all[field]
			for at, p := range picks {
				if v := want[i][p.Row]; !c.At(nil, p.Row).Equal(v) || !gathered.At(at).Equal(v) {
					t.Fatalf("round %d: row %d of column %d is %v, or gathered %v; want %v",
						round, p.Row, i, c.At(nil, p.Row), gathered.At(at), v)
				}
			}
		}
		memory.Free()
		file.Close()
	}
}
