package wire

import (
	"bytes"
	"slices"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/wire/fb"
)

// The slots of a Column.
const (
	columnName = iota
	columnType
	columnLength
	columnNulls
	columnBools
	columnInts
	columnFloats
	columnText
	columnTextEnds
	columnListEnds
)

// PutColumn writes a Column. The schema numbers its types as package value does.
func (b *Builder) PutColumn(name string, c *value.Column) Offset {
	var nulls, bools, ints, floats, text, textEnds, listEnds Offset
	b.text, b.ends = b.text[:0], b.ends[:0]
	switch {
	case c.Type == value.Null:
		nulls = PutVector(b, slices.Repeat([]bool{true}, c.Len))
	case c.Type == value.Bool:
		bools = PutVector(b, c.Bools[:c.Len])
	case c.Type == value.Int || c.Type == value.Time:
		ints = PutVector(b, c.Ints[:c.Len])
	case c.Type == value.Float:
		floats = PutVector(b, c.Floats[:c.Len])
	case c.Type.IsString():
		b.gatherStrings(c.Strings[:c.Len])
	default:
		b.gatherLists(c)
		ints = PutVector(b, b.ints)
		floats = PutVector(b, b.floats)
		listEnds = PutVector(b, b.counts)
	}
	text, textEnds = PutVector(b, b.text), PutVector(b, b.ends)
	if nulls == 0 && bytes.IndexByte(asBytes(c.Null), 1) >= 0 {
		nulls = PutVector(b, c.Null[:c.Len])
	}
	nameAt := b.PutString(name)
	fb.ColumnStart(b.Builder)
	fb.ColumnAddName(b.Builder, nameAt)
	fb.ColumnAddLength(b.Builder, uint32(c.Len))
	fb.ColumnAddNulls(b.Builder, nulls)
	fb.ColumnAddBools(b.Builder, bools)
	fb.ColumnAddInts(b.Builder, ints)
	fb.ColumnAddFloats(b.Builder, floats)
	fb.ColumnAddText(b.Builder, text)
	fb.ColumnAddTextEnds(b.Builder, textEnds)
	fb.ColumnAddListEnds(b.Builder, listEnds)
	fb.ColumnAddType(b.Builder, fb.Type(c.Type))
	return fb.ColumnEnd(b.Builder)
}

// PutValue writes a Column of one value.
func (b *Builder) PutValue(name string, v value.Value) Offset {
	return b.PutColumn(name, &value.Column{
		Type: v.Type(), Len: 1, Bools: []bool{v.Bool()}, Ints: []int64{v.Int()}, Floats: []float64{v.Float()},
		Strings: []string{v.Str()}, Lists: []value.Value{v},
	})
}

func (b *Builder) gatherStrings(list []string) {
	text, ends := b.text, b.ends
	for _, s := range list {
		text = append(text, s...)
		ends = append(ends, uint32(len(text)))
	}
	b.text, b.ends = text, ends
}

func (b *Builder) gatherLists(c *value.Column) {
	b.ints = b.ints[:0]
	b.floats = b.floats[:0]
	b.counts = b.counts[:0]
	for i, list := range c.Lists[:c.Len] {
		switch {
		case c.IsNull(i):
		case c.Type == value.Strings:
			b.gatherStrings(list.Strings())
		case c.Type == value.Ints:
			b.ints = append(b.ints, list.Ints()...)
		case c.Type == value.Floats:
			b.floats = append(b.floats, list.Floats()...)
		}
		b.counts = append(b.counts, uint32(len(b.ends)+len(b.ints)+len(b.floats)))
	}
}

// Column is a checked column, still in its message.
type Column struct {
	Name string
	Type value.Type
	Len  int

	Nulls, Bools []byte // Nulls is nil when there are none
	Ints         []int64
	Floats       []float64

	text               string
	textEnds, listEnds []uint32
}

// ReadColumn reads a Column, which is empty if it is damaged.
func ReadColumn(t Table) Column {
	c := Column{
		Name: t.String(columnName), Type: Scalar[value.Type](t, columnType), Len: int(Scalar[uint32](t, columnLength)),
		Nulls: Vector[byte](t, columnNulls),
	}
	t.Require(c.Type <= value.Empty && (len(c.Nulls) == c.Len || c.Nulls == nil && c.Type != value.Null))
	elements := c.Len
	if c.Type.IsList() {
		c.listEnds = Vector[uint32](t, columnListEnds)
		elements = checkEnds(t, c.listEnds, c.Len)
	}
	switch c.Type.Element() {
	case value.Bool:
		c.Bools = Vector[byte](t, columnBools)
	case value.Int, value.Time:
		c.Ints = Vector[int64](t, columnInts)
	case value.Float:
		c.Floats = Vector[float64](t, columnFloats)
	case value.String, value.Text:
		c.text, c.textEnds = t.String(columnText), Vector[uint32](t, columnTextEnds)
		t.Require(checkEnds(t, c.textEnds, elements) == len(c.text))
	}
	if !t.Require(c.Type == value.Null || len(c.Bools)+len(c.Ints)+len(c.Floats)+len(c.textEnds) == elements) {
		return Column{}
	}
	return c
}

// checkEnds requires n ends that never fall, and returns the last.
func checkEnds(t Table, ends []uint32, n int) int {
	if !t.Require(len(ends) == n && slices.IsSorted(ends)) || n == 0 {
		return 0
	}
	return int(ends[n-1])
}

func span(ends []uint32, i int) (from, to int) {
	if i > 0 {
		from = int(ends[i-1])
	}
	return from, int(ends[i])
}

// IsNull reports whether value i is null.
func (c *Column) IsNull(i int) bool { return c.Nulls != nil && c.Nulls[i] != 0 || c.Type == value.Null }

// String returns value i of a column of strings, or element i of one of their lists.
func (c *Column) String(i int) string {
	from, to := span(c.textEnds, i)
	return c.text[from:to]
}

// Elements counts the elements of all the lists.
func (c *Column) Elements() int { return len(c.Ints) + len(c.Floats) + len(c.textEnds) }

// List says which elements are those of list i.
func (c *Column) List(i int) (from, to int) { return span(c.listEnds, i) }

// At returns value i, which borrows from the message and from an arena that may be nil.
func (c *Column) At(a *arena.Arena, i int) value.Value {
	if c.IsNull(i) {
		return value.Value{}
	}
	switch c.Type {
	case value.Bool:
		return value.OfBool(c.Bools[i] != 0)
	case value.Int:
		return value.OfInt(c.Ints[i])
	case value.Time:
		return value.OfTime(c.Ints[i])
	case value.Float:
		return value.OfFloat(c.Floats[i])
	case value.String, value.Text:
		return value.OfString(c.String(i))
	}
	switch from, to := c.List(i); c.Type {
	case value.Ints:
		return value.OfInts(c.Ints[from:to])
	case value.Floats:
		return value.OfFloats(c.Floats[from:to])
	case value.Strings:
		list := arena.Strings.Make(a, to-from)
		for j := range list {
			list[j] = c.String(from + j)
		}
		return value.OfStrings(list)
	}
	return value.EmptyList()
}

// Values returns the whole column, borrowing as At does.
func (c *Column) Values(a *arena.Arena) value.Column {
	out := value.NewColumn(a, c.Type, c.Len)
	for i := range c.Len {
		out.Set(i, c.At(a, i))
	}
	return out
}
