package index

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime/debug"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/pace"
)

const (
	// Arrays from this size on lie outside the Go heap, whose size sets how much garbage may pile up.
	offHeapBytes = 64 << 10
	// A table gets an array from handles to slots unless that is both this long and this much longer than the table.
	longSpan, sparseSpan = 1 << 16, 32
	// Warming looks up so many ids, or copies so many handles, between looks at its context.
	internBatch, copyBatch = 1 << 10, 1 << 14
)

// serials names bases and lineages in the filter cache.
var serials atomic.Uint64

// base is a table's files under the handles of one dictionary. All the snapshots on it share its count of references.
type base struct {
	*files
	dictionary *ids.Dictionary
	serial     uint64

	// What a memory table warms.
	keyHandles   []ids.Handle   // by slot
	valueHandles [][]ids.Handle // by index of part, and entry
	slotOf       []uint32       // by handle less firstHandle; nil where the hash indexes serve
	firstHandle  ids.Handle
	endHandle    ids.Handle
	inStep       bool // each slot is its handle less firstHandle, so slotOf need not be read
	mappings     [][]byte
	warmBytes    int64

	_    [64]byte // keeps the count off the cache lines that requests read
	refs atomic.Int64
}

func newBase(ctx context.Context, f *files, d *ids.Dictionary) (*base, error) {
	b := &base{files: f, dictionary: d, serial: serials.Add(1)}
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
		p.Settle(ctx, hot || !b.disk && b.slotOf == nil, hot || !b.disk)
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
	for _, m := range b.mappings {
		_ = unix.Munmap(m) // fails only for what is not a mapping
	}
	if b.bases.Add(-1) == 0 {
		b.close()
	}
}

// allocate returns n zeros that last as long as the base.
func allocate[T ~uint32](b *base, n int) ([]T, error) {
	b.warmBytes += 4 * int64(n)
	if 4*n < offHeapBytes {
		return make([]T, n), nil
	}
	data, err := unix.Mmap(-1, 0, 4*n, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil, fmt.Errorf("allocating %d bytes to warm a table: %w", 4*n, err)
	}
	b.mappings = append(b.mappings, data)
	return partfile.View[T](data), nil
}

func (b *base) warm(ctx context.Context) (err error) {
	if b.keyHandles, err = allocate[ids.Handle](b, int(b.partSlots)); err != nil {
		return err
	}
	if err := b.internKeys(ctx); err != nil {
		return err
	}
	if err := b.mapHandles(); err != nil {
		return err
	}
	return b.kind.warm(ctx, b)
}

// internKeys merges the parts, so that new handles come in the order of ids.
func (b *base) internKeys(ctx context.Context) error {
	if len(b.parts) == 1 {
		return b.intern(ctx, &b.parts[0].Keys, b.handlesOf(b.parts[0]))
	}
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

// intern sets out to the handles of some ids.
func (b *base) intern(ctx context.Context, from *column.Strings, out []ids.Handle) error {
	terms, batch := out, make([]string, 0, internBatch)
	if from.Coded() {
		terms = make([]ids.Handle, from.Terms())
	}
	for at := 0; at < len(terms); at += internBatch {
		batch = batch[:0]
		for code := at; code < min(len(terms), at+internBatch); code++ {
			batch = append(batch, from.Term(uint32(code)))
		}
		b.dictionary.AddAll(batch, terms[at:])
		if err := pace.Step(ctx); err != nil {
			return err
		}
	}
	for at := 0; at < len(out) && from.Coded(); at += copyBatch {
		for i := at; i < min(len(out), at+copyBatch); i++ {
			out[i] = terms[from.Code(uint32(i))]
		}
		if err := pace.Step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (b *base) handlesOf(p *heldPart) []ids.Handle { return b.keyHandles[p.first:][:p.Rows] }

func (b *base) mapHandles() (err error) {
	first := ids.Handle(math.MaxUint32)
	for _, p := range b.parts {
		for _, h := range b.handlesOf(p) {
			first, b.endHandle = min(first, h), max(b.endHandle, h+1)
		}
	}
	b.firstHandle = min(first, b.endHandle)
	span := int(b.endHandle - b.firstHandle)
	if span > max(longSpan, sparseSpan*int(b.partSlots)) {
		return nil
	}
	if b.slotOf, err = allocate[uint32](b, span); err != nil {
		return err
	}
	b.inStep = len(b.parts) == 1 && span == b.parts[0].Rows
	for _, p := range b.parts {
		for row, h := range b.handlesOf(p) {
			b.slotOf[h-b.firstHandle] = p.first + uint32(row) + 1
			b.inStep = b.inStep && int(h-b.firstHandle) == row
		}
	}
	return nil
}

// warmSlot reads slotOf, which holds each slot plus one, so that its zeros give noSlot.
func (b *base) warmSlot(h ids.Handle) uint32 {
	switch i := uint32(h - b.firstHandle); {
	case int(i) >= len(b.slotOf):
		return noSlot
	case b.inStep:
		return i
	default:
		return b.slotOf[i] - 1
	}
}
