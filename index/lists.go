package index

import (
	"unsafe"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

const (
	// prefetchedEntries is how much of each list is asked of memory before the caller reads any of them.
	prefetchedEntries = 64
	prefetchedLines   = 4*prefetchedEntries/64 + 1
	prefetchedLists   = 256
	// meterEvery is how many rows or entries a request's loop takes between calls of its meter.
	meterEvery = 4096
)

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
	for from := 0; from < len(keys); from += prefetchedLists {
		if from > 0 {
			if err := spend(c, 0); err != nil {
				return nil, err
			}
		}
		to := min(len(keys), from+prefetchedLists)
		if err := t.fetchSome(c, t.slots(c.Arena, c.IDs, keys[from:to]), first, fields, lists[from:to]); err != nil {
			return nil, err
		}
	}
	return lists, nil
}

func (t kvv) fetchSome(c *table.Call, slots []uint32, first int, fields []int, lists []table.List) error {
	changes := changesAt(&t.changes, c.Arena, slots)
	t.prefetch(c.Arena, slots, changes, first, lists)
	unmetered := 0
	for i, slot := range slots {
		var changed *change
		if changes != nil {
			changed = changes[i]
		}
		out := &lists[i]
		if changed == nil && len(fields) == 0 && (slot == noSlot || out.Narrow != nil) {
			continue // prefetch has found all that there is
		}
		*out = table.List{}
		switch r := t.rowWith(changed, slot); {
		case r.part != nil:
			t.readPart(c, r, first, fields, out)
		case r.exists():
			t.readChanged(c, r, first, fields, out)
		default:
			out.Fields = t.newColumns(c.Arena, fields, 0)
		}
		unmetered += len(out.Values)
		if unmetered >= meterEvery {
			if err := spend(c, 0); err != nil {
				return err
			}
			unmetered = 0
		}
	}
	return nil
}

// prefetch starts to load the first entries of some lists. Each step has a short loop of its own, in which the cache
// misses of all the lists overlap. It leaves in lists what the parts hold in memory: handles, and any narrow scores.
func (t kvv) prefetch(a *arena.Arena, slots []uint32, changes []*change, first int, lists []table.List) {
	spans := arena.Dirty[simd.Span](a, 2*len(slots))[:0]
	for _, c := range changes {
		if c != nil {
			spans = append(spans, simd.SpanOf(unsafe.Slice(c, 1)))
		}
	}
	stored, n := arena.Dirty[int32](a, len(slots)), 0
	for i, slot := range slots {
		stored[n] = int32(i)
		n += bit.Of(slot < t.partSlots)
	}
	stored = stored[:n]
	for _, i := range stored {
		p := t.partOf(slots[i])
		spans = append(spans, p.Lists().Starts.SpanOf(slots[i]-p.first))
	}
	simd.PrefetchSpans(spans, 2)
	if t.disk {
		return
	}
	spans = spans[:0]
	for _, i := range stored {
		p, out := t.partOf(slots[i]), &lists[i]
		from, to := p.Lists().Starts.Span(slots[i] - p.first)
		values, scores := t.lists[p.index].at(from, to)
		n := min(first, len(values))
		out.Values, out.Total = values[:n:n], len(values)
		spans = append(spans, simd.SpanOf(out.Values))
		if scores != nil {
			out.Narrow = scores[:n:n]
			spans = append(spans, simd.SpanOf(out.Narrow))
		} else if doubles := p.Lists().Scores.Doubles; doubles != nil {
			spans = append(spans, simd.SpanOf(doubles[from:][:n]))
		}
	}
	simd.PrefetchSpans(spans, prefetchedLines)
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

func (t kvv) readPart(c *table.Call, r row, first int, fields []int, out *table.List) {
	p, lists := r.part, r.part.Lists()
	start, end := lists.Starts.Span(r.number)
	out.Total = int(end - start)
	from, n := uint32(start), min(first, out.Total)
	var held []float32
	if t.disk {
		out.Values = arena.Dirty[ids.Handle](c.Arena, n)
		for i := range out.Values {
			out.Values[i] = c.IDs.Handle(lists.Values.At(from + uint32(i)))
		}
	} else {
		out.Values, held = t.lists[p.index].at(start, end)
		out.Values = out.Values[:n:n]
	}
	switch scores := &lists.Scores; {
	case held != nil:
		out.Narrow = held[:n:n]
	case scores.Singles != nil:
		out.Narrow = scores.Singles[from:][:n:n]
	case scores.Doubles != nil:
		out.Wide = scores.Doubles[from:][:n:n]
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

var recordLists = arena.NewKind[*value.Record]()

func (t kvv) readChanged(c *table.Call, r row, first int, fields []int, out *table.List) {
	var flat flatList
	r.change.readList(&flat)
	out.Total = flat.len()
	long := r.change.box().long
	if long != nil {
		out.Total = long.entries
	}
	n := min(first, out.Total)
	if long == nil && flat.runs == nil && len(fields) == 0 {
		out.Values = prefetched(flat.values, n)
		if flat.narrow != nil {
			out.Narrow = prefetched(flat.narrow, n)
		} else {
			out.Wide = prefetched(flat.wide, n)
		}
		return
	}
	if long == nil && len(fields) == 0 && flat.wide == nil && !t.disk && t.lists[r.under.index].scored {
		t.joinRuns(c.Arena, r, &flat, n, out)
		return
	}
	l := newList(c.Arena, n)
	if len(t.schema.Fields) > 0 {
		l.fields = recordLists.Make(c.Arena, n)[:0]
	}
	t.loadList(&l, r, n)
	for i := 0; t.disk && i < n; i++ {
		if t.lacksHandle(&l, i) {
			l.values[i] = c.IDs.Handle(t.entryID(nil, &l, i))
		}
	}
	out.Values, out.Wide, out.Fields = l.values, l.scores, t.newColumns(c.Arena, fields, n)
	for i, field := range fields {
		merged := t.counting.isMerged(field)
		for entry := range n {
			if merged && l.record(entry) != nil {
				out.Fields[i].Set(entry, t.mergedField(c.Arena, l.record(entry), noSlot, field))
			} else {
				out.Fields[i].Set(entry, l.field(c.Arena, entry, field))
			}
		}
		out.Fields[i] = withoutEmptyNulls(out.Fields[i])
	}
}

// joinRuns is loadList for a reader of handles and narrow scores alone, which it copies as they lie.
func (t kvv) joinRuns(a *arena.Arena, r row, flat *flatList, n int, out *table.List) {
	first, end := r.under.Lists().Starts.Span(r.number)
	storedValues, storedScores := t.lists[r.under.index].at(first, end)
	out.Values, out.Narrow = arena.Dirty[ids.Handle](a, n), arena.Dirty[float32](a, n)
	var at int
	var own uint32
	add := func(values []ids.Handle, scores []float32, from, to uint32) {
		copy(out.Narrow[at:], scores[from:to])
		at += copy(out.Values[at:], values[from:to])
	}
	for _, run := range flat.runs {
		add(flat.values, flat.narrow, own, run.after)
		add(storedValues, storedScores, run.from-uint32(first), run.from-uint32(first)+run.count)
		own = run.after
	}
	add(flat.values, flat.narrow, own, uint32(len(flat.values)))
}
