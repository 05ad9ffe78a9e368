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
	keyHandles  []ids.Handle   // by slot
	lists       []warmLists    // by index of part
	origin      *listOrigin    // while they are warmed, unless nil
	numbered    *numberedParts // likewise
	slotOf      *slotIndex     // nil where the hash indexes serve
	firstHandle ids.Handle
	endHandle   ids.Handle
	inStep      bool // each slot is its handle less firstHandle
	memory      pages.Group

	_    [64]byte // keeps the count off the cache lines that requests read
	refs atomic.Int64
}

func newBase(ctx context.Context, f *files, d *ids.Dictionary, origin *listOrigin, numbers *Numbers) (*base, error) {
	b := &base{files: f, dictionary: d, serial: serials.Add(1)}
	if origin != nil && origin.base.dictionary == d {
		b.origin = origin
		defer func() { b.origin = nil }()
	}
	f.bases.Add(1)
	b.Retain()
	if err := b.prepare(ctx, numbers); err != nil {
		b.Release()
		return nil, err
	}
	return b, nil
}

func (b *base) prepare(ctx context.Context, numbers *Numbers) (err error) {
	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
	if b.numbered, err = b.openNumbers(ctx, numbers); err != nil {
		return err
	}
	defer func() {
		b.numbered.close()
		b.numbered = nil
	}()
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
	if err := b.handleKeys(ctx); err != nil {
		return err
	}
	if err := b.indexHandles(); err != nil {
		return err
	}
	return b.kind.warm(ctx, b)
}

// handleKeys sets keyHandles.
func (b *base) handleKeys(ctx context.Context) error {
	if done, err := b.numberKeys(ctx); done || err != nil {
		return err
	}
	b.dictionary.Reserve(int(b.partSlots))
	if len(b.parts) == 1 && !b.parts[0].Keys.Coded() {
		return b.internTerms(ctx, &b.parts[0].Keys, b.handlesOf(b.parts[0]))
	}
	return b.internInOrder(ctx)
}

// internInOrder merges the keys of the parts, so that new handles come in the order of ids.
func (b *base) internInOrder(ctx context.Context) error {
	var keys []string
	var slots []uint32
	handles := make([]ids.Handle, internBatch)
	flush := func() error {
		b.dictionary.AddAll(keys, handles)
		for i, slot := range slots {
			b.keyHandles[slot] = handles[i]
		}
		keys, slots = keys[:0], slots[:0]
		return pace.Step(ctx)
	}
	stored := func(slot uint32) keyed {
		p := b.partOf(slot)
		return keyed{p.Keys.At(slot - p.first), slot}
	}
	err := b.inOrder(b.parts, nil, stored, func(k keyed) error {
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
	return eachBatch(ctx, from, func(at int, batch []string) { b.dictionary.AddAll(batch, out[at:]) })
}

// eachBatch visits the strings that are stored, some at a time.
func eachBatch(ctx context.Context, from *column.Strings, visit func(at int, batch []string)) error {
	batch := make([]string, internBatch)
	for at := 0; at < from.Terms(); at += internBatch {
		batch = batch[:min(internBatch, from.Terms()-at)]
		from.ReadTerms(uint32(at), batch)
		visit(at, batch)
		if err := pace.Step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (b *base) handlesOf(p *heldPart) []ids.Handle { return b.keyHandles[p.first:][:p.Rows] }
