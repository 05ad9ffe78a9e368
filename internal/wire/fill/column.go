package fill

import (
	"fmt"
	"reflect"
	"strconv"
	"time"
	"unsafe"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/wire"
)

// accepts goes by the column's type alone, so that a mismatch does not wait for data.
func (t *target) accepts(given value.Type) bool {
	switch {
	case given == value.Null || t.kind == reflect.Interface:
		return true
	case t.kind == reflect.Slice:
		return given.IsList() && t.element.accepts(given.Element())
	case t.kind == reflect.Struct:
		return given == value.Time
	case t.kind == reflect.Bool:
		return given == value.Bool
	case t.kind == reflect.String:
		return given.IsString()
	}
	return given == value.Int || given == value.Float && isFloat(t.kind)
}

// fill writes a column to cells that are zero, and leaves them so at its nulls.
func (t *target) fill(c *wire.Column, to cells) error {
	if !t.accepts(c.Type) {
		return fmt.Errorf("values of the type %s do not fit a Go %s", c.Type, t.typ)
	}
	if c.Type == value.Null || c.Len == 0 {
		return nil
	}
	if !t.pointer {
		return t.write(c, c.Len, c.Nulls, to)
	}
	values := t.allocate(c.Len)
	for i := range c.Len {
		if !c.IsNull(i) {
			*cell[*byte](to, i) = cell[byte](values, i)
		}
	}
	return t.write(c, c.Len, c.Nulls, values)
}

// fillIDs lets ids, which always travel as text, go into integers too.
func (t *target) fillIDs(ids *wire.Column, to cells) error {
	if !isInteger(t.kind) {
		return t.fill(ids, to)
	}
	numbers := wire.Column{Type: value.Int, Len: ids.Len, Ints: make([]int64, ids.Len)}
	for i := range numbers.Ints {
		var err error
		if numbers.Ints[i], err = strconv.ParseInt(ids.String(i), 10, 64); err != nil {
			return fmt.Errorf("the id %.80q does not fit a Go %s", ids.String(i), t.typ)
		}
	}
	return t.fill(&numbers, to)
}

func (t *target) allocate(n int) cells {
	return cells{reflect.MakeSlice(t.array, n, n).UnsafePointer(), t.typ.Size()}
}

func present(nulls []byte, i int) bool { return nulls == nil || nulls[i] == 0 }

// write copies the n values of a column, or the n elements of its lists.
func (t *target) write(c *wire.Column, n int, nulls []byte, to cells) error {
	switch t.kind {
	case reflect.Slice:
		return t.writeLists(c, to)
	case reflect.Interface:
		for i := range n {
			*cell[any](to, i) = untyped(c, i)
		}
	case reflect.Bool:
		for i, b := range c.Bools {
			*cell[bool](to, i) = b != 0 && present(nulls, i)
		}
	case reflect.String:
		for i := range n {
			if present(nulls, i) {
				*cell[string](to, i) = c.String(i)
			}
		}
	case reflect.Struct:
		for i, micros := range c.Ints {
			if present(nulls, i) {
				*cell[time.Time](to, i) = time.UnixMicro(micros).UTC()
			}
		}
	case reflect.Float64:
		writeFloats[float64](c.Floats, nulls, to)
		writeFloats[float64](c.Ints, nulls, to)
	case reflect.Float32:
		writeFloats[float32](c.Floats, nulls, to)
		writeFloats[float32](c.Ints, nulls, to)
	default:
		return integerWriters[t.kind](c.Ints, nulls, to)
	}
	return nil
}

func writeFloats[To float32 | float64, From int64 | float64](from []From, nulls []byte, to cells) {
	for i, x := range from {
		if present(nulls, i) {
			*cell[To](to, i) = To(x)
		}
	}
}

var integerWriters = [...]func([]int64, []byte, cells) error{
	reflect.Int: writeIntegers[int], reflect.Int8: writeIntegers[int8], reflect.Int16: writeIntegers[int16],
	reflect.Int32: writeIntegers[int32], reflect.Int64: writeIntegers[int64],
	reflect.Uint: writeIntegers[uint], reflect.Uint8: writeIntegers[uint8], reflect.Uint16: writeIntegers[uint16],
	reflect.Uint32: writeIntegers[uint32], reflect.Uint64: writeIntegers[uint64],
}

func writeIntegers[To int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64](
	from []int64, nulls []byte, to cells,
) error {
	for i, x := range from {
		if !present(nulls, i) {
			continue
		}
		narrow := To(x)
		if int64(narrow) != x || (narrow < 0) != (x < 0) {
			return fmt.Errorf("%d does not fit a Go %T", x, narrow)
		}
		*cell[To](to, i) = narrow
	}
	return nil
}

// sliceHeader is a slice of any type.
type sliceHeader struct {
	data             unsafe.Pointer
	length, capacity int
}

// writeLists cuts every list from one array, with no room for an append to spill over.
func (t *target) writeLists(c *wire.Column, to cells) error {
	elements := t.element.allocate(c.Elements() + 1) // an empty list at the end points inside too
	for i := range c.Len {
		if from, end := c.List(i); present(c.Nulls, i) {
			*cell[sliceHeader](to, i) = sliceHeader{unsafe.Pointer(cell[byte](elements, from)), end - from, end - from}
		}
	}
	return t.element.write(c, c.Elements(), nil, elements)
}

func untyped(c *wire.Column, i int) any {
	switch v := c.At(nil, i); v.Type() {
	case value.Bool:
		return v.Bool()
	case value.Int:
		return v.Int()
	case value.Float:
		return v.Float()
	case value.Time:
		return time.UnixMicro(v.Int()).UTC()
	case value.String:
		return v.Str()
	case value.Strings:
		return v.Strings()
	case value.Ints:
		return append([]int64{}, v.Ints()...) // strings share the message, so nothing may write to it
	case value.Floats:
		return append([]float64{}, v.Floats()...)
	case value.Empty:
		return []any{}
	}
	return nil
}
