package index

import (
	"slices"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/internal/arena"
	"github.com/trawl/trawl/internal/bit"
	"github.com/trawl/trawl/internal/ids"
	"github.com/trawl/trawl/internal/simd"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/value"
)

// kv is a snapshot as table.Rows.
type kv struct{ *snapshot }

func (t kv) Fetch(c *table.Call, keys []ids.Handle, fields []int) ([]bool, []value.Column, error) {
	located := t.locate(c.Arena, t.slots(c.Arena, c.IDs, keys))
	columns := value.Columns.Make(c.Arena, len(fields))
	for i, field := range fields {
		columns[i] = t.gather(c.Arena, &located, field)
	}
	return located.found, columns, spend(c, 0)
}

// changedRow is a row of the overlay, and its place in the output.
type changedRow struct {
	fields []value.Value
	at     int
}

const prefetchedFields = 8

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
}

func (s *snapshot) locate(a *arena.Arena, slots []uint32) located {
	l := located{found: arena.Make[bool](a, len(slots)), ends: arena.Make[int32](a, len(s.parts))}
	picks, n := arena.Dirty[column.Pick](a, len(slots)), 0
	changes := s.changesAt(a, slots)
	for i, slot := range slots {
		l.found[i], picks[n] = slot != noSlot && (changes == nil || changes[i] == nil), column.Pick{Row: slot, At: uint32(i)}
		n += bit.Of(l.found[i])
	}
	if changes != nil {
		l.addChanged(a, changes, len(slots)-n)
	}
	l.missing = n+len(l.changed) < len(slots)
	l.picks = s.groupByPart(a, picks[:n], l.ends)
	return l
}

// changesAt returns each slot's change or nil, or no slice if the overlay is empty.
func (s *snapshot) changesAt(a *arena.Arena, slots []uint32) []*change {
	if s.changes.Empty() {
		return nil
	}
	changes := changeLists.Make(a, len(slots))
	s.changes.GetAll(slots, changes)
	return changes
}

func (l *located) addChanged(a *arena.Arena, changes []*change, most int) {
	places, n := arena.Dirty[int32](a, most+1), 0
	for i, c := range changes {
		places[n] = int32(i)
		n += bit.Of(c != nil)
	}
	l.changed = changedRows.Make(a, n)[:0]
	for _, i := range places[:n] {
		if c := changes[i]; c.live {
			l.found[i], l.changed = true, append(l.changed, changedRow{c.fields, int(i)})
		}
	}
	for _, c := range l.changed {
		simd.Prefetch(c.fields[:min(len(c.fields), prefetchedFields)])
	}
}

// groupByPart turns picks of slots into picks of rows, by a counting sort, and fills ends.
func (f *files) groupByPart(a *arena.Arena, picks []column.Pick, ends []int32) []column.Pick {
	if len(ends) == 1 {
		ends[0] = int32(len(picks))
		return picks
	}
	for _, p := range picks {
		ends[f.placeOf[p.Row/64]]++
	}
	var start int32
	for i, count := range ends {
		ends[i], start = start, start+count
	}
	grouped := arena.Dirty[column.Pick](a, len(picks))
	for _, p := range picks {
		place := f.placeOf[p.Row/64]
		grouped[ends[place]] = column.Pick{Row: p.Row - uint32(64*f.wordCuts[place]), At: p.At}
		ends[place]++
	}
	return grouped
}

func (s *snapshot) gather(a *arena.Arena, l *located, field int) value.Column {
	out := value.NewColumn(a, s.Fields[field].Type, len(l.found))
	if l.missing {
		for i, found := range l.found {
			out.Null[i] = !found
		}
	}
	var start int32
	for i, end := range l.ends {
		s.parts[i].columns[field].Gather(a, l.picks[start:end], &out)
		start = end
	}
	for _, c := range l.changed {
		out.Set(c.at, c.fields[field])
	}
	return withoutEmptyNulls(out)
}

func withoutEmptyNulls(c value.Column) value.Column {
	if !slices.Contains(c.Null, true) {
		c.Null = nil
	}
	return c
}
