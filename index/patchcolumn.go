package index

import (
	"math"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/pages"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/base/value"
)

// A field gets a patchColumn once requests have read it for so many rows at once, and so many keys have changed: at
// least leastPatched, and one in every patchedShare.
var leastRowsRead, leastPatched = 64, 1024

const patchedShare, mostPatchColumns = 32, 4

// patchColumn repeats what patches have given one numeric field, by slot. Reading it costs one cache miss, where the
// overlay costs three. The snapshots of a lineage share it, so each goes to its overlay for a cell that is newer.
type patchColumn struct {
	field int
	cells []patchCell
}

// patchCell is written stamp first and read stamp last, so bits that are too new never come with an older stamp.
type patchCell struct {
	stamp atomic.Int64 // the count of puts when it was written, or 0 if it never was
	bits  atomic.Uint64
}

const patchCellBytes = int(unsafe.Sizeof(patchCell{}))

// nullStamp is newer than every snapshot.
const nullStamp = math.MaxInt64

func (c *patchCell) set(v value.Value, puts int64) {
	switch v.Type() {
	case value.Null:
		c.stamp.Store(nullStamp)
	case value.Float:
		c.stamp.Store(puts)
		c.bits.Store(math.Float64bits(v.Float()))
	default:
		c.stamp.Store(puts)
		c.bits.Store(uint64(v.Int()))
	}
}

// addPatchColumns makes those that have become worth their memory.
func (a *applier) addPatchColumns() {
	wanted := fieldSet(a.patchesRead.Load())
	if wanted == 0 || a.changedKeys < int64(max(leastPatched, int(a.partSlots)/patchedShare)) {
		return
	}
	for field := range a.schema.Fields {
		if len(a.patchColumns) == mostPatchColumns || !wanted.has(field) || !a.mayHavePatchColumn(field) ||
			a.patchColumn(field) != nil {
			continue
		}
		column := patchColumn{field, make([]patchCell, a.partSlots)}
		pages.AdviseHuge(column.cells)
		for slot, c := range a.changes.All {
			if v, has := c.record().Get(nil, field); has && c.is(isPatch) {
				column.cells[slot].set(v, a.puts)
			}
		}
		a.patchColumns = append(slices.Clip(a.patchColumns), column)
	}
}

func (s *Snapshot) mayHavePatchColumn(field int) bool {
	t := s.schema.Fields[field].Type
	return (t == value.Int || t == value.Float || t == value.Time) && !s.disk && s.schema.Partition == nil
}

func (s *Snapshot) patchColumn(field int) []patchCell {
	for _, c := range s.patchColumns {
		if c.field == field {
			return c.cells
		}
	}
	return nil
}

func (s *Snapshot) patchColumnBytes() int64 {
	return int64(len(s.patchColumns)) * int64(s.partSlots) * int64(patchCellBytes)
}

// notePatch follows the put of a draft that patches a part's row.
func (a *applier) notePatch(slot uint32, d *draft) {
	for _, c := range a.patchColumns {
		if d.given[c.field] {
			c.cells[slot].set(d.fields[c.field], a.puts)
		}
	}
}

// patchedValues is what a patchColumn has for some slots.
type patchedValues struct {
	field int
	at    []int32 // the indexes, among the slots, of those that have a value
	bits  []uint64
}

var patchedValueLists = arena.NewKind[patchedValues]()

// readPatches reads the patched ones among some fields, and marks the slots for which only the overlay can tell.
// It reports false if one of them has no column.
func (t kv) readPatches(a *arena.Arena, slots []uint32, fields []int) (all []patchedValues, unsure []bool, ok bool) {
	if t.lacksPatchColumns(fields, len(slots)) {
		return nil, nil, false
	}
	all, unsure = patchedValueLists.Make(a, len(fields))[:0], arena.Make[bool](a, len(slots))
	stamps := arena.Dirty[int64](a, len(slots))
	for _, field := range fields {
		if !t.patched.has(field) {
			continue
		}
		read := patchedValues{field, arena.Dirty[int32](a, len(slots)+1), arena.Dirty[uint64](a, len(slots))}
		readCells(t.patchColumn(field), slots, read.bits, stamps)
		n := 0
		for i, stamp := range stamps {
			read.at[n] = int32(i)
			n += bit.Of(uint64(stamp-1) < uint64(t.puts))
			if stamp > t.puts {
				unsure[i] = true
			}
		}
		read.at = read.at[:n]
		all = append(all, read)
	}
	return all, unsure, true
}

// lacksPatchColumns also asks the table's writer for those that it lacks.
func (t kv) lacksPatchColumns(fields []int, rows int) (lacks bool) {
	var wanted fieldSet
	for _, field := range fields {
		if t.patched.has(field) && t.patchColumn(field) == nil {
			if !t.mayHavePatchColumn(field) {
				return true
			}
			wanted |= fieldBit(field)
		}
	}
	if rows >= leastRowsRead && wanted&^fieldSet(t.patchesRead.Load()) != 0 {
		t.patchesRead.Or(uint64(wanted))
	}
	return wanted != 0
}

// readCells prefetches first, so that the cache misses of many slots overlap.
func readCells(cells []patchCell, slots []uint32, bits []uint64, stamps []int64) {
	if len(cells) > 0 {
		for i, slot := range slots {
			bits[i] = uint64(min(int(slot), len(cells)-1))
		}
		simd.PrefetchRows(unsafe.Slice((*byte)(unsafe.Pointer(&cells[0])), len(cells)*patchCellBytes), patchCellBytes, bits)
	}
	for i, slot := range slots {
		stamps[i] = 0
		if uint(slot) < uint(len(cells)) {
			bits[i] = cells[slot].bits.Load()
			stamps[i] = cells[slot].stamp.Load()
		}
	}
}

// setIn leaves alone the rows that have been deleted since their patch.
func (p *patchedValues) setIn(out *value.Column, found []bool) {
	for _, i := range p.at {
		if !found[i] {
			continue
		}
		if out.Null[i] = false; out.Floats != nil {
			out.Floats[i] = math.Float64frombits(p.bits[i])
		} else {
			out.Ints[i] = int64(p.bits[i])
		}
	}
}
