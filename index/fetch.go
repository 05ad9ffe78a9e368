package index

import (
	"slices"
	"unsafe"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/index/internal/trie"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

func (t kv) Fetch(c *table.Call, keys []ids.Handle, fields []int) ([]bool, []value.Column, error) {
	located := t.locateFields(c.Arena, t.liveSlots(c, keys), fields)
	return located.found, t.gatherAsOf(c.Arena, &located, fields, c.Time), spend(c, 0)
}

// changedRow is a row of the overlay, and its index in the output.
type changedRow struct {
	record *value.Record
	at     int32
	slot   uint32
	whole  bool // and else a patch
}

var (
	changedRows = arena.NewKind[changedRow]()
	changeLists = arena.NewKind[*change]()
)

// located is some slots sorted by where their rows lie, once for all the fields that are read.
type located struct {
	found   []bool
	missing bool          // whether found has a false
	picks   []column.Pick // by part
	ends    []int32       // of each part's picks
	changed []changedRow
	patches []patchedValues // of the rows that are not among those
}

// locateFields is locate for a reader that knows all its fields.
func (t kv) locateFields(a *arena.Arena, slots []uint32, fields []int) located {
	if !slices.ContainsFunc(fields, t.patched.has) {
		return t.locate(a, slots, false)
	}
	patches, unsure, ok := t.readPatches(a, slots, fields)
	if !ok {
		return t.locate(a, slots, true)
	}
	l := t.locateAmong(a, slots, t.wholeChangesAt(a, slots, unsure))
	l.patches = patches
	return l
}

// locate is told whether any patched field will be read.
func (t kv) locate(a *arena.Arena, slots []uint32, patched bool) located {
	if patched {
		return t.locateAmong(a, slots, changesAt(&t.changes, a, slots))
	}
	return t.locateAmong(a, slots, t.wholeChangesAt(a, slots, nil))
}

// wholeChangesAt is changesAt for the slots whose rows may not be those of the parts, and for any that are marked.
func (t kv) wholeChangesAt(a *arena.Arena, slots []uint32, marked []bool) []*change {
	if t.replaced == nil && len(t.added) == 0 && !slices.Contains(marked, true) {
		return nil
	}
	at, some := arena.Dirty[int32](a, len(slots))[:0], arena.Dirty[uint32](a, len(slots))[:0]
	for i, slot := range slots {
		if t.replaced.mayHave(slot) || t.wasAdded(slot) || marked != nil && marked[i] {
			at, some = append(at, int32(i)), append(some, slot)
		}
	}
	if len(some) == 0 {
		return nil
	}
	changes := changeLists.Make(a, len(slots))
	for i, c := range changesAt(&t.changes, a, some) {
		changes[at[i]] = c
	}
	return changes
}

// locateAmong takes a change or nil for each slot, or no slice.
func (t kv) locateAmong(a *arena.Arena, slots []uint32, changes []*change) located {
	l := located{found: arena.Make[bool](a, len(slots)), ends: arena.Make[int32](a, len(t.parts))}
	picks, n := arena.Dirty[column.Pick](a, len(slots)), 0
	if changes != nil {
		l.addChanged(a, slots, changes)
	}
	whole := 0
	for _, c := range l.changed {
		if c.whole {
			l.found[c.at], whole = true, whole+1
		}
	}
	for i, slot := range slots {
		inPart := slot < t.partSlots && (changes == nil || changes[i] == nil)
		l.found[i], picks[n] = l.found[i] || inPart, column.Pick{Row: slot, At: uint32(i)}
		n += bit.Of(inPart)
	}
	l.missing = n+whole < len(slots)
	l.picks = t.groupByPart(a, picks[:n], l.ends)
	return l
}

// changesAt returns each slot's change or nil, or no slice if the overlay is empty.
func changesAt(overlay *trie.Map[change], a *arena.Arena, slots []uint32) []*change {
	if overlay.Empty() {
		return nil
	}
	changes := changeLists.Make(a, len(slots))
	overlay.GetAll(slots, changes)
	return changes
}

// addChanged leaves in changes only those that hide their part's row.
func (l *located) addChanged(a *arena.Arena, slots []uint32, changes []*change) {
	present, n := arena.Dirty[int32](a, len(changes)+1), 0
	for i, c := range changes {
		present[n] = int32(i)
		n += bit.Of(c != nil)
	}
	for _, i := range present[:n] {
		simd.Prefetch(unsafe.Slice(changes[i], 1))
	}
	l.changed = changedRows.Make(a, n)[:0]
	for _, i := range present[:n] {
		c := changes[i]
		if c.is(isPatch) {
			changes[i] = nil
		}
		if c.is(isLive) {
			l.changed = append(l.changed, changedRow{c.record(), i, slots[i], !c.is(isPatch)})
		}
	}
}

// groupByPart turns picks of slots into picks of rows, by a counting sort, and fills ends.
func (f *files) groupByPart(a *arena.Arena, picks []column.Pick, ends []int32) []column.Pick {
	if len(ends) == 1 {
		ends[0] = int32(len(picks))
		return picks
	}
	for _, p := range picks {
		ends[f.partIndex[p.Row/64]]++
	}
	var start int32
	for i, count := range ends {
		ends[i], start = start, start+count
	}
	grouped := arena.Dirty[column.Pick](a, len(picks))
	for _, p := range picks {
		index := f.partIndex[p.Row/64]
		grouped[ends[index]] = column.Pick{Row: p.Row - uint32(64*f.wordCuts[index]), At: p.At}
		ends[index]++
	}
	return grouped
}

func (t kv) gather(a *arena.Arena, l *located, fields []int) []value.Column {
	columns := value.Columns.Make(a, len(fields))
	for i, field := range fields {
		columns[i] = value.NewColumn(a, t.schema.Fields[field].Type, len(l.found))
		switch nulls := columns[i].Null; {
		case !l.missing:
		case i > 0:
			copy(nulls, columns[0].Null)
		default:
			for at, found := range l.found {
				nulls[at] = !found
			}
		}
	}
	var start int32
	for i, end := range l.ends {
		column.GatherAll(a, t.parts[i].Columns, fields, l.picks[start:end], columns)
		start = end
	}
	for i, field := range fields {
		t.setChanged(a, l, field, &columns[i])
		columns[i] = withoutEmptyNulls(columns[i])
	}
	return columns
}

// setChanged writes what updates have given a field over the values of the parts.
func (t kv) setChanged(a *arena.Arena, l *located, field int, out *value.Column) {
	for i := range l.patches {
		if l.patches[i].field == field {
			l.patches[i].setIn(out, l.found)
		}
	}
	if t.counting.isMerged(field) {
		for _, c := range l.changed {
			out.Set(int(c.at), t.mergedField(a, c.record, c.slot, field))
		}
		return
	}
	patched := t.patched.has(field)
	for _, c := range l.changed {
		if !c.whole && !patched {
			continue
		}
		if v, has := c.record.Get(a, field); has || c.whole {
			out.Set(int(c.at), v)
		}
	}
}

func withoutEmptyNulls(c value.Column) value.Column {
	if !slices.Contains(c.Null, true) {
		c.Null = nil
	}
	return c
}

func spend(c *table.Call, entries int) error {
	if c.Meter == nil {
		return nil
	}
	return c.Meter.Spend(entries)
}
