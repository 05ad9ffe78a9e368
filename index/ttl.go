package index

import (
	"time"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// An expired row stays in its part or in the overlay until a fold drops it. Until then readers pass over
// it as of their request's time, and updates as of their own, so that it makes no difference when that is.

func (r row) expired(e *part.Expiry) bool { return e.Field >= 0 && e.Passed(r.field(nil, e.Field)) }

// ExpiredAt returns a test for the rows that Each gives, among which are those that no fold has dropped yet.
// A table with counts goes by its newest event instead.
func (s *Snapshot) ExpiredAt(now time.Time) func(*table.Row) bool {
	if s.counting != nil {
		now = s.ForgetTime()
	}
	expiry := s.schema.ExpiryAt(now)
	return expiry.Drops
}

// liveSlots is slots, with noSlot for each row that has expired.
func (s *Snapshot) liveSlots(c *table.Call, keys []ids.Handle) []uint32 {
	slots := s.slots(c.Arena, c.IDs, keys)
	if !s.schema.Expires() {
		return slots
	}
	expiry := s.schema.ExpiryAtMicros(c.Time)
	for i, slot := range slots {
		if s.rowAt(slot).expired(&expiry) {
			slots[i] = noSlot
		}
	}
	return slots
}

// dropExpired reuses rows.
func (t dense) dropExpired(c *table.Call, rows []scored) []scored {
	expiry := t.schema.ExpiryAtMicros(c.Time)
	live := rows[:0]
	for _, r := range rows {
		if !t.rowAt(r.slot).expired(&expiry) {
			live = append(live, r)
		}
	}
	return live
}

// cacheable returns the table of a condition if a cached bitset can decide it: one of this process, whose
// rows do not expire.
func cacheable(c table.Condition) (kv, bool) {
	t, local := c.Table.(kv)
	return t, local && !t.schema.Expires()
}

// fetchLive reads each list until it has one live entry more than is asked for, or to its end. So Total may
// count expired entries further on, but is more than the entries given only if there are more.
func (t kvv) fetchLive(c *table.Call, keys []ids.Handle, first int, fields []int) ([]table.List, error) {
	expiry := t.schema.ExpiryAtMicros(c.Time)
	withTime := arena.Dirty[int](c.Arena, len(fields)+1)
	withTime[copy(withTime, fields)] = expiry.Field
	lists, err := t.fetch(c, keys, min(first, mostSlots)+1, withTime)
	for i := 0; i < len(lists) && err == nil; {
		read := &lists[i]
		times, live := &read.Fields[len(fields)], arena.Dirty[int32](c.Arena, len(read.Values))[:0]
		for entry := range read.Values {
			if !expiry.Passed(times.At(entry)) {
				live = append(live, int32(entry))
			}
		}
		if len(live) > first || len(read.Values) == read.Total {
			*read = pickEntries(c.Arena, read, live[:min(first, len(live))], len(fields), len(read.Values)-len(live))
			i++
			continue
		}
		var longer []table.List
		if longer, err = t.fetch(c, keys[i:i+1], 4*len(read.Values), withTime); err == nil {
			*read = longer[0]
		}
	}
	return lists, err
}

// pickEntries returns some entries of a list, with its first fields.
func pickEntries(a *arena.Arena, l *table.List, picks []int32, fields, expired int) table.List {
	picked := table.List{
		Values: gatherAt(a, l.Values, picks), Narrow: gatherAt(a, l.Narrow, picks), Wide: gatherAt(a, l.Wide, picks),
		Total: l.Total - expired,
	}
	if fields > 0 {
		picked.Fields = value.Columns.Make(a, fields)
	}
	for field := range fields {
		from := &l.Fields[field]
		column := value.NewColumn(a, from.Type, len(picks))
		for i, entry := range picks {
			column.Set(i, from.At(int(entry)))
		}
		picked.Fields[field] = withoutEmptyNulls(column)
	}
	return picked
}

func gatherAt[T any](a *arena.Arena, from []T, picks []int32) []T {
	if from == nil {
		return nil
	}
	picked := arena.Dirty[T](a, len(picks))
	for i, at := range picks {
		picked[i] = from[at]
	}
	return picked
}
