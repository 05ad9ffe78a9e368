package expr

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
)

// world is a Scope and an Env over random data. For each type it has a field of
// the table t, a column and a parameter, all named after the type.
type world struct {
	rows        int
	bindings    map[Ref]Binding
	columns     []value.Column // by slot; one long for a scalar
	definitions map[string]string
	scalarsOnly bool
}

var allTypes = []value.Type{
	value.Bool, value.Int, value.Float, value.Time, value.String, value.Text, value.Strings, value.Ints, value.Floats,
}

const worldTable = 3

func newWorld(r *rand.Rand, rows int) *world {
	w := &world{rows: rows, bindings: map[Ref]Binding{}, definitions: map[string]string{}}
	exists := w.bind(Ref{Kind: Exists, Owner: "t"}, value.Bool, rows, func(int) value.Value {
		return value.OfBool(r.IntN(8) > 0)
	})
	for _, t := range append(allTypes, value.Null, value.Empty) {
		name, _, _ := strings.Cut(t.String(), " ")
		maybe := func(int) value.Value {
			if r.IntN(6) == 0 {
				return value.Value{}
			}
			return randomValue(r, t)
		}
		w.bind(Ref{Kind: Dollar, Name: name}, t, 1, maybe)
		w.bind(Ref{Kind: Column, Name: name}, t, rows, maybe)
		w.bind(Ref{Kind: Field, Owner: "t", Name: name}, t, rows, func(row int) value.Value {
			if !exists.Bools[row] {
				return value.Value{}
			}
			return maybe(row)
		})
	}
	for _, present := range []struct {
		ref Ref
		typ value.Type
	}{
		{Ref{Kind: ID}, value.String}, {Ref{Kind: Score}, value.Float}, {Ref{Kind: Position}, value.Int},
		{Ref{Kind: Channel, Name: "hot"}, value.Float}, {Ref{Kind: Exists, Owner: "other"}, value.Bool},
		{Ref{Kind: EntryScore}, value.Float}, {Ref{Kind: EntryField, Name: "n"}, value.Int},
		{Ref{Kind: NodeFirst, Owner: "seen", Name: "score"}, value.Float},
		{Ref{Kind: NodeLen, Owner: "seen"}, value.Int},
		{Ref{Kind: NodeValues, Owner: "seen", Name: "id"}, value.Strings},
		{Ref{Kind: NodeLookup, Owner: "seen"}, value.Float},
		{Ref{Kind: Now}, value.Time},
	} {
		n := rows
		if present.ref.Kind >= Dollar {
			n = 1
		}
		w.bind(present.ref, present.typ, n, func(int) value.Value { return randomValue(r, present.typ) }).Null = nil
	}
	return w
}

func (w *world) bind(ref Ref, t value.Type, n int, at func(int) value.Value) *value.Column {
	c := value.NewColumn(nil, t, n)
	for i := range n {
		v := at(i)
		c.Set(i, v)
		if v.IsNull() {
			c.Set(i, at(i)) // what lies under a null must not matter
			c.Null[i] = true
		}
	}
	b := Binding{Type: t, Slot: len(w.columns), Field: len(w.columns)}
	if ref.Owner == "t" {
		b.Table = worldTable
	}
	w.bindings[ref], w.columns = b, append(w.columns, c)
	return &w.columns[b.Slot]
}

var (
	someInts   = []int64{0, 1, 2, 3, -1, -2, 1 << 53, 1<<53 + 1, -1<<53 - 1, 1 << 32, math.MaxInt64, math.MinInt64}
	someFloats = []float64{
		0, 1, 2, 2.5, -1, -0.5, 0.1, 1.000001, 1 << 53, 1 << 63, -1 << 63, 1e300, math.MaxFloat64,
		value.Seconds(1 << 62),
	}
	someTimes   = []int64{0, 1e6, 2e6, 2.5e6, 1e5, 1e6 + 1, -1e6, 1322697600e6, 1 << 62, 1<<62 + 1, math.MaxInt64}
	someStrings = []string{"", "a", "b", "ab", "1", "2", "café", "杯子", "\"\n\"", "2011-12-01"}
)

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func several[T any](r *rand.Rand, choices []T) []T {
	out := make([]T, oneOf(r, 0, 1, 2, 3, 12))
	for i := range out {
		out[i] = oneOf(r, choices...)
	}
	return out
}

func randomValue(r *rand.Rand, t value.Type) value.Value {
	switch t {
	case value.Bool:
		return value.OfBool(r.IntN(2) == 0)
	case value.Int:
		return value.OfInt(oneOf(r, someInts...))
	case value.Float:
		return value.OfFloat(oneOf(r, someFloats...))
	case value.Time:
		return value.OfTime(oneOf(r, someTimes...))
	case value.String, value.Text:
		return value.OfString(oneOf(r, someStrings...))
	case value.Strings:
		return value.OfStrings(several(r, someStrings))
	case value.Ints:
		return value.OfInts(several(r, someInts))
	case value.Floats:
		return value.OfFloats(several(r, someFloats))
	case value.Empty:
		return value.EmptyList()
	}
	return value.Value{}
}

func (w *world) Resolve(ref Ref) (Binding, error) {
	if source, ok := w.definitions[ref.Name]; ok && ref.Kind == Dollar {
		return Binding{Definition: source, Scope: w}, nil
	}
	if b, ok := w.bindings[ref]; ok {
		return b, nil
	}
	return Binding{}, fault.Unknown("name", ref.Name, slices.Collect(maps.Keys(w.definitions)))
}

func (w *world) IsNode(name string) bool { return name == "seen" }

func (w *world) Scalar(slot int) (value.Value, error) { return w.columns[slot].At(0), nil }

func (w *world) Column(slot int) (value.Column, error) {
	if w.scalarsOnly {
		return value.Column{}, fault.Bad("asked for a column")
	}
	return w.columns[slot], nil
}

func (w *world) Lookup(_ int, keys value.Column) (value.Column, error) {
	if w.scalarsOnly {
		return value.Column{}, fault.Bad("asked for a lookup")
	}
	keys.Null = nil // a careless Env must not bring a null key to life
	out := value.NewColumn(nil, value.Float, keys.Len)
	for i := range keys.Len {
		out.Set(i, seenScore(keys.At(i)))
	}
	return out, nil
}

func seenScore(key value.Value) value.Value {
	if id, ok := key.ID(); ok && len(id) <= 2 {
		return value.OfFloat(float64(len(id)) + 0.5)
	}
	return value.Value{}
}

func (w *world) at(ref Ref, row int) value.Value {
	c := w.columns[w.bindings[ref].Slot]
	return c.At(min(row, c.Len-1))
}
