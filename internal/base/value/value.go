package value

import (
	"math"
	"slices"
	"strings"
	"unsafe"
)

// Value is one value of any type; the zero Value is null. It borrows the string
// or list that it was made from. An accessor of another type gives a zero result.
type Value struct {
	_    [0]func() // == would compare addresses: use Equal
	data unsafe.Pointer
	bits uint64 // the scalar, or the length of data
	typ  Type
}

// OfBool makes a bool.
func OfBool(b bool) Value {
	if b {
		return Value{typ: Bool, bits: 1}
	}
	return Value{typ: Bool}
}

// OfInt makes an int.
func OfInt(n int64) Value { return Value{typ: Int, bits: uint64(n)} }

// OfFloat makes a float.
func OfFloat(f float64) Value { return Value{typ: Float, bits: math.Float64bits(f)} }

// OfTime makes a time from microseconds since 1970.
func OfTime(micros int64) Value { return Value{typ: Time, bits: uint64(micros)} }

// OfString makes a string, which is also the value of a text field.
func OfString(s string) Value {
	return Value{typ: String, data: unsafe.Pointer(unsafe.StringData(s)), bits: uint64(len(s))}
}

// OfStrings makes a list of strings.
func OfStrings(list []string) Value { return ofList(Strings, list) }

// OfInts makes a list of ints.
func OfInts(list []int64) Value { return ofList(Ints, list) }

// OfFloats makes a list of floats.
func OfFloats(list []float64) Value { return ofList(Floats, list) }

// EmptyList makes a list with no elements and no element type.
func EmptyList() Value { return Value{typ: Empty} }

func ofList[T any](t Type, list []T) Value {
	return Value{typ: t, data: unsafe.Pointer(unsafe.SliceData(list)), bits: uint64(len(list))}
}

func listOf[T any](v Value, t Type) []T {
	if v.typ != t {
		return nil
	}
	return unsafe.Slice((*T)(v.data), v.bits)
}

// Type returns the value's type, which is never Text.
func (v Value) Type() Type { return v.typ }

// IsNull reports whether the value is null.
func (v Value) IsNull() bool { return v.typ == Null }

// Bool reports whether the value is true.
func (v Value) Bool() bool { return v.typ == Bool && v.bits != 0 }

// Int returns an int, or a time's microseconds.
func (v Value) Int() int64 {
	if v.typ != Int && v.typ != Time {
		return 0
	}
	return int64(v.bits)
}

// Float returns any number as expressions see it, so a time as seconds.
func (v Value) Float() float64 {
	switch v.typ {
	case Float:
		return math.Float64frombits(v.bits)
	case Int:
		return float64(int64(v.bits))
	case Time:
		return Seconds(int64(v.bits))
	}
	return 0
}

// Seconds turns a stored time into the number that expressions and scores use.
func Seconds(micros int64) float64 { return float64(micros) / 1e6 }

// Str returns a string.
func (v Value) Str() string {
	if v.typ != String {
		return ""
	}
	return unsafe.String((*byte)(v.data), v.bits)
}

// Strings returns a list of strings.
func (v Value) Strings() []string { return listOf[string](v, Strings) }

// Ints returns a list of ints.
func (v Value) Ints() []int64 { return listOf[int64](v, Ints) }

// Floats returns a list of floats.
func (v Value) Floats() []float64 { return listOf[float64](v, Floats) }

// Len counts the elements of a list. Null has none, and any other value is a
// list of one.
func (v Value) Len() int {
	switch {
	case v.typ.IsList():
		return int(v.bits)
	case v.typ == Null:
		return 0
	}
	return 1
}

// At returns element i of the Len elements.
func (v Value) At(i int) Value {
	switch v.typ {
	case Strings:
		return OfString(v.Strings()[i])
	case Ints:
		return OfInt(v.Ints()[i])
	case Floats:
		return OfFloat(v.Floats()[i])
	}
	return v
}

// Equal reports whether two values have the same type and contents.
func (v Value) Equal(w Value) bool {
	return v.typ == w.typ && v.bits == w.bits && v.Str() == w.Str() &&
		slices.Equal(v.Strings(), w.Strings()) && slices.Equal(v.Ints(), w.Ints()) && slices.Equal(v.Floats(), w.Floats())
}

// Clone returns a value that borrows nothing.
func (v Value) Clone() Value {
	switch v.typ {
	case String:
		return OfString(strings.Clone(v.Str()))
	case Strings:
		list := make([]string, v.Len())
		for i, s := range v.Strings() {
			list[i] = strings.Clone(s)
		}
		return OfStrings(list)
	case Ints:
		return OfInts(slices.Clone(v.Ints()))
	case Floats:
		return OfFloats(slices.Clone(v.Floats()))
	}
	return v
}
