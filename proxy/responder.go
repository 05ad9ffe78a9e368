package proxy

import (
	"context"
	"runtime"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/dag/remote/codec"
	"github.com/trawl/trawl/engine/monitor"
	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/rpc"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

const (
	// Other members' calls run on their own goroutines, so many at a time of each allowance.
	callsPerCore = 4

	// A call may queue for its timeout divided by this.
	queueShare = 4
)

// responder answers calls from the shard that this server holds.
type responder struct {
	node       *node.Node
	cluster    *cluster
	log        *monitor.CallLog
	allowances sync.Map // a semaphore for each
}

// allowance is the calls that queue together. Those of one DAG do not keep another's waiting, and chains
// are apart because they may call on in turn.
type allowance struct {
	kind fb.CallKind
	dag  string // of a scan or chain, if it is stored
}

func newResponder(n *node.Node, c *cluster) *responder {
	return &responder{node: n, cluster: c, log: monitor.NewCallLog(n.Logger, n.Config.Monitoring.SlowRequest)}
}

// admit returns the semaphore of which it has taken one, or sheds the call.
func (s *responder) admit(ctx context.Context, h header, dag string) (*semaphore.Weighted, error) {
	found, ok := s.allowances.Load(allowance{h.kind, dag})
	if !ok {
		atOnce := semaphore.NewWeighted(int64(callsPerCore * runtime.GOMAXPROCS(0)))
		found, _ = s.allowances.LoadOrStore(allowance{h.kind, strings.Clone(dag)}, atOnce)
	}
	slots := found.(*semaphore.Weighted)
	if slots.TryAcquire(1) {
		return slots, nil
	}
	waiting, cancel := context.WithTimeout(ctx, h.timeout/queueShare)
	defer cancel()
	if slots.Acquire(waiting, 1) != nil {
		s.cluster.shed.Add(1)
		return nil, errOverloaded
	}
	return slots, nil
}

func (s *responder) handle(ctx context.Context, x *rpc.Exchange) error {
	s.cluster.served.Add(1)
	began, call := time.Now(), wire.Root(x.Request)
	h := readHeader(call)
	reply, err := s.answer(ctx, h, call)
	if err == nil {
		x.Replies = append(x.Replies, reply)
	}
	failure := err
	if ctx.Err() != nil { // the caller gave up, perhaps because another replica had answered
		failure = nil
	}
	s.log.Note(h.traceID, kindNames[h.kind], time.Since(began), failure)
	return err
}

// answer does this shard's part of a round.
func (s *responder) answer(ctx context.Context, h header, call wire.Table) (*wire.Builder, error) {
	if err := call.Err(); err != nil {
		return nil, err
	}
	h.timeout = min(max(h.timeout, 1), time.Duration(s.node.Config.Limits.TimeoutMS)*time.Millisecond)
	own, err := s.pinFor(h)
	if err != nil {
		return nil, err
	}
	b := wire.NewBuilder()
	var reply wire.Offset
	if h.kind == fb.CallKindScan || h.kind == fb.CallKindChain {
		reply, err = s.answerFragment(ctx, b, own, h, call)
	} else {
		reply, err = s.answerRead(ctx, b, own, h, call)
	}
	if err != nil {
		b.Release()
		return nil, err
	}
	b.Finish(reply)
	return b, nil
}

// pinFor checks that this server is what the caller takes it for: addresses get reused.
func (s *responder) pinFor(h header) (*node.View, error) {
	c := s.cluster
	if shard := c.routes.Load().shard; h.shard != shard || h.shards != c.shards {
		return nil, fault.New(fault.Unavailable,
			"%s holds shard %d of %d, not %d of %d", c.name, shard, c.shards, h.shard, h.shards)
	}
	own := s.node.PinRelease(h.release)
	if own == nil {
		return nil, fault.New(fault.Unavailable, "%s does not hold release %.20s", c.name, h.release)
	}
	if own.Stamp() != h.stamp {
		own.Unpin()
		return nil, fault.New(fault.Unavailable,
			"%s has another release %s; all nodes of a cluster need the same store", c.name, h.release)
	}
	if err := own.Gap(); err != nil {
		own.Unpin()
		return nil, err
	}
	return own, nil
}

// answerFragment unpins the view, as answerRead does.
func (s *responder) answerFragment(ctx context.Context, b *wire.Builder, own *node.View, h header, call wire.Table,
) (reply wire.Offset, err error) {
	kind := remote.Scan
	if h.kind == fb.CallKindChain {
		kind = remote.Chain
	}
	fragment := codec.ReadRequest(call.Table(callFragment), kind)
	request, _, err := wire.DecodeQuery(wire.Vector[byte](call, callRequest))
	if call.Err() != nil {
		err = call.Err()
	}
	if err == nil {
		err = own.Resolve(request)
	}
	var slots *semaphore.Weighted
	if err == nil {
		slots, err = s.admit(ctx, h, request.Name)
	}
	if err != nil {
		own.Unpin()
		return 0, err
	}
	defer slots.Release(1)
	request.Timeout = h.timeout
	v := &view{View: own, cluster: s.cluster, ctx: ctx, shard: h.shard, partial: request.Partial, traceID: h.traceID}
	err = s.node.RunFragment(ctx, request, v, fragment, func(result *remote.FragmentResult) error {
		reply = codec.PutResult(b, result)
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

// kindsRead is the kind of table that each kind of read needs.
var kindsRead = [callKinds]table.Kind{
	fb.CallKindRows: table.KV, fb.CallKindLists: table.KVV, fb.CallKindVectors: table.Dense, fb.CallKindWords: table.KV,
}

func (s *responder) answerRead(ctx context.Context, b *wire.Builder, own *node.View, h header, call wire.Table,
) (wire.Offset, error) {
	defer own.Unpin()
	slots, err := s.admit(ctx, h, "")
	if err != nil {
		return 0, err
	}
	defer slots.Release(1)
	r := readings.Get().(*reading)
	defer func() {
		r.memory.Reset()
		r.Space.Reset(ids.Snapshot{})
		readings.Put(r)
	}()
	r.request.Now = h.now
	r.Join(&r.request, &r.memory)
	r.Space.Reset(own.IDs())
	r.Spent.Store(0)
	r.Limits = &s.node.Config.Limits
	r.Deadline = time.Now().Add(h.timeout)

	schemas, t := own.Catalog().Schemas, int(wire.Scalar[int32](call, callTable))
	if !call.Require(t >= 0 && t < len(schemas) && schemas[t].Kind == kindsRead[h.kind]) {
		return 0, call.Err()
	}
	keys, fields := r.readKeys(call, schemas[t])
	first, textField := int(wire.Scalar[int64](call, callFirst)), int(wire.Scalar[int32](call, callTextField))
	if !call.Require(first >= 0 && textField >= 0) {
		return 0, call.Err()
	}
	switch h.kind {
	case fb.CallKindRows:
		found, columns, err := own.Rows(t).Fetch(&r.Call, keys, fields)
		return putRows(b, found, columns), err
	case fb.CallKindVectors:
		vectors, err := own.Vectors(t).Fetch(&r.Call, keys)
		return putVectors(b, r.Arena, vectors, own.Vectors(t).Dim()), err
	case fb.CallKindLists:
		lists, err := own.Lists(t).Fetch(&r.Call, keys, first, fields)
		if err != nil {
			return 0, err
		}
		return r.putLists(b, lists, schemas[t], fields)
	}
	stats := own.WordStats(t, textField, call.String(callText))
	return putWords(b, &stats), call.Err()
}

// readKeys returns the keys and the fields that a call asks for.
func (r *reading) readKeys(call wire.Table, schema *table.Schema) (keys []ids.Handle, fields []int) {
	packed := wire.ReadPacked(call.Table(callKeys))
	keys = arena.Dirty[ids.Handle](r.Arena, len(packed.Keys))
	call.Require(r.IDs.Unpack(packed, keys))
	for _, field := range wire.Vector[int32](call, callFields) {
		call.Require(field >= 0 && int(field) < len(schema.Fields))
		fields = append(fields, int(field))
	}
	return keys, fields
}

func (r *reading) putLists(b *wire.Builder, lists []table.List, s *table.Schema, fields []int) (wire.Offset, error) {
	entries := 0
	for i := range lists {
		entries += len(lists[i].Values)
	}
	// The caller counts them too, but should not be sent what it must refuse.
	if err := r.Charge(entries); err != nil {
		return 0, err
	}
	return putLists(b, &r.Call, lists, entries, entryColumns(r.Arena, s, fields, entries)), nil
}
