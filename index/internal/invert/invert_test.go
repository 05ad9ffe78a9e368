package invert

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/trawl/trawl/index/internal/blob"
)

// field is the plain model: the keys of each row.
type field [][]uint64

// randomField mixes rare keys, frequent ones and long runs, so that every kind of container occurs.
func randomField(r *rand.Rand, rows, perRow int) field {
	f, distinct := make(field, rows), uint64(1)<<r.IntN(20)
	for row := range f {
		for range min(r.IntN(8), perRow) {
			keys := []uint64{r.Uint64N(distinct), r.Uint64N(distinct), r.Uint64N(3), r.Uint64N(90), math.MaxUint64}
			if row/3000%4 == 1 {
				keys = []uint64{1000 + uint64(row/12000%2)}
			}
			f[row] = append(f[row], keys[r.IntN(len(keys))])
		}
	}
	return f
}

func (f field) blobs(t testing.TB) (keys, terms []byte) {
	t.Helper()
	var kb KeyBuilder
	var tb TermBuilder
	for row, keys := range slices.Backward(f) {
		for _, key := range keys {
			kb.Add(uint32(row), key)
			tb.Add(uint32(row), termOf(key))
		}
	}
	keys, keysErr := kb.Build(len(f))
	terms, termsErr := tb.Build(len(f))
	if err := errors.Join(keysErr, termsErr); err != nil {
		t.Fatal(err)
	}
	return keys, terms
}

// termOf gives key 0 the empty term.
func termOf(key uint64) string {
	if key == 0 {
		return ""
	}
	return strconv.FormatUint(key, 36)
}

func mustOpen(t testing.TB, data []byte) *Index {
	t.Helper()
	ix, err := Open(data)
	if err != nil {
		t.Fatal(err)
	}
	return ix
}

// check compares a query with the model, in a longer bitset that already has bits.
func (f field) check(t *testing.T, r *rand.Rand, lo, hi uint64, query func([]uint64) error) {
	t.Helper()
	got := make([]uint64, len(f)/64+2)
	for i := range got {
		got[i] = r.Uint64() & r.Uint64() & r.Uint64()
	}
	want := slices.Clone(got)
	for row, keys := range f {
		if slices.ContainsFunc(keys, func(key uint64) bool { return lo <= key && key <= hi }) {
			want[row/64] |= 1 << (row % 64)
		}
	}
	if err := query(got); err != nil || !slices.Equal(got, want) {
		t.Fatalf("keys %d to %d: wrong rows, error %v", lo, hi, err)
	}
}

func TestQueriesMatchAScan(t *testing.T) {
	for seed, rows := range []int{0, 1, 63, 64, 65, 700, 5000, 5001, 20000, 20001, 65536, 75003} {
		t.Run(fmt.Sprint(rows), func(t *testing.T) {
			r, perRow := rand.New(rand.NewPCG(uint64(seed), 0)), 1+seed%2*2
			f := randomField(r, rows, perRow)
			keyBlob, termBlob := f.blobs(t)
			keys, terms := mustOpen(t, keyBlob), mustOpen(t, termBlob)
			f.check(t, r, 0, math.MaxUint64, func(dst []uint64) error { return keys.OrRange(dst, 0, math.MaxUint64) })
			if keys.Rows() != rows || terms.Rows() != rows {
				t.Errorf("the indexes have %d and %d rows", keys.Rows(), terms.Rows())
			}
			pick := func() uint64 {
				return []uint64{r.Uint64N(1 << r.IntN(21)), r.Uint64N(90), 1000, math.MaxUint64}[r.IntN(7)%4]
			}
			for range 40 {
				lo, hi := pick(), pick()
				f.check(t, r, lo, hi, func(dst []uint64) error { return keys.OrRange(dst, lo, hi) })
				f.check(t, r, lo, lo, func(dst []uint64) error { return keys.OrRange(dst, lo, lo) })
				f.check(t, r, lo, lo, func(dst []uint64) error { return terms.OrTerm(dst, termOf(lo)) })
				f.check(t, r, lo, lo, func(dst []uint64) error {
					found, fit, err := terms.AppendRows(make([]uint32, 0, r.IntN(rows+1)), nil, []string{termOf(lo)})
					for _, row := range found {
						dst[row/64] |= 1 << (row % 64)
					}
					if !fit && err == nil {
						return terms.OrTerm(dst, termOf(lo))
					}
					return err
				})
			}
		})
	}
}

