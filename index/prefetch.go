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
	if a.slotOf == nil || len(batch) < 2 {
		return
	}
	scratch, known := arena.Get(), a.dictionary.Snapshot()
	defer scratch.Release()
	keys := arena.Dirty[ids.Handle](scratch, len(batch))[:0]
	for i := range batch {
		if h, ok := known.Find(batch[i].Key); ok {
			keys = append(keys, h)
		}
	}
	slots := a.slots(scratch, nil, keys)
	changes := changesAt(&a.changes, scratch, slots)
	if a.schema.Kind == table.KVV {
		for i := range batch {
			known.Find(batch[i].Value)
		}
		kvv{a.Snapshot}.prefetch(scratch, slots, changes, prefetchedEntries)
		return
	}
	for _, c := range changes {
		if c != nil {
			simd.Prefetch(unsafe.Slice(c, 1))
		}
	}
}
