package index

import (
	"unsafe"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/table"
)

// prefetch starts to load what some updates will read. Alone, each would wait for its key's handle, then its slot, its
// change and its list. Here each of those steps has a short loop, in which the cache misses of all overlap.
func (a *applier) prefetch(batch []table.Update) {
	if a.slotOf == nil || len(batch) < 2 || a.counting != nil && a.schema.Kind == table.KV { // locateCounted takes each key once
		return
	}
	scratch := arena.Get()
	defer scratch.Release()
	names := arena.Strings.Make(scratch, len(batch))
	for i := range batch {
		names[i] = batch[i].Key
	}
	a.prefetchKeys(names)
	if a.schema.Kind == table.KVV {
		for i := range batch {
			names[i] = batch[i].Value
		}
		known := a.dictionary.Snapshot()
		known.FindKnown(names, arena.Dirty[ids.Handle](scratch, len(names)))
	}
}

func (a *applier) prefetchKeys(keys []string) {
	if a.slotOf == nil {
		return
	}
	scratch, known := arena.Get(), a.dictionary.Snapshot()
	defer scratch.Release()
	slots := a.slots(scratch, nil, known.FindKnown(keys, arena.Dirty[ids.Handle](scratch, len(keys))))
	changes := changesAt(&a.changes, scratch, slots)
	if a.schema.Kind == table.KVV {
		kvv{a.Snapshot}.prefetch(scratch, slots, changes, prefetchedEntries, table.ListKind.Make(scratch, len(slots)))
		return
	}
	spans := arena.Dirty[simd.Span](scratch, len(changes))[:0]
	for _, c := range changes {
		if c != nil {
			spans = append(spans, simd.SpanOf(unsafe.Slice(c, 1)))
		}
	}
	simd.PrefetchSpans(spans, 1)
	spans = spans[:0]
	for _, c := range changes { // whose heads now tell their sizes
		if c != nil {
			spans = append(spans, simd.SpanOf(c.record().Words()))
		}
	}
	simd.PrefetchSpans(spans, prefetchedLines)
}
