package proxy

import (
	"cmp"
	"sync"
	"time"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/dag/remote/codec"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

// deadline is when a read's caller stops waiting, within this node's limit.
func (a *answering) deadline(r *read) time.Time {
	longest := time.Duration(a.responder.node.Config.Limits.TimeoutMS) * time.Millisecond
	return a.began.Add(min(r.timeout, longest))
}

// runFragment puts the answer to a scan or a chain, unless it fails.
func (a *answering) runFragment(index int) error {
	s, r, kind := a.responder, &a.reads[index], remote.Scan
	if r.kind == fb.ReadKindChain {
		kind = remote.Chain
	}
	message := wire.Root(r.fragment)
	fragment := codec.ReadRequest(message, kind)
	request, _, err := wire.DecodeQuery(a.header.request)
	if err = cmp.Or(message.Err(), err); err != nil {
		return err
	}
	if err := a.own.Resolve(request); err != nil {
		return err
	}
	slots, err := s.admit(a.ctx, r, request.Name)
	if err != nil {
		return err
	}
	defer slots.Release(1)
	request.Timeout = max(time.Until(a.deadline(r)), 1)
	a.own.PinAgain()
	v := s.cluster.newView(a.ctx, a.own, &query.Request{Partial: request.Partial, TraceID: a.header.traceID}, nil)
	return s.node.RunFragment(a.ctx, request, v, fragment, func(result *remote.FragmentResult) error {
		a.put(index, nil, func(b *wire.Builder) wire.Offset { return codec.PutResult(b, result) })
		return nil
	})
}

// reading is the memory and the meter of one read of a table.
type reading struct {
	*op.Context
	request op.Request
	memory  arena.Arena
}

var readings = sync.Pool{New: func() any { return &reading{Context: op.NewContext()} }}

func (a *answering) newReading(r *read) *reading {
	x := readings.Get().(*reading)
	x.request.Now = r.now
	x.Join(&x.request, &x.memory)
	x.Space.Reset(a.own.IDs())
	x.Spent.Store(0)
	x.Limits = &a.responder.node.Config.Limits
	x.Deadline = a.deadline(r)
	return x
}

func (x *reading) release() {
	x.memory.Reset()
	x.Space.Reset(ids.Snapshot{})
	readings.Put(x)
}

// kindsRead is the kind of table that each kind of read needs.
var kindsRead = [readKinds]table.Kind{
	fb.ReadKindRows: table.KV, fb.ReadKindLists: table.KVV, fb.ReadKindVectors: table.Dense, fb.ReadKindWords: table.KV,
	fb.ReadKindFilter: table.KV,
}

// readTable puts the answer to any other read, unless it fails.
func (a *answering) readTable(index int) error {
	r, own := &a.reads[index], a.own
	schemas := own.Catalog().Schemas
	if r.table >= len(schemas) || schemas[r.table].Kind != kindsRead[r.kind] {
		return wire.ErrDamaged
	}
	slots, err := a.responder.admit(a.ctx, r, "")
	if err != nil {
		return err
	}
	defer slots.Release(1)
	x := a.newReading(r)
	defer x.release()
	keys, fields, ok := x.keysAndFields(r, schemas[r.table])
	if !ok {
		return wire.ErrDamaged
	}
	switch r.kind {
	case fb.ReadKindRows:
		found, columns, err := own.Rows(r.table).Fetch(&x.Call, keys, fields)
		if err != nil {
			return err
		}
		a.put(index, nil, func(b *wire.Builder) wire.Offset { return putRows(b, found, columns) })
	case fb.ReadKindVectors:
		dense := own.Vectors(r.table)
		vectors, err := dense.Fetch(&x.Call, keys)
		if err != nil {
			return err
		}
		a.put(index, nil, func(b *wire.Builder) wire.Offset { return putVectors(b, x.Arena, vectors, dense.Dim()) })
	case fb.ReadKindLists:
		return a.readLists(index, x, keys, fields)
	case fb.ReadKindFilter:
		page, err := answerFilter(&x.Call, own, r)
		if err != nil {
			return err
		}
		a.put(index, nil, func(b *wire.Builder) wire.Offset { return putFilterPage(b, &x.Call, &page) })
	default:
		stats := own.WordStats(r.table, r.textField, r.text)
		a.put(index, nil, func(b *wire.Builder) wire.Offset { return b.PutWordStats(&stats) })
	}
	return nil
}

// keysAndFields returns what a read asks for, and whether that is sound.
func (x *reading) keysAndFields(r *read, schema *table.Schema) (keys []ids.Handle, fields []int, ok bool) {
	keys, fields = arena.Dirty[ids.Handle](x.Arena, len(r.keys.Keys)), arena.Dirty[int](x.Arena, len(r.fields))
	for i, field := range r.fields {
		if field < 0 || int(field) >= len(schema.Fields) {
			return nil, nil, false
		}
		fields[i] = int(field)
	}
	return keys, fields, x.IDs.Unpack(r.keys, keys)
}

func (a *answering) readLists(index int, x *reading, keys []ids.Handle, fields []int) error {
	r := &a.reads[index]
	lists, err := a.own.Lists(r.table).Fetch(&x.Call, keys, r.first, fields)
	if err != nil {
		return err
	}
	entries := 0
	for i := range lists {
		entries += len(lists[i].Values)
	}
	// The caller counts them too, but should not be sent what it must refuse.
	if err := x.Charge(entries); err != nil {
		return err
	}
	columns := entryColumns(x.Arena, a.own.Catalog().Schemas[r.table], fields, entries)
	var common ids.Handle
	if known := a.own.IDs(); known.Common() == a.header.common {
		common = a.header.common.Count
	}
	a.put(index, nil, func(b *wire.Builder) wire.Offset { return putLists(b, &x.Call, lists, entries, columns, common) })
	return nil
}
