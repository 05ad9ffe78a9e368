package value

import "github.com/trawl/trawl/internal/base/arena"

// Column is Len values of one type, in the one slice that suits the type. It is
// read-only once made, so columns may share slices with each other and with
// mapped files. What the slice holds at a null is arbitrary but safe to read.
type Column struct {
	Type    Type
	Len     int
	Null    []bool // nil when there are no nulls; a column of type Null has only nulls
	Bools   []bool
	Ints    []int64 // int, and time in microseconds
	Floats  []float64
	Strings []string // string and text
	Lists   []Value
}

// Arena kinds for the types of this package.
var (
	Values  = arena.NewKind[Value]()
	Columns = arena.NewKind[Column]()
)

// NewColumn makes a column of n zero values, none null, to be filled by Set.
func NewColumn(a *arena.Arena, t Type, n int) Column {
	c := Column{Type: t, Len: n, Null: arena.Make[bool](a, n)}
	switch {
	case t == Bool:
		c.Bools = arena.Make[bool](a, n)
	case t == Int || t == Time:
		c.Ints = arena.Make[int64](a, n)
	case t == Float:
		c.Floats = arena.Make[float64](a, n)
	case t.IsString():
		c.Strings = arena.Strings.Make(a, n)
	case t.IsList():
		c.Lists = Values.Make(a, n)
	}
	return c
}

// IsNull reports whether value i is null.
func (c *Column) IsNull(i int) bool { return c.Type == Null || (c.Null != nil && c.Null[i]) }

// At returns value i.
func (c *Column) At(i int) Value {
	if c.IsNull(i) {
		return Value{}
	}
	switch c.Type {
	case Bool:
		return OfBool(c.Bools[i])
	case Int:
		return OfInt(c.Ints[i])
	case Time:
		return OfTime(c.Ints[i])
	case Float:
		return OfFloat(c.Floats[i])
	case String, Text:
		return OfString(c.Strings[i])
	}
	return c.Lists[i]
}

// Elements counts the values that are not null, and a list as its elements.
func (c *Column) Elements() int {
	n := 0
	for i := range c.Len {
		n += c.At(i).Len()
	}
	return n
}

// Set fills place i of a column from NewColumn. A float column takes any number.
func (c *Column) Set(i int, v Value) {
	c.Null[i] = v.IsNull()
	switch c.Type {
	case Null:
	case Bool:
		c.Bools[i] = v.Bool()
	case Int, Time:
		c.Ints[i] = v.Int()
	case Float:
		c.Floats[i] = v.Float()
	case String, Text:
		c.Strings[i] = v.Str()
	default:
		c.Lists[i] = v
	}
}

// Slice returns the values from one place up to another, without copying.
func (c *Column) Slice(from, to int) Column {
	return Column{
		Type: c.Type, Len: to - from, Null: cut(c.Null, from, to), Bools: cut(c.Bools, from, to),
		Ints: cut(c.Ints, from, to), Floats: cut(c.Floats, from, to),
		Strings: cut(c.Strings, from, to), Lists: cut(c.Lists, from, to),
	}
}

func cut[T any](s []T, from, to int) []T {
	if s == nil {
		return nil
	}
	return s[from:to]
}

// Take returns the values at the given places.
func (c *Column) Take(a *arena.Arena, rows []int32) Column {
	out := NewColumn(a, c.Type, len(rows))
	take(out.Null, c.Null, rows)
	take(out.Bools, c.Bools, rows)
	take(out.Ints, c.Ints, rows)
	take(out.Floats, c.Floats, rows)
	take(out.Strings, c.Strings, rows)
	take(out.Lists, c.Lists, rows)
	return out
}

func take[T any](dst, src []T, rows []int32) {
	if src == nil || dst == nil {
		return
	}
	for i, row := range rows {
		dst[i] = src[row]
	}
}
