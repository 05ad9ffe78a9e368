package proxy

import (
	"time"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/wire"
)

// The calls between nodes. Their messages are FlatBuffers tables, whose fields are the
// slots listed in this package. Slots are only ever added, so that versions can mix.
const (
	callMethod  = "/trawl.v1.Shard/Call"
	greetMethod = "/trawl.v1.Shard/Greet"
)

// kind is what a call asks for.
type kind int64

const (
	fetchRows kind = iota
	fetchLists
	fetchVectors
	countWords
	runScan
	runChain
	kinds
)

var kindNames = [kinds]string{"rows", "lists", "vectors", "words", "scan", "chain"}

// The slots of a call.
const (
	callRelease = iota
	callNumbers
	callKeys
	callFields
	callText
	callRequest
	callPiece
	callTraceID
	callSlots
)

// header is what every call has.
type header struct {
	kind          kind
	shard, shards int
	stamp         int64
	patience      time.Duration
	table         int
	first         int // of each list; in countWords, the field
	release       string
	traceID       string
}

// send finishes the call to one shard, given the slots that its kind fills.
func (s *step) send(b *wire.Builder, shard, t, first int, slots [callSlots]wire.Offset) {
	slots[callRelease], slots[callTraceID] = b.PutString(s.Release()), b.PutString(s.traceID)
	slots[callNumbers] = numbers(b, int64(s.kind), int64(shard), int64(s.shards()), s.Stamp(), int64(time.Until(s.deadline)), int64(t), int64(first))
	s.messages[shard] = finish(b, b.PutTable(slots[:])).Take()
}

func readHeader(call wire.Table) header {
	n := call.Numbers(callNumbers, 7)
	if !call.Require(n[0] >= 0 && n[0] < int64(kinds) && n[6] >= 0) {
		return header{}
	}
	return header{kind(n[0]), int(n[1]), int(n[2]), n[3], time.Duration(n[4]), int(n[5]), int(n[6]), call.String(callRelease), call.String(callTraceID)}
}

func finish(b *wire.Builder, root wire.Offset) *wire.Builder {
	b.Finish(root)
	return b
}

func numbers(b *wire.Builder, list ...int64) wire.Offset { return wire.PutVector(b, list) }

// The slots of packed ids.
const (
	packedKeys = iota
	packedText
)

func putPacked(b *wire.Builder, p ids.Packed) wire.Offset {
	return b.PutTable([]wire.Offset{packedKeys: wire.PutVector(b, p.Keys), packedText: wire.PutVector(b, p.Text)})
}

func readPacked(t wire.Table) ids.Packed {
	return ids.Packed{Keys: wire.Vector[uint64](t, packedKeys), Text: wire.Vector[byte](t, packedText)}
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
