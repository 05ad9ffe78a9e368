package expr

import (
	"bytes"
	"math"
	"unsafe"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/value"
)

// These work on columns that follow the evaluator's rules, and know nothing of nodes.

// nullColumn returns a null of the given type.
func nullColumn(a *arena.Arena, t value.Type) value.Column {
	if t == value.Float {
		return floatColumn(repeat(a, math.NaN(), 1))
	}
	out := value.NewColumn(a, t, 1)
	out.Null[0] = true
	return out
}

func cast(a *arena.Arena, c value.Column, t value.Type) value.Column {
	switch {
	case c.Type == t:
		return c
	case c.Type == value.Null:
		return nullColumn(a, t)
	case t == value.Float:
		return floatColumn(toFloats(a, &c))
	}
	lists := value.Values.Make(a, c.Len)
	for i, list := range c.Lists {
		switch t {
		case value.Strings:
			lists[i] = value.OfStrings(nil)
		case value.Ints:
			lists[i] = value.OfInts(nil)
		default:
			lists[i] = value.OfFloats(intsToFloats(a, list.Ints()))
		}
	}
	return value.Column{Type: t, Len: c.Len, Null: c.Null, Lists: lists}
}

func nullRows(a *arena.Arena, c *value.Column) []bool {
	if c.Type == value.Null {
		return repeat(a, true, 1)
	}
	if c.Null != nil {
		return c.Null
	}
	out := arena.Make[bool](a, c.Len)
	if c.Type == value.Float {
		for i, f := range c.Floats {
			out[i] = math.IsNaN(f)
		}
	}
	return out
}

// anyNull returns n fresh flags, set where either operand's are.
func anyNull(a *arena.Arena, n int, x, y []bool) []bool {
	out := arena.Make[bool](a, n)
	fillWhere(out, x, true)
	fillWhere(out, y, true)
	return out
}

func anySet(marks []bool) bool {
	return bytes.IndexByte(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(marks))), len(marks)), 1) >= 0
}

func boolColumn(b []bool) value.Column {
	return value.Column{Type: value.Bool, Len: len(b), Bools: b}
}

func floatColumn(f []float64) value.Column {
	return value.Column{Type: value.Float, Len: len(f), Floats: f}
}

func repeat[T bool | float64](a *arena.Arena, v T, n int) []T {
	out := arena.Dirty[T](a, n)
	for i := range out {
		out[i] = v
	}
	return out
}

// fillWhere writes v to the marked rows. Marks may be nil, or one for all rows.
func fillWhere[T any](out []T, marks []bool, v T) {
	if len(marks) == 1 && marks[0] {
		for i := range out {
			out[i] = v
		}
		return
	}
	for i, marked := range marks {
		if marked {
			out[i] = v
		}
	}
}
