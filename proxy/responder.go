package proxy

import (
	"context"
	"sync"
	"time"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/rpc"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
)

const (
	// Other nodes' calls run on their own goroutines, so many at a time, and never on the
	// workers. Chains have an allowance of their own, because they may call on in turn.
	callsPerCore = 4

	// patienceShare is the part of its time that a call may wait for its turn.
	patienceShare = 4
)

func (p *Proxy) handleCall(ctx context.Context, x *rpc.Exchange) error {
	p.traffic.served.Add(1)
	began, call := time.Now(), wire.Root(x.Request)
	h := readHeader(call)
	reply, err := p.answer(ctx, h, call)
	if err == nil {
		x.Replies = append(x.Replies, reply)
	}
	failure := err
	if ctx.Err() != nil { // the caller gave up, perhaps because another replica had answered
		failure = nil
	}
	p.callLog.Note(h.traceID, kindNames[h.kind], time.Since(began), failure)
	return err
}

// answer does this shard's part of a step.
func (p *Proxy) answer(ctx context.Context, h header, call wire.Table) (*wire.Builder, error) {
	if err := call.Err(); err != nil {
		return nil, err
	}
	h.patience = min(max(h.patience, 1), time.Duration(p.config.Limits.TimeoutMS)*time.Millisecond)
	turns := p.reads
	if h.kind == runChain {
		turns = p.chains
	}
	if !turns.TryAcquire(1) {
		waiting, cancel := context.WithTimeout(ctx, h.patience/patienceShare)
		defer cancel()
		if turns.Acquire(waiting, 1) != nil {
			p.traffic.shed.Add(1)
			return nil, errOverloaded
		}
	}
	defer turns.Release(1)
	own, err := p.pinFor(h)
	if err != nil {
		return nil, err
	}
	b, respond := wire.NewBuilder(), p.answerRead
	if h.kind == runScan || h.kind == runChain {
		respond = p.answerPiece
	}
	reply, err := respond(ctx, b, own, h, call)
	if err != nil {
		b.Release()
		return nil, err
	}
	return finish(b, reply), nil
}

// pinFor checks that this node is what the caller takes it for: addresses get reused.
func (p *Proxy) pinFor(h header) (*node.View, error) {
	if shard := p.routes.Load().shard; h.shard != shard || h.shards != p.cluster.Shards {
		return nil, fault.New(fault.Unavailable, "%s holds shard %d of %d, not %d of %d", p.name, shard, p.cluster.Shards, h.shard, h.shards)
	}
	own := p.node.PinRelease(h.release)
	if own == nil {
		return nil, fault.New(fault.Unavailable, "%s does not hold release %.20s", p.name, h.release)
	}
	if own.Stamp() != h.stamp {
		own.Unpin()
		return nil, fault.New(fault.Unavailable, "%s has another release %s; all nodes of a cluster need the same store", p.name, h.release)
	}
	return own, nil
}

// answerPiece unpins the view, as answerRead does.
func (p *Proxy) answerPiece(ctx context.Context, b *wire.Builder, own *node.View, h header, call wire.Table) (reply wire.Offset, err error) {
	piece := readPiece(call.Table(callPiece))
	request, _, err := wire.DecodeQuery(wire.Vector[byte](call, callRequest))
	if !call.Require((piece.Probe == nil) == (h.kind == runChain)) {
		err = call.Err()
	}
	if err == nil && request.Name != "" {
		request.DAG, err = own.DAG(request.Name)
	}
	if err != nil {
		own.Unpin()
		return 0, err
	}
	request.Timeout = h.patience
	v := &view{View: own, proxy: p, ctx: ctx, shard: h.shard, partial: request.Partial, traceID: h.traceID}
	err = p.node.RunFragment(ctx, request, v, piece, func(share *remote.FragmentResult) error {
		reply = putShare(b, share)
		return nil
	})
	return reply, err
}

// reading is the memory and the meter of one read.
type reading struct {
	*op.Context
	request op.Request
	memory  arena.Arena
}

var readings = sync.Pool{New: func() any { return &reading{Context: op.NewContext()} }}

func (p *Proxy) answerRead(_ context.Context, b *wire.Builder, own *node.View, h header, call wire.Table) (wire.Offset, error) {
	defer own.Unpin()
	r := readings.Get().(*reading)
	defer func() {
		r.memory.Reset()
		r.Space.Reset(ids.Snapshot{})
		readings.Put(r)
	}()
	r.Join(&r.request, &r.memory)
	r.Space.Reset(own.IDs())
	r.Spent.Store(0)
	r.Limits, r.Deadline = &p.config.Limits, time.Now().Add(h.patience)

	schemas, packed := own.Catalog().Schemas, readPacked(call.Table(callKeys))
	keys, fields := arena.Dirty[ids.Handle](r.Arena, len(packed.Keys)), []int(nil)
	if !call.Require(h.table >= 0 && h.table < len(schemas) && schemas[h.table].Kind == kindsRead[h.kind] && r.IDs.Unpack(packed, keys)) {
		return 0, call.Err()
	}
	for _, field := range wire.Vector[int32](call, callFields) {
		fields = append(fields, int(field))
		call.Require(field >= 0 && int(field) < len(schemas[h.table].Fields))
	}
	if err := call.Err(); err != nil {
		return 0, err
	}
	switch h.kind {
	case fetchRows:
		found, columns, err := own.Rows(h.table).Fetch(&r.Call, keys, fields)
		return putRows(b, found, columns), err
	case fetchVectors:
		vectors, err := own.Vectors(h.table).Fetch(&r.Call, keys)
		return putVectors(b, r.Arena, vectors, own.Vectors(h.table).Dim()), err
	case fetchLists:
		return r.lists(b, own, h, keys, fields)
	}
	stats := own.WordStats(h.table, h.first, call.String(callText))
	return b.PutTable([]wire.Offset{countedWords: putWordStats(b, &stats)}), call.Err()
}

var kindsRead = [kinds]table.Kind{fetchRows: table.KV, fetchLists: table.KVV, fetchVectors: table.Dense, countWords: table.KV}

func (r *reading) lists(b *wire.Builder, own *node.View, h header, keys []ids.Handle, fields []int) (wire.Offset, error) {
	lists, err := own.Lists(h.table).Fetch(&r.Call, keys, h.first, fields)
	if err != nil {
		return 0, err
	}
	entries := 0
	for i := range lists {
		entries += len(lists[i].Values)
	}
	// The caller counts them too, but should not be sent what it must refuse.
	if err := r.Charge(entries); err != nil {
		return 0, err
	}
	columns := entryColumns(r.Arena, own.Catalog().Schemas[h.table], fields, entries)
	return putLists(b, &r.Call, lists, entries, columns), nil
}
