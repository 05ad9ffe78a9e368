package column

import (
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/index/internal/spool"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/value"
)

// mostFieldTerms is how many distinct strings a field may have and still be coded.
const mostFieldTerms = 1 << 18

// Writer collects the values of a field.
type Writer struct {
	count    int
	nulls    *IntWriter // empty until the first null
	lists    *IntWriter
	elements int64

	ints    *IntWriter
	floats  *FloatWriter
	strings *StringWriter

	// A null number is stored as its neighbour, so that it does not widen the others.
	latest value.Value
	owed   int
}

// NewWriter returns a writer that spools in g.
func NewWriter(g *spool.Group, t value.Type) *Writer {
	c := &Writer{nulls: NewIntWriter(g)}
	if t.IsList() {
		c.lists = NewStartsWriter(g)
	}
	switch element := t.Element(); {
	case element.IsString():
		c.strings = NewStringWriter(g, mostFieldTerms)
	case element == value.Float:
		c.floats = NewFloatWriter(g)
	default:
		c.ints = NewIntWriter(g)
	}
	return c
}

// Add appends a value of the writer's type, or a null.
func (c *Writer) Add(v value.Value) {
	c.addNull(v.IsNull())
	switch {
	case c.lists != nil:
		for i := range v.Len() {
			c.addElement(v.At(i))
		}
		c.lists.Add(c.elements)
	case c.strings != nil:
		c.addElement(v)
	default:
		c.owed++
		if !v.IsNull() {
			c.latest = v
			c.addOwed()
		}
	}
}

func (c *Writer) addNull(null bool) {
	if null && !c.nulls.layout.seen {
		for range c.count {
			c.nulls.Add(0)
		}
	}
	c.count++
	if null || c.nulls.layout.seen {
		c.nulls.Add(int64(bit.Of(null)))
	}
}

func (c *Writer) addOwed() {
	for ; c.owed > 0; c.owed-- {
		c.addElement(c.latest)
	}
}

func (c *Writer) addElement(v value.Value) {
	c.elements++
	switch {
	case c.strings != nil:
		c.strings.Add(v.Str())
	case c.floats != nil:
		c.floats.Add(v.Float())
	default:
		c.ints.Add(v.Int() + int64(bit.Of(v.Bool())))
	}
}

// Write writes the sections under a name.
func (c *Writer) Write(w *partfile.Writer, name string) {
	c.addOwed()
	if c.nulls.layout.seen {
		c.nulls.Write(w, name+".nulls")
	}
	if c.lists != nil {
		c.lists.Write(w, name+".lists")
	}
	switch {
	case c.strings != nil:
		c.strings.Write(w, name+".data")
	case c.floats != nil:
		c.floats.Write(w, name+".data")
	default:
		c.ints.Write(w, name+".data")
	}
}
