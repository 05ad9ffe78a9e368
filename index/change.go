package index

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// change is what updates have made of a key. Once its batch is applied it never changes.
type change struct {
	fields []value.Value
	layout sparse // of a whole row

	// A row of a part that has only been patched stays there, and fields holds just those patched.
	patched fieldSet
	part    *heldPart
	number  uint32

	live       bool   // whether the key has a row or list
	unindexed  uint32 // its index in Snapshot.unindexed, plus one; 0 while its part's index holds for it
	list       *list
	vector     []float32
	tombstones *tombstones
}

// fieldSet has a bit for each of a table's first fields.
type fieldSet uint64

const mostInFieldSet = 64

func (s fieldSet) has(field int) bool { return s>>field&1 != 0 }

// before counts the members below a field.
func (s fieldSet) before(field int) int { return bits.OnesCount64(uint64(s) & (1<<field - 1)) }

func (c *change) field(a *arena.Arena, field int) value.Value {
	switch {
	case c.part == nil:
		return c.layout.field(c.fields, 0, 0, field)
	case c.patched.has(field):
		return c.fields[c.patched.before(field)]
	}
	return c.part.Columns[field].At(a, c.number)
}

// updated returns the change that an upsert or a patch makes of a row.
func (a *applier) updated(old row, u *table.Update) *change {
	r, kept := a.schema, change{part: old.part, number: old.number}
	if old.change != nil {
		kept = *old.change
	}
	if u.Op != table.Patch || kept.part == nil || slices.Contains(u.Given[min(len(u.Given), mostInFieldSet):], true) {
		fields := a.blankFields()
		for i := 0; u.Op == table.Patch && i < len(fields); i++ {
			fields[i] = old.field(nil, i)
		}
		setFields(r, fields, u)
		return a.newWholeRow(fields)
	}
	var given fieldSet
	for i := range min(len(u.Fields), len(u.Given)) {
		if u.Given[i] {
			given |= 1 << i
		}
	}
	c := newRow((kept.patched | given).before(mostInFieldSet))
	c.patched = kept.patched | given
	c.part, c.number = kept.part, kept.number
	for i, f := range r.Fields {
		if given.has(i) {
			c.fields[c.patched.before(i)] = own(f.Type, u.Fields[i])
		} else if c.patched.has(i) {
			c.fields[c.patched.before(i)] = old.field(nil, i)
		}
	}
	return c
}

// newRow puts a few fields in the change's own allocation, which spares readers a cache miss and the collector an object.
func newRow(fields int) *change {
	type small struct {
		few [2]value.Value
		change
	}
	type single struct {
		one [1]value.Value
		change
	}
	if fields == 1 {
		s := &single{change: change{live: true}}
		s.fields = s.one[:]
		return &s.change
	}
	if fields == 0 || fields > len(small{}.few) {
		return &change{live: true, fields: make([]value.Value, fields)}
	}
	s := &small{change: change{live: true}}
	s.fields = s.few[:fields]
	return &s.change
}

// setFields copies the fields that an update gives.
func setFields(r *part.ResolvedSchema, fields []value.Value, u *table.Update) {
	for i, v := range u.Fields {
		if u.Op != table.Patch || i < len(u.Given) && u.Given[i] {
			fields[i] = own(r.Fields[i].Type, v)
		}
	}
}

// own copies a value, and gives it the very type that a part would give back.
func own(t value.Type, v value.Value) value.Value {
	switch {
	case v.IsNull():
		return v
	case t == value.Float:
		return value.OfFloat(v.Float())
	case t == value.Strings:
		return value.OfStrings(v.Clone().Strings())
	case t == value.Ints:
		return value.OfInts(slices.Clone(v.Ints()))
	case t == value.Floats:
		return value.OfFloats(slices.Clone(v.Floats()))
	}
	return v.Clone()
}

// size estimates the memory that a change holds, less its vector, which its unindexed row counts.
func (c *change) size() int64 {
	size := int(unsafe.Sizeof(*c)) + c.tombstones.len()*int(unsafe.Sizeof(part.Tombstone{})) + valuesSize(c.fields)
	if l := c.list; l != nil {
		size += int(unsafe.Sizeof(*l)) + 4*len(l.values) + 4*len(l.narrow) + 8*len(l.wide) + valuesSize(l.fields)
		if l.long != nil {
			size += l.long.bytes
		}
	}
	return int64(size)
}

func valuesSize(values []value.Value) int {
	size := len(values) * int(unsafe.Sizeof(value.Value{}))
	for _, v := range values {
		size += len(v.Str()) + 8*len(v.Ints()) + 8*len(v.Floats())
		for _, s := range v.Strings() {
			size += int(unsafe.Sizeof(s)) + len(s)
		}
	}
	return size
}
