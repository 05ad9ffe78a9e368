package column

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/index/internal/spool"
	"github.com/trawl/trawl/internal/base/value"
)

// roundTrip stores n values, checks that they come back to the bit, and returns the size of the file.
func roundTrip(t *testing.T, typ value.Type, n int, of func(i int) value.Value) int64 {
	t.Helper()
	g := &spool.Group{Dir: t.TempDir()}
	defer g.Close()
	writer, want := NewWriter(g, typ), make([]value.Value, n)
	for i := range want {
		want[i] = of(i)
		writer.Add(want[i])
	}
	path := filepath.Join(g.Dir, "part")
	out, err := partfile.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	writer.Write(out, "c")
	size, _, err := out.Finish(nil)
	if err != nil || g.Err() != nil {
		t.Fatal(err, g.Err())
	}
	file, err := partfile.Open(t.Context(), path, new(any))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	stored, err := Open(file, "c", typ, n)
	if err != nil {
		t.Fatal(err)
	}
	gathered := value.NewColumn(nil, typ, n)
	stored.Gather(nil, Run(nil, 0, n), &gathered)
	for i := range want {
		if got := stored.At(nil, uint32(i)); !got.Equal(want[i]) || !gathered.At(i).Equal(want[i]) {
			t.Fatalf("value %d is %v, or gathered %v; want %v", i, got, gathered.At(i), want[i])
		}
	}
	return size
}

func TestIntsOfEveryWidth(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for width := range 65 {
		base := int64(r.Uint64())
		roundTrip(t, value.Int, 130+width, func(int) value.Value { return value.OfInt(base + int64(r.Uint64()>>(64-width))) })
	}
}

func TestValuesTakeOnlyTheBitsTheyNeed(t *testing.T) {
	const n = 40_000 // enough to spool to a file
	r := rand.New(rand.NewPCG(1, 1))
	float := func(f func(int) float64) func(int) value.Value {
		return func(i int) value.Value { return value.OfFloat(f(i)) }
	}
	for _, c := range []struct {
		name string
		typ  value.Type
		bits int64
		of   func(int) value.Value
	}{
		{"constant", value.Float, 0, float(func(int) float64 { return math.Pi })},
		{"prices", value.Float, 14, float(func(i int) float64 { return float64(i%10_000) / 100 })},
		{"singles", value.Float, 32, float(func(int) float64 { return float64(r.Float32()) })},
		{"doubles", value.Float, 64, float(func(int) float64 { return r.Float64() })},
		{"zeros of both signs", value.Float, 32, float(func(i int) float64 { return math.Copysign(0, float64(i%2)-0.5) })},
		{"large, then fine", value.Float, 64, float(func(i int) float64 { return []float64{1e15 + 1, 0.001}[min(i, 1)] })},
		{"whole seconds", value.Time, 16, func(i int) value.Value { return value.OfTime(1.7e15 + int64(i)*1e6) }},
		{"nulls first", value.Int, 4, func(i int) value.Value { return []value.Value{{}, value.OfInt(1e12 + int64(i%8))}[min(i/9, 1)] }},
		{"categories", value.String, 4, func(i int) value.Value { return value.OfString("category " + strconv.Itoa(i%16)) }},
		{"one long text at the end", value.Text, 25, func(i int) value.Value { return value.OfString(strings.Repeat("x", 1+i/(n-1)*600)) }},
	} {
		if bits := 8 * roundTrip(t, c.typ, n, c.of) / n; bits > c.bits {
			t.Errorf("%s take %d bits each, want %d", c.name, bits, c.bits)
		}
	}
}