// A bitmap with runs gains an offset table at four containers.
func TestRunsAcrossContainers(t *testing.T) {
	for _, containers := range []int{3, 4} {
		f := make(field, containers*containerRows)
		for row := range f {
			if row%containerRows < 200 || row%containerRows > containerRows-70 {
				f[row] = []uint64{7}
			}
		}
		keys, _ := f.blobs(t)
		f.check(t, rand.New(rand.NewPCG(1, 0)), 7, 7, func(dst []uint64) error { return mustOpen(t, keys).OrRange(dst, 0, math.MaxUint64) })
	}
}

func TestKeysKeepOrder(t *testing.T) {
	floats := []float64{math.Inf(-1), -math.MaxFloat64, -1, -5e-324, math.Copysign(0, -1), 0, 5e-324, 1, 1.5, math.Inf(1)}
	for _, a := range floats {
		for _, b := range floats {
			if cmp.Compare(FloatKey(a), FloatKey(b)) != cmp.Compare(a, b) {
				t.Errorf("the keys of %v and %v are out of order", a, b)
			}
		}
	}
	for _, ascending := range [][2]uint64{
		{IntKey(math.MinInt64), IntKey(-1)}, {IntKey(-1), IntKey(0)}, {IntKey(0), IntKey(math.MaxInt64)},
		{BoolKey(false), BoolKey(true)}, {FloatKey(math.Inf(1)), FloatKey(-math.NaN())},
	} {
		if ascending[0] >= ascending[1] {
			t.Errorf("keys %x are out of order", ascending)
		}
	}
}

func TestMisuseIsAnError(t *testing.T) {
	var b KeyBuilder
	b.Add(64, 1)
	if _, err := b.Build(64); err == nil {
		t.Error("a row past the end was accepted")
	}
	data, _ := randomField(rand.New(rand.NewPCG(1, 0)), 65, 1).blobs(t)
	if mustOpen(t, data).OrRange(make([]uint64, 1), 0, 9) == nil {
		t.Error("a short bitset was accepted")
	}
	if _, err := Open(append([]byte{0}, data...)[1:]); err == nil {
		t.Error("a misaligned blob was accepted")
	}
	for size := range data {
		if _, err := Open(data[:size]); !errors.Is(err, blob.ErrDamaged) {
			t.Fatalf("cut to %d bytes: error %v", size, err)
		}
	}
}

// queryDamaged asks everything of bytes that may be damaged. No answer may reach past the rows.
func queryDamaged(t *testing.T, data []byte) {
	ix, err := Open(data)
	if err != nil || ix.Rows() > 1<<20 {
		return
	}
	dst := make([]uint64, ix.Rows()/64+1)
	for _, key := range []uint64{0, 2, 50, 1000, math.MaxUint64} {
		for _, err := range []error{ix.OrRange(dst, 0, math.MaxUint64), ix.OrTerm(dst, termOf(key)), ix.OrRange(dst, key/2, key)} {
			if err != nil && !errors.Is(err, blob.ErrDamaged) {
				t.Fatal(err)
			}
		}
		if dst[len(dst)-1]>>(ix.Rows()%64) != 0 {
			t.Fatalf("an answer is past the %d rows", ix.Rows())
		}
	}
}

func TestDamageNeverPanics(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for _, rows := range []int{400, 9001} {
		keys, terms := randomField(r, rows, 1).blobs(t)
		for i := range 3000 {
			data := slices.Clone([][]byte{keys, terms}[i%2])
			for range 1 + r.IntN(20) {
				data[r.IntN(len(data))] = byte(r.Uint32())
			}
			queryDamaged(t, data)
		}
	}
}

func FuzzOpen(f *testing.F) {
	keys, terms := randomField(rand.New(rand.NewPCG(1, 0)), 400, 1).blobs(f)
	f.Add(keys)
	f.Add(terms)
	f.Fuzz(func(t *testing.T, data []byte) { queryDamaged(t, slices.Clone(data)) })
}

// BenchmarkOrRange asks for ranges over a million rows, each with a key of its own.
func BenchmarkOrRange(b *testing.B) {
	const rows = 1_000_000
	r := rand.New(rand.NewPCG(1, 0))
	var builder KeyBuilder
	for row, key := range r.Perm(rows) {
		builder.Add(uint32(row), uint64(key))
	}
	data, err := builder.Build(rows)
	if err != nil {
		b.Fatal(err)
	}
	ix, dst := mustOpen(b, data), make([]uint64, words(rows))
	for _, width := range []uint64{1, rows / 100, rows / 10, rows / 2, rows * 9 / 10} {
		b.Run(fmt.Sprint(width), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				lo := r.Uint64N(rows - width)
				if err := ix.OrRange(dst, lo, lo+width-1); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(len(data))/rows, "B/row")
		})
	}
}
