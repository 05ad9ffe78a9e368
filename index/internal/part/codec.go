package part

import (
	"encoding/binary"
	"math"

	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// AppendRow encodes a row, less its key, for its way to a writer. The encoding is never stored.
func AppendRow(dst []byte, s *table.Schema, layout Layout, row *table.Row) []byte {
	dst = layout.encode(dst, row)
	for i, v := range row.Fields {
		// One more than the number of elements, and 0 for a null.
		if v.IsNull() {
			dst = append(dst, 0)
			continue
		}
		dst = binary.AppendUvarint(dst, uint64(v.Len()+1))
		for j := range v.Len() {
			dst = appendElement(dst, s.Fields[i].Type.Element(), v.At(j))
		}
	}
	return dst
}

func appendElement(dst []byte, t value.Type, v value.Value) []byte {
	switch {
	case t.IsString():
		return appendText(dst, v.Str())
	case t == value.Float:
		return appendFloat(dst, v.Float())
	case v.Bool():
		return binary.AppendVarint(dst, 1)
	}
	return binary.AppendVarint(dst, v.Int())
}

func appendText(dst []byte, s string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

func appendFloat(dst []byte, f float64) []byte {
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
}

// Decoder reads what AppendRow wrote. Its rows borrow from the bytes and the arena.
type Decoder struct {
	rest  []byte
	arena *arena.Arena
}

// NewDecoder trusts that the bytes are intact.
func NewDecoder(encoded []byte, a *arena.Arena) Decoder { return Decoder{encoded, a} }

// More reports whether any bytes are left.
func (d *Decoder) More() bool { return len(d.rest) > 0 }

func (d *Decoder) take(n int) []byte {
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken
}

// Uvarint reads what binary.AppendUvarint wrote.
func (d *Decoder) Uvarint() int {
	n, size := binary.Uvarint(d.rest)
	d.rest = d.rest[size:]
	return int(n)
}

// Varint reads what binary.AppendVarint wrote.
func (d *Decoder) Varint() int64 {
	n, size := binary.Varint(d.rest)
	d.rest = d.rest[size:]
	return n
}

func (d *Decoder) float() float64 {
	return math.Float64frombits(binary.LittleEndian.Uint64(d.take(8)))
}

func (d *Decoder) text() string { return partfile.Text(d.take(d.Uvarint())) }

// Row reads a row, less its key.
func (d *Decoder) Row(s *table.Schema, layout Layout, dim int, row *table.Row) {
	d.rest = layout.decode(*d, dim, row)
	row.Fields = value.Values.Make(d.arena, len(s.Fields))
	for i := range row.Fields {
		if n := d.Uvarint(); n > 0 {
			row.Fields[i] = d.value(s.Fields[i].Type, n-1)
		}
	}
}

func (d *Decoder) value(t value.Type, elements int) value.Value {
	switch t {
	case value.Bool:
		return value.OfBool(d.Varint() != 0)
	case value.Int:
		return value.OfInt(d.Varint())
	case value.Time:
		return value.OfTime(d.Varint())
	case value.Float:
		return value.OfFloat(d.float())
	case value.Strings:
		return value.OfStrings(fill(arena.Strings.Make(d.arena, elements), d.text))
	case value.Ints:
		return value.OfInts(fill(arena.Dirty[int64](d.arena, elements), d.Varint))
	case value.Floats:
		return value.OfFloats(fill(arena.Dirty[float64](d.arena, elements), d.float))
	}
	return value.OfString(d.text())
}

func fill[T any](list []T, next func() T) []T {
	for i := range list {
		list[i] = next()
	}
	return list
}
