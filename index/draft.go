package index

import (
	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// draft is a change in the making. It borrows its fields, until it is sealed.
type draft struct {
	live   bool // whether the key has a row or list
	fields []value.Value

	// A row of a part that has only been patched stays there, and just those fields count that are given.
	part   *heldPart
	number uint32
	given  []bool

	unindexed  uint32
	tombstones *tombstones
	list       *entries
}

func (d *draft) field(field int) value.Value {
	if d.part != nil && !d.given[field] {
		return d.part.Columns[field].At(nil, d.number)
	}
	return d.fields[field]
}

// fieldSet has a bit for each of a table's first fields, and one for all the others.
type fieldSet uint64

func fieldBit(field int) fieldSet { return 1 << min(field, 63) }

func (s fieldSet) has(field int) bool { return s&fieldBit(field) != 0 }

// patchedFields returns those in which the draft may differ from the row of its part.
func (d *draft) patchedFields() (set fieldSet) {
	for i, given := range d.given {
		if given && d.part != nil {
			set |= fieldBit(i)
		}
	}
	return set
}

// drafter makes one draft at a time, and seals it. It knows nothing of the overlay.
type drafter struct {
	records value.RecordBuilder
	draft   draft
	scratch []value.Value
	given   []bool
}

func newDrafter(fields int) drafter {
	return drafter{scratch: make([]value.Value, fields), given: make([]bool, fields)}
}

// blankFields returns a null for each field, valid until the next call.
func (r *drafter) blankFields() []value.Value {
	clear(r.scratch)
	return r.scratch
}

// newWholeRow returns a draft that is valid until the next.
func (r *drafter) newWholeRow(fields []value.Value) *draft {
	r.draft = draft{live: true, fields: fields}
	return &r.draft
}

// updated returns what an upsert or a patch makes of a row.
func (r *drafter) updated(schema *part.ResolvedSchema, old row, u *table.Update) *draft {
	d := r.newWholeRow(r.blankFields())
	if u.Op == table.Patch {
		r.makePatch(d, old, old.liveRecord())
		for i := range min(len(u.Fields), len(u.Given)) {
			d.given[i] = d.given[i] || u.Given[i]
		}
	}
	setFields(schema, d.fields, u)
	return d
}

// makePatch has a blank draft patch the part's row that lies under another, if any, with the fields of a record or nil.
func (r *drafter) makePatch(d *draft, over row, fields *value.Record) {
	d.part, d.number, d.given = over.stored(), over.number, r.given
	clear(d.given)
	fields.Each(nil, len(d.fields), func(i int, v value.Value) { d.fields[i], d.given[i] = v, true })
}

// setFields sets the fields that an update gives.
func setFields(r *part.ResolvedSchema, fields []value.Value, u *table.Update) {
	for i, v := range u.Fields {
		if u.Op != table.Patch || i < len(u.Given) && u.Given[i] {
			fields[i] = asStored(r.Fields[i].Type, v)
		}
	}
}

// asStored gives a value the very type that a part would give back.
func asStored(t value.Type, v value.Value) value.Value {
	switch {
	case v.IsNull() || v.Type() == t:
		return v
	case t == value.Float:
		return value.OfFloat(v.Float())
	case t == value.Strings:
		return value.OfStrings(nil)
	case t == value.Ints:
		return value.OfInts(nil)
	case t == value.Floats:
		return value.OfFloats(nil)
	}
	return v
}

// seal returns the change that a draft describes.
func (r *drafter) seal(d *draft) *change {
	flags := r.addFields(d) | isLive*uint8(bit.Of(d.live))
	if d.unindexed != 0 {
		r.records.Add(unindexedNumber, value.OfInt(int64(d.unindexed)))
		flags |= isUnindexed
	}
	var b box
	if d.tombstones.len() > fewTombstones {
		b.tombstones = d.tombstones
	} else if d.tombstones.len() > 0 {
		r.addTombstones(d.tombstones.all())
		flags |= hasTombstones
	}
	if d.list != nil && d.list.long == nil {
		b.flat = d.list.sealFlat(flags)
	} else {
		b.flat = changeOf(r.records.Build(flags))
	}
	if d.list != nil {
		b.long = d.list.long
	}
	if b.tombstones == nil && b.long == nil {
		return b.flat
	}
	b.Record = value.EmptyRecord(b.flat.Flags() | isBoxed)
	return &new(b).change
}

// addFields starts a draft's record, and returns its flags so far.
func (r *drafter) addFields(d *draft) uint8 {
	if d.part == nil {
		r.records.AddAll(d.fields)
		return 0
	}
	for i, given := range d.given {
		if given {
			r.records.Add(i, d.fields[i])
		}
	}
	return isPatch
}

func (r *drafter) addTombstones(all part.Tombstones) {
	values, versions := make([]string, len(all)), make([]int64, len(all))
	for i, t := range all {
		values[i], versions[i] = t.Value, t.Version
	}
	r.records.Add(tombstoneValuesNumber, value.OfStrings(values))
	r.records.Add(tombstoneVersionsNumber, value.OfInts(versions))
}
