package column

import (
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/base/value"
)

// Column is the values of a field, nulls among them. Its strings lie in the mapped file.
type Column struct {
	typ      value.Type
	nulls    Ints
	hasNulls bool
	lists    Ints // where each list starts among the elements

	// The values or the elements, in the one that suits their type.
	ints    Ints
	floats  Floats
	strings Strings

	packed *Ints // the last of its arrays that PackRows has moved, if any

	storedCodes Ints // those of strings, as they lie in the file, once rows are packed
}

// Open reads the sections under a name, which must hold count values.
func Open(f *partfile.File, name string, t value.Type, count int) (*Column, error) {
	c := &Column{typ: t}
	stored, err := c.openElements(f, name+".data")
	if err != nil {
		return nil, err
	}
	if t.IsList() {
		if c.lists, err = OpenStarts(f, name+".lists", stored); err != nil {
			return nil, err
		}
		stored = c.lists.count - 1
	}
	c.hasNulls = f.Section(name+".nulls") != nil
	if c.hasNulls {
		if c.nulls, err = OpenInts(f, name+".nulls"); err != nil {
			return nil, err
		}
	}
	if stored != count || c.hasNulls && c.nulls.count != count {
		return nil, partfile.Damaged("%q does not hold %d values", name, count)
	}
	return c, nil
}

func (c *Column) openElements(f *partfile.File, name string) (count int, err error) {
	switch element := c.typ.Element(); {
	case element.IsString():
		c.strings, err = OpenStrings(f, name)
		return c.strings.Len(), err
	case element == value.Float:
		c.floats, err = OpenFloats(f, name)
		return c.floats.Len(), err
	}
	c.ints, err = OpenInts(f, name)
	return c.ints.Len(), err
}

// Dictionary returns the strings of a column that holds a code for each row, and otherwise nil.
func (c *Column) Dictionary() *Strings {
	if !c.typ.IsString() || !c.strings.coded {
		return nil
	}
	return &c.strings
}

// IsNull reports whether a row has no value.
func (c *Column) IsNull(row uint32) bool { return c.hasNulls && c.nulls.At(row) != 0 }

// At returns the value of a row. A list is made in the arena.
func (c *Column) At(a *arena.Arena, row uint32) value.Value {
	if c.IsNull(row) {
		return value.Value{}
	}
	switch c.typ {
	case value.Bool:
		return value.OfBool(c.ints.At(row) != 0)
	case value.Int:
		return value.OfInt(c.ints.At(row))
	case value.Time:
		return value.OfTime(c.ints.At(row))
	case value.Float:
		return value.OfFloat(c.floats.At(row))
	case value.String, value.Text:
		return value.OfString(c.strings.At(row))
	}
	return c.list(a, row)
}

func (c *Column) list(a *arena.Arena, row uint32) value.Value {
	from, to := c.lists.Span(row)
	first, n := uint32(from), int(to-from)
	switch c.typ {
	case value.Strings:
		list := arena.Strings.Make(a, n)
		for i := range list {
			list[i] = c.strings.At(first + uint32(i))
		}
		return value.OfStrings(list)
	case value.Floats:
		list := arena.Dirty[float64](a, n)
		c.floats.Read(first, list)
		return value.OfFloats(list)
	}
	list := arena.Dirty[int64](a, n)
	for i := range list {
		list[i] = c.ints.At(first + uint32(i))
	}
	return value.OfInts(list)
}

// Gather sets the picked elements of out, a new column of this one's type. Each type has a loop of its own,
// short enough for the cache misses of many rows to overlap.
func (c *Column) Gather(a *arena.Arena, picks []Pick, out *value.Column) {
	if c.hasNulls {
		c.nulls.gatherBools(picks, out.Null)
	}
	switch c.typ {
	case value.Bool:
		c.ints.gatherBools(picks, out.Bools)
	case value.Int, value.Time:
		c.ints.gather(picks, out.Ints)
	case value.Float:
		c.floats.gather(picks, out.Floats)
	case value.String, value.Text:
		c.strings.gather(picks, out.Strings)
	default:
		c.prefetchLists(a, picks[:min(len(picks), mostPrefetched)])
		for _, p := range picks {
			out.Lists[p.At] = c.At(a, p.Row)
		}
	}
}

// prefetchLists starts to load where some lists start, and then their first numbers.
func (c *Column) prefetchLists(a *arena.Arena, picks []Pick) {
	spans, elements := arena.Dirty[simd.Span](a, len(picks)), &c.ints
	for i, p := range picks {
		spans[i] = c.lists.SpanOf(p.Row)
	}
	simd.PrefetchSpans(spans, 1)
	if c.typ == value.Strings {
		return
	}
	if c.typ == value.Floats {
		elements = &c.floats.stored
	}
	for i, p := range picks {
		spans[i] = elements.SpanOf(uint32(c.lists.At(p.Row)))
	}
	simd.PrefetchSpans(spans, 1)
}

// Run picks n rows from one on, for the first n elements of the output.
func Run(a *arena.Arena, from uint32, n int) []Pick {
	picks := arena.Dirty[Pick](a, n)
	for i := range picks {
		picks[i] = Pick{Row: from + uint32(i), At: uint32(i)}
	}
	return picks
}
