package proxy

import (
	"time"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

// callKinds counts the kinds of call.
const callKinds = fb.CallKindChain + 1

// kindNames are for the log.
var kindNames = [callKinds]string{"rows", "lists", "vectors", "words", "scan", "chain"}

// The slots of a ShardCall.
const (
	callKind = iota
	callShard
	callShards
	callRelease
	callStamp
	callTimeout
	callTraceID
	callTable
	callKeys
	callFields
	callFirst
	callTextField
	callText
	callRequest
	callFragment
	callNow
)

// header is what every ShardCall has.
type header struct {
	kind          fb.CallKind
	shard, shards int
	release       string
	stamp         int64
	timeout       time.Duration
	traceID       string
	now           int64
}

// callBody is the rest of a ShardCall, of which each kind fills a few fields.
type callBody struct {
	table, first, textField               int
	keys, fields, text, request, fragment wire.Offset
}

// encodeCall finishes a ShardCall, and releases the builder.
func encodeCall(b *wire.Builder, h header, body callBody) []byte {
	release, traceID := b.PutString(h.release), b.PutString(h.traceID)
	fb.ShardCallStart(b.Builder)
	fb.ShardCallAddStamp(b.Builder, h.stamp)
	fb.ShardCallAddTimeoutNs(b.Builder, int64(h.timeout))
	fb.ShardCallAddNow(b.Builder, h.now)
	fb.ShardCallAddFirst(b.Builder, int64(body.first))
	fb.ShardCallAddShard(b.Builder, int32(h.shard))
	fb.ShardCallAddShards(b.Builder, int32(h.shards))
	fb.ShardCallAddRelease(b.Builder, release)
	fb.ShardCallAddTraceId(b.Builder, traceID)
	fb.ShardCallAddTableIndex(b.Builder, int32(body.table))
	fb.ShardCallAddKeys(b.Builder, body.keys)
	fb.ShardCallAddFields(b.Builder, body.fields)
	fb.ShardCallAddTextField(b.Builder, int32(body.textField))
	fb.ShardCallAddText(b.Builder, body.text)
	fb.ShardCallAddRequest(b.Builder, body.request)
	fb.ShardCallAddFragment(b.Builder, body.fragment)
	fb.ShardCallAddKind(b.Builder, h.kind)
	b.Finish(fb.ShardCallEnd(b.Builder))
	return b.Take()
}

func readHeader(call wire.Table) header {
	kind := wire.Scalar[fb.CallKind](call, callKind)
	if !call.Require(kind < callKinds) {
		return header{}
	}
	return header{
		kind:    kind,
		shard:   int(wire.Scalar[int32](call, callShard)),
		shards:  int(wire.Scalar[int32](call, callShards)),
		release: call.String(callRelease),
		stamp:   wire.Scalar[int64](call, callStamp),
		timeout: wire.Scalar[time.Duration](call, callTimeout),
		traceID: call.String(callTraceID),
		now:     wire.Scalar[int64](call, callNow),
	}
}

func putColumns(b *wire.Builder, columns []value.Column) wire.Offset {
	return b.PutEach(len(columns), func(i int) wire.Offset { return b.PutColumn("", &columns[i]) })
}

// readColumns returns so many columns of n values, or none if the message is damaged.
func readColumns(t wire.Table, slot, count, n int) []wire.Column {
	columns := wire.Tables(t, slot, wire.ReadColumn)
	for i := range columns {
		t.Require(columns[i].Len == n)
	}
	if !t.Require(len(columns) == count) {
		return nil
	}
	return columns
}
