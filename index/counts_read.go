package index

import (
	"cmp"
	"slices"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// valuesOf returns a count at the request's time, from a column of its states. It is null where there is no row.
func (c *counting) valuesOf(a *arena.Arena, field int, states *value.Column, now int64) value.Column {
	one := c.counts[field-c.Counts]
	out := value.Column{Type: value.Float, Len: states.Len, Null: states.Null, Floats: arena.Dirty[float64](a, states.Len)}
	for i := range out.Floats {
		out.Floats[i] = one.Value(states.Lists[i].Floats(), now)
	}
	return out
}

// stateOf returns the field that holds a count's state, and any other field as it is.
func (c *counting) stateOf(field int) int {
	if field >= c.Counts && field < c.States {
		return field + len(c.counts)
	}
	return field
}

// gatherAsOf is gather for a request, which sees counts as of its time.
func (t kv) gatherAsOf(a *arena.Arena, l *located, fields []int, now int64) []value.Column {
	if t.counting == nil {
		return t.gather(a, l, fields)
	}
	stored := arena.Dirty[int](a, len(fields))
	for i, field := range fields {
		stored[i] = t.counting.stateOf(field)
	}
	columns := t.gather(a, l, stored)
	for i, field := range fields {
		if stored[i] != field {
			columns[i] = t.counting.valuesOf(a, field, &columns[i], now)
		}
	}
	return columns
}

// fieldAsOf is gatherAsOf for one row that exists.
func (t kv) fieldAsOf(a *arena.Arena, r row, field int, now int64) value.Value {
	c := t.counting
	if c == nil || c.stateOf(field) == field {
		return r.field(a, field)
	}
	return value.OfFloat(c.counts[field-c.Counts].Value(t.countField(a, r, c.stateOf(field)).Floats(), now))
}

// fetchCounted is Fetch for a table with counts.
func (t kvv) fetchCounted(c *table.Call, keys []ids.Handle, first int, fields []int) ([]table.List, error) {
	counting, keep := t.counting, t.schema.Counting.Keep
	first = min(first, cmp.Or(keep, mostSlots))
	stored := arena.Dirty[int](c.Arena, len(fields)+1)[:0]
	for _, field := range fields {
		stored = append(stored, counting.stateOf(field))
	}
	if counting.order >= 0 {
		stored = append(stored, counting.States+counting.order)
	}
	lists, err := t.fetchStored(c, keys, first, stored)
	for i := 0; i < len(lists) && err == nil; i++ {
		l := &lists[i]
		if counting.order >= 0 {
			*l, err = t.orderByCount(c, keys[i:i+1], *l, first, stored)
		}
		if keep > 0 {
			l.Total = min(l.Total, keep)
		}
		for j, field := range fields {
			if stored[j] != field && err == nil {
				l.Fields[j] = counting.valuesOf(c.Arena, field, &l.Fields[j], c.Time)
			}
		}
	}
	return lists, err
}

// orderByCount returns the first entries of one key's list by their count, whose state is the last of fields. A list
// is stored by rank, so it reads on from the given start until no later entry can be among them.
func (t kvv) orderByCount(c *table.Call, key []ids.Handle, l table.List, first int, fields []int) (table.List, error) {
	counting, last := t.counting, len(fields)-1
	for {
		scores := counting.valuesOf(c.Arena, counting.Counts+counting.order, &l.Fields[last], c.Time).Floats
		order := arena.Dirty[int32](c.Arena, len(scores))
		for i := range order {
			order[i] = int32(i)
		}
		values := l.Values
		slices.SortFunc(order, func(a, b int32) int {
			if scores[a] != scores[b] {
				return cmp.Compare(scores[b], scores[a])
			}
			return c.IDs.Compare(values[a], values[b])
		})
		order = order[:min(first, len(order))]
		if len(order) == 0 || len(scores) == l.Total ||
			scores[order[len(order)-1]] > counting.counts[counting.order].Bound(l.Score(len(scores)-1), c.Time) {
			l.Narrow, l.Wide = nil, scores
			return pickEntries(c.Arena, &l, order, last, 0), nil
		}
		longer, err := t.fetchStored(c, key, 4*len(scores), fields)
		if err != nil {
			return table.List{}, err
		}
		l = longer[0]
	}
}
