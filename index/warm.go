package index

import (
	"cmp"
	"context"
	"runtime/debug"
	"sync/atomic"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/pace"
	"github.com/trawl/trawl/internal/base/pages"
)

// Warming looks up so many ids, or copies so many handles, between looks at its context.
const internBatch, copyBatch = 1 << 10, 1 << 14

// serials names bases and lineages in the filter cache.
var serials atomic.Uint64

// base is a table's files under the handles of one dictionary. All the snapshots on it share its count of references.
type base struct {
	*files
	dictionary *ids.Dictionary
	serial     uint64
	expiring   expiring

	patchesRead atomic.Uint64 // a fieldSet: those for which readers would have used a patchColumn

	// What a memory table warms.
	keyHandles  []ids.Handle // by slot
	lists       []warmLists  // by index of part
	origin      *listOrigin  // while they are warmed, unless nil
	slotOf      *slotIndex   // nil where the hash indexes serve
	firstHandle ids.Handle
	endHandle   ids.Handle
	inStep      bool // each slot is its handle less firstHandle
	memory      pages.Group

	_    [64]byte // keeps the count off the cache lines that requests read
	refs atomic.Int64
}

func newBase(ctx context.Context, f *files, d *ids.Dictionary, origin *listOrigin) (*base, error) {
	b := &base{files: f, dictionary: d, serial: serials.Add(1)}
	if origin != nil && origin.base.dictionary == d {
		b.origin = origin
		defer func() { b.origin = nil }()
	}
	f.bases.Add(1)
	b.Retain()
	if err := b.prepare(ctx); err != nil {
		b.Release()
		return nil, err
	}
	return b, nil
}

func (b *base) prepare(ctx context.Context) (err error) {
	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
	if !b.disk {
		if err := b.warm(ctx); err != nil {
			return err
		}
	}
	for _, p := range b.parts {
		hot := b.isHot(p)
		p.Settle(ctx, hot || !b.disk && b.slotOf == nil, hot || !b.disk, b.lists != nil && b.lists[p.index].scored)
	}
	return nil
}

// Retain adds a reference.
func (b *base) Retain() { b.refs.Add(1) }

// Release drops a reference. The last one on a set of parts unmaps them.
func (b *base) Release() {
	if refs := b.refs.Add(-1); refs > 0 {
		return
	} else if refs < 0 {
		panic("index: a table was released more often than retained")
	}
	b.cache.Drop(b.serial)
	b.memory.Free()
	if b.bases.Add(-1) == 0 {
		b.close()
	}
}

func (b *base) warm(ctx context.Context) (err error) {
	if b.keyHandles, err = pages.Make[ids.Handle](&b.memory, int(b.partSlots)); err != nil {
		return err
	}
	b.dictionary.Reserve(int(b.partSlots))
	if err := b.internKeys(ctx); err != nil {
		return err
	}
	if err := b.indexHandles(); err != nil {
		return err
	}
	return b.kind.warm(ctx, b)
}

func (b *base) internKeys(ctx context.Context) error {
	if len(b.parts) == 1 && !b.parts[0].Keys.Coded() {
		return b.internTerms(ctx, &b.parts[0].Keys, b.handlesOf(b.parts[0]))
	}
	return b.internInOrder(ctx, b.dictionary, func(slots []uint32, handles []ids.Handle) {
		for i, slot := range slots {
			b.keyHandles[slot] = handles[i]
		}
	})
}

// NumberKeys adds the keys of a table's files to the dictionary and to a numbering, in the order of ids.
func NumberKeys(ctx context.Context, o OpenOptions, n *ids.Numbering) (err error) {
	o.Disk = true // which packs no rows
	f, err := openFiles(ctx, o)
	if err != nil {
		return err
	}
	defer f.close()
	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
	o.Dictionary.Reserve(int(f.partSlots))
	return f.internInOrder(ctx, o.Dictionary, func(_ []uint32, handles []ids.Handle) { n.Add(handles) })
}

// internInOrder merges the keys of the parts, so that new handles come in the order of ids, and passes them on in batches.
func (f *files) internInOrder(ctx context.Context, d *ids.Dictionary, take func(slots []uint32, handles []ids.Handle)) error {
	var keys []string
	var slots []uint32
	handles := make([]ids.Handle, internBatch)
	flush := func() error {
		d.AddAll(keys, handles)
		take(slots, handles[:len(slots)])
		keys, slots = keys[:0], slots[:0]
		return pace.Step(ctx)
	}
	stored := func(slot uint32) keyed {
		p := f.partOf(slot)
		return keyed{p.Keys.At(slot - p.first), slot}
	}
	err := f.inOrder(f.parts, nil, stored, func(k keyed) error {
		keys = append(keys, k.key)
		slots = append(slots, k.slot)
		if len(keys) < internBatch {
			return nil
		}
		return flush()
	})
	return cmp.Or(err, flush())
}

// internTerms sets out to the handles of the strings that are stored.
func (b *base) internTerms(ctx context.Context, from *column.Strings, out []ids.Handle) error {
	batch := make([]string, internBatch)
	for at := 0; at < len(out); at += internBatch {
		batch = batch[:min(internBatch, len(out)-at)]
		from.ReadTerms(uint32(at), batch)
		b.dictionary.AddAll(batch, out[at:])
		if err := pace.Step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (b *base) handlesOf(p *heldPart) []ids.Handle { return b.keyHandles[p.first:][:p.Rows] }
