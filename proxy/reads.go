package proxy

import (
	"bytes"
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
func (c *serverCall) deadline(r *read) time.Time {
	longest := time.Duration(c.responder.node.Config.Limits.TimeoutMS) * time.Millisecond
	return c.began.Add(min(r.timeout, longest))
}

// fragmentMemory holds a decoded fragment and its request.
type fragmentMemory struct {
	arena   arena.Arena
	readers [2]wire.Reader // of the fragment, and of the request
	request query.Request
}

var fragmentMemories = sync.Pool{New: func() any { return new(fragmentMemory) }}

func (m *fragmentMemory) release() {
	m.arena.Reset()
	m.readers = [2]wire.Reader{}
	fragmentMemories.Put(m)
}

// runFragment puts the answer to a scan or a chain, unless it fails.
func (c *serverCall) runFragment(index int) error {
	s, r, kind := c.responder, &c.reads[index], remote.Scan
	if r.kind == fb.ReadKindChain {
		kind = remote.Chain
	}
	m := fragmentMemories.Get().(*fragmentMemory)
	defer m.release()
	message, request := m.readers[0].Root(r.fragment), &m.request
	fragment := codec.ReadRequest(&m.arena, message, kind)
	// The call's bytes are used again, and a plan may keep the strings of parameters.
	_, err := wire.ReadQuery(m.readers[1].Root(bytes.Clone(c.header.request)), request)
	if err = cmp.Or(message.Err(), err); err != nil {
		return err
	}
	if err := c.own.Resolve(request); err != nil {
		return err
	}
	slots, err := s.admit(c.ctx, r, request.Name)
	if err != nil {
		return err
	}
	defer slots.Release(1)
	request.Timeout = max(time.Until(c.deadline(r)), 1)
	c.own.PinAgain()
	v := s.cluster.newView(c.ctx, c.own, &query.Request{Partial: request.Partial, TraceID: c.header.traceID}, nil)
	return s.node.RunFragment(c.ctx, request, v, fragment, func(result *remote.FragmentResult) error {
		c.put(index, nil, func(b *wire.Builder) wire.Offset { return codec.PutResult(b, result) })
		return nil
	})
}

// readContext is the memory and the meter of one read of a table.
type readContext struct {
	*op.Context
	request op.Request
	memory  arena.Arena
}

var readContexts = sync.Pool{New: func() any { return &readContext{Context: op.NewContext()} }}

func (c *serverCall) newReadContext(r *read) *readContext {
	x := readContexts.Get().(*readContext)
	x.request.Now = r.now
	x.Join(&x.request, &x.memory)
	x.Space.Reset(c.own.IDs())
	x.Spent.Store(0)
	x.Limits = &c.responder.node.Config.Limits
	x.Deadline = c.deadline(r)
	return x
}

func (x *readContext) release() {
	x.memory.Reset()
	x.Space.Reset(ids.Snapshot{})
	readContexts.Put(x)
}

// kindsRead is the kind of table that each kind of read needs.
var kindsRead = [readKinds]table.Kind{
	fb.ReadKindRows: table.KV, fb.ReadKindLists: table.KVV, fb.ReadKindVectors: table.Dense, fb.ReadKindWords: table.KV,
	fb.ReadKindFilter: table.KV,
}

// readTable puts the answer to any other read, unless it fails.
func (c *serverCall) readTable(index int) error {
	r, own := &c.reads[index], c.own
	schemas := own.Catalog().Schemas
	if r.table >= len(schemas) || schemas[r.table].Kind != kindsRead[r.kind] {
		return wire.ErrDamaged
	}
	slots, err := c.responder.admit(c.ctx, r, "")
	if err != nil {
		return err
	}
	defer slots.Release(1)
	x := c.newReadContext(r)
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
		c.put(index, nil, func(b *wire.Builder) wire.Offset { return putRows(b, found, columns) })
	case fb.ReadKindVectors:
		dense := own.Vectors(r.table)
		vectors, err := dense.Fetch(&x.Call, keys)
		if err != nil {
			return err
		}
		c.put(index, nil, func(b *wire.Builder) wire.Offset { return putVectors(b, x.Arena, vectors, dense.Dim()) })
	case fb.ReadKindLists:
		return c.readLists(index, x, keys, fields)
	case fb.ReadKindFilter:
		page, err := answerFilter(&x.Call, own, r)
		if err != nil {
			return err
		}
		c.put(index, nil, func(b *wire.Builder) wire.Offset { return putFilterPage(b, &x.Call, &page) })
	default:
		stats := own.WordStats(r.table, r.textField, r.text)
		c.put(index, nil, func(b *wire.Builder) wire.Offset { return b.PutWordStats(&stats) })
	}
	return nil
}

// keysAndFields returns what a read asks for, and whether that is sound.
func (x *readContext) keysAndFields(r *read, schema *table.Schema) (keys []ids.Handle, fields []int, ok bool) {
	keys, fields = arena.Dirty[ids.Handle](x.Arena, r.keys.Len()), arena.Dirty[int](x.Arena, len(r.fields))
	for i, field := range r.fields {
		if field < 0 || int(field) >= len(schema.Fields) {
			return nil, nil, false
		}
		fields[i] = int(field)
	}
	return keys, fields, x.IDs.Unpack(x.Arena, r.keys, keys)
}

func (c *serverCall) readLists(index int, x *readContext, keys []ids.Handle, fields []int) error {
	r := &c.reads[index]
	lists, err := c.own.Lists(r.table).Fetch(&x.Call, keys, r.first, fields)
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
	columns := entryColumns(x.Arena, c.own.Catalog().Schemas[r.table], fields, entries)
	c.put(index, nil, func(b *wire.Builder) wire.Offset { return putLists(b, &x.Call, lists, entries, columns) })
	return nil
}
