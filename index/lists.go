package index

import (
	"unsafe"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

const (
	// prefetchedEntries is how much of each list is asked of memory before the caller reads any of them.
	prefetchedEntries = 32
	prefetchedLists   = 256
	// meterEvery is how many rows or entries a request's loop takes between calls of its meter.
	meterEvery = 4096
)

// list is a key's entries in the overlay, best first. Scores are held as in table.List.
type list struct {
	values []ids.Handle
	narrow []float32
	wide   []float64
	fields []value.Value // entry after entry
	layout sparse

	long    *longList // unless nil, it holds the entries instead
	updates int       // that the list has had since it was long enough for that
}

var listStarts = arena.NewKind[list]()

func (l *list) len() int {
	if l.long != nil {
		return l.long.ranked.Len()
	}
	return len(l.values)
}

// first returns a list that has at least the first n entries in its arrays, each with so many fields.
func (l *list) first(a *arena.Arena, n, width int) *list {
	if l.long == nil {
		return l
	}
	start := listStarts.New(a)
	start.values = arena.Dirty[ids.Handle](a, n)
	start.wide = arena.Dirty[float64](a, n)
	start.fields = value.Values.Make(a, n*width)
	i := 0
	for e := range l.long.ranked.Scan {
		if i == n {
			break
		}
		start.values[i], start.wide[i] = e.handle, e.score
		e.readFields(start.fields[i*width:][:width])
		i++
	}
	return start
}

// appendFields appends every field of the entries in the arrays.
func (l *list) appendFields(dst []value.Value, width int) []value.Value {
	if l.layout.isZero() {
		return append(dst, l.fields...)
	}
	for entry := range l.values {
		for field := range width {
			dst = append(dst, l.layout.field(l.fields, width, entry, field))
		}
	}
	return dst
}

func (l *list) score(i int) float64 {
	if l.narrow != nil {
		return float64(l.narrow[i])
	}
	return l.wide[i]
}

// Fetch counts no entries: the caller knows how many of them it reads.
func (t kvv) Fetch(c *table.Call, keys []ids.Handle, first int, fields []int) ([]table.List, error) {
	if t.counting != nil {
		return t.fetchCounted(c, keys, first, fields)
	}
	return t.fetchStored(c, keys, first, fields)
}

// fetchStored gives the entries that have not expired, in the order in which they are stored.
func (t kvv) fetchStored(c *table.Call, keys []ids.Handle, first int, fields []int) ([]table.List, error) {
	if t.schema.TTL != nil && c.Time != 0 {
		return t.fetchLive(c, keys, first, fields)
	}
	return t.fetch(c, keys, first, fields)
}

func (t kvv) fetch(c *table.Call, keys []ids.Handle, first int, fields []int) ([]table.List, error) {
	lists := table.ListKind.Make(c.Arena, len(keys))
	unmetered := 0
	slots := t.slots(c.Arena, c.IDs, keys)
	changes := changesAt(&t.changes, c.Arena, slots)
	rowOf := func(i int) row {
		if changes == nil {
			return t.rowWith(nil, slots[i])
		}
		return t.rowWith(changes[i], slots[i])
	}
	for i := range min(len(slots), prefetchedLists) {
		if r := rowOf(i); r.part != nil {
			r.part.Lists().Starts.Prefetch(r.number)
		} else if r.exists() {
			simd.Prefetch(unsafe.Slice(r.change.list, 1))
		}
	}
	for i := range slots {
		switch r := rowOf(i); {
		case r.part != nil:
			from, to := r.part.Lists().Starts.Span(r.number)
			lists[i].Total = int(to - from)
			t.readPart(c, r.part, uint32(from), min(first, int(to-from)), fields, &lists[i])
		case r.exists():
			lists[i].Total = r.change.list.len()
			t.readChanged(c.Arena, r.change.list, min(first, lists[i].Total), fields, &lists[i])
		default:
			lists[i].Fields = t.newColumns(c.Arena, fields, 0)
		}
		unmetered += len(lists[i].Values)
		if unmetered >= meterEvery {
			if err := spend(c, 0); err != nil {
				return nil, err
			}
			unmetered = 0
		}
	}
	return lists, nil
}

func (t kvv) newColumns(a *arena.Arena, fields []int, n int) []value.Column {
	if len(fields) == 0 {
		return nil
	}
	columns := value.Columns.Make(a, len(fields))
	for i, field := range fields {
		columns[i] = value.NewColumn(a, t.schema.Fields[field].Type, n)
	}
	return columns
}

// prefetched returns the first n entries, and starts to load them.
func prefetched[T any](entries []T, n int) []T {
	simd.Prefetch(entries[:min(n, prefetchedEntries)])
	return entries[:n:n]
}

func (t kvv) readPart(c *table.Call, p *heldPart, from uint32, n int, fields []int, out *table.List) {
	lists := p.Lists()
	if t.disk {
		out.Values = arena.Dirty[ids.Handle](c.Arena, n)
		for i := range out.Values {
			out.Values[i] = c.IDs.Handle(lists.Values.At(from + uint32(i)))
		}
	} else {
		out.Values = prefetched(t.valueHandles[p.index][from:], n)
	}
	switch scores := &lists.Scores; {
	case scores.Singles != nil:
		out.Narrow = prefetched(scores.Singles[from:], n)
	case scores.Doubles != nil:
		out.Wide = prefetched(scores.Doubles[from:], n)
	case !scores.AllOnes():
		out.Wide = arena.Dirty[float64](c.Arena, n)
		scores.Read(from, out.Wide)
	}
	out.Fields = t.newColumns(c.Arena, fields, n)
	if out.Fields != nil {
		picks := column.Run(c.Arena, from, n)
		for i, field := range fields {
			p.Columns[field].Gather(c.Arena, picks, &out.Fields[i])
			out.Fields[i] = withoutEmptyNulls(out.Fields[i])
		}
	}
}

func (t kvv) readChanged(a *arena.Arena, l *list, n int, fields []int, out *table.List) {
	width := 0
	if len(fields) > 0 {
		width = len(t.schema.Fields)
	}
	l = l.first(a, n, width)
	out.Values = prefetched(l.values, n)
	if l.narrow != nil {
		out.Narrow = prefetched(l.narrow, n)
	} else {
		out.Wide = prefetched(l.wide, n)
	}
	out.Fields = t.newColumns(a, fields, n)
	for i, field := range fields {
		for entry := range n {
			out.Fields[i].Set(entry, l.layout.field(l.fields, width, entry, field))
		}
		out.Fields[i] = withoutEmptyNulls(out.Fields[i])
	}
}
