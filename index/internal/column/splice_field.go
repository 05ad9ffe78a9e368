package column

import (
	"context"
	"slices"

	"github.com/trawl/trawl/index/internal/spool"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/value"
)

// Splicer collects a field's side of a Splice.
type Splicer struct {
	old *Column

	nulls   []int64
	ints    []int64
	floats  []float64
	strings AddedStrings

	lists   *Writer // takes every value, if they are lists
	scratch arena.Arena
}

// NewSplicer takes a column that has values, and whose rows are not packed.
func NewSplicer(g *spool.Group, old *Column) *Splicer {
	c := &Splicer{old: old}
	if old.typ.IsList() {
		c.lists = NewWriter(g, old.typ)
	}
	return c
}

// Keep goes with that of the Splice.
func (c *Splicer) Keep(from, count uint32) {
	for i := from; c.lists != nil && i < from+count; i++ {
		c.scratch.Reset()
		c.lists.Add(c.old.At(&c.scratch, i))
	}
}

// Add goes with that of the Splice. A null number is stored as one that the column has, so that it fits.
func (c *Splicer) Add(v value.Value) {
	if c.lists != nil {
		c.lists.Add(v)
		return
	}
	c.nulls = append(c.nulls, int64(bit.Of(v.IsNull())))
	switch t := c.old.typ; {
	case t.IsString():
		c.strings.Add(v.Str())
	case t == value.Float && v.IsNull():
		c.floats = append(c.floats, c.old.floats.At(0))
	case t == value.Float:
		c.floats = append(c.floats, v.Float())
	case v.IsNull():
		c.ints = append(c.ints, c.old.ints.At(0))
	default:
		c.ints = append(c.ints, v.Int()+int64(bit.Of(v.Bool())))
	}
}

// Write writes the sections under a name.
func (c *Splicer) Write(ctx context.Context, s Splicing, name string) error {
	if c.lists != nil {
		c.lists.Write(s.File, name)
		return nil
	}
	if nulls := &c.old.nulls; c.old.hasNulls || slices.Contains(c.nulls, 1) {
		if !c.old.hasNulls {
			nulls = &Ints{codes: make([]byte, intsTail), step: 1} // all 0
		}
		if err := s.writeInts(ctx, name+".nulls", nulls, 0, c.nulls); err != nil {
			return err
		}
	}
	switch t := c.old.typ; {
	case t.IsString():
		return s.WriteStrings(ctx, name+".data", &c.old.strings, &c.strings, mostFieldTerms)
	case t == value.Float:
		return s.WriteFloats(ctx, name+".data", &c.old.floats, c.floats, false)
	}
	return s.writeInts(ctx, name+".data", &c.old.ints, 0, c.ints)
}
