package index

import (
	"context"
	"runtime/debug"
	"slices"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/pace"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// keyed is a slot with its key.
type keyed struct {
	key  string
	slot uint32
}

// iterator reads whole keys in order, for an export or a fold.
type iterator struct {
	*Snapshot
	known   ids.Snapshot
	scratch arena.Arena
	rows    []table.Row
	list    list
	listed  int // how many entries of that have been read
	atOnce  int // and the most to read in one call

	// In a fold of lists, unless nil: what the writer has noted of each handle, and of the values of rows.
	notes    []uint32
	rowNotes []*uint32

	rest    func() // unless nil, it gives way to requests
	visited int
}

func newIterator(s *Snapshot) *iterator {
	return &iterator{Snapshot: s, known: s.dictionary.Snapshot(), atOnce: entriesAtOnce}
}

// paced has the iterator rest as ctx says. It goes on though ctx has ended, which the writer looks for.
func (it *iterator) paced(ctx context.Context) *iterator {
	it.rest = func() { _ = pace.Step(ctx) }
	return it
}

// giveWay counts a changed key, and now and then rests.
func (it *iterator) giveWay() {
	if it.visited++; it.visited%internBatch == 0 && it.rest != nil {
		it.rest()
	}
}

func (it *iterator) keyedSlot(slot uint32) keyed { return keyed{it.key(&it.known, slot), slot} }

// inOrder yields the slots of some parts, and some added ones, in the order of their keys.
func (f *files) inOrder(parts []*heldPart, added []keyed, keyedSlot func(uint32) keyed, yield func(keyed) error) error {
	lastFirst := func(a, b keyed) int { return ids.Compare(b.key, a.key) }
	slices.SortFunc(added, lastFirst)
	var heads []keyed // the next slot of each part, and the next added one
	push := func(k keyed) {
		at, _ := slices.BinarySearchFunc(heads, k, lastFirst)
		heads = slices.Insert(heads, at, k)
	}
	pushAdded := func() {
		if n := len(added) - 1; n >= 0 {
			push(added[n])
			added = added[:n]
		}
	}
	pushAdded()
	for _, p := range parts {
		if p.Rows > 0 {
			push(keyedSlot(p.first))
		}
	}
	for len(heads) > 0 {
		k := heads[len(heads)-1]
		heads = heads[:len(heads)-1]
		if err := yield(k); err != nil {
			return err
		}
		if k.slot >= f.partSlots {
			pushAdded()
		} else if p := f.partOf(k.slot); int(k.slot+1-p.first) < p.Rows {
			push(keyedSlot(k.slot + 1))
		}
	}
	return nil
}

// read returns a key's row or first entries, if any. They are valid until the next call.
func (it *iterator) read(k keyed) []table.Row {
	it.clear()
	it.list.truncate(0)
	it.listed = 0
	if r := it.rowAt(k.slot); r.exists() {
		it.kind.read(it, k.key, r)
	}
	return it.rows
}

// readMore goes on with a long list, whose rows would take many times its memory at once.
func (it *iterator) readMore(k keyed) []table.Row {
	if it.listed == len(it.list.values) {
		return nil
	}
	it.clear()
	it.readEntries(k.key)
	return it.rows
}

func (it *iterator) clear() {
	it.scratch.Reset()
	it.rows, it.rowNotes = it.rows[:0], it.rowNotes[:0]
}

// fields returns those of an existing row.
func (it *iterator) fields(r row) []value.Value {
	if r.part != nil {
		return it.partFields(r.part, r.number)
	}
	fields := value.Values.Make(&it.scratch, len(it.schema.Fields))
	for i := range fields {
		fields[i] = r.field(&it.scratch, i)
	}
	it.mergePending(&it.scratch, fields, r.slot)
	return fields
}

func (it *iterator) partFields(p *heldPart, row uint32) []value.Value {
	fields := value.Values.Make(&it.scratch, len(it.schema.Fields))
	p.ReadFields(&it.scratch, row, fields)
	return fields
}

// Each visits every row in the order of keys, and a list's entries best first. The row is valid during the call.
func (s *Snapshot) Each(ctx context.Context, visit func(*table.Row) error) (err error) {
	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
	it := newIterator(s)
	added := make([]keyed, len(s.added))
	for i := range added {
		added[i] = it.keyedSlot(s.partSlots + uint32(i))
	}
	return it.inOrder(s.parts, added, it.keyedSlot, func(k keyed) error {
		for rows := it.read(k); len(rows) > 0; rows = it.readMore(k) {
			for i := range rows {
				if err := visit(&rows[i]); err != nil {
					return err
				}
			}
		}
		return ctx.Err()
	})
}
