package index

import (
	"slices"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/internal/arena"
	"github.com/trawl/trawl/internal/ids"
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

var changedRows = arena.NewKind[changedRow]()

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
	changes, unchanged := s.changes, s.changes.Empty()
	for i, slot := range slots {
		if slot == noSlot {
			continue
		}
		if !unchanged {
			if c := changes.Get(slot); c != nil {
				if l.found[i] = c.live; c.live {
					if l.changed == nil {
						l.changed = changedRows.Make(a, len(slots)-i)[:0]
					}
					l.changed = append(l.changed, changedRow{c.fields, i})
				}
				continue
			}
		}
		l.found[i], picks[n] = true, column.Pick{Row: slot, At: uint32(i)}
		n++
	}
	l.missing = n+len(l.changed) < len(slots)
	l.picks = s.groupByPart(a, picks[:n], l.ends)
	return l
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
