package proxy

import (
	"reflect"
	"slices"
	"testing"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/discovery"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

// These give every field a value of its own.
var (
	sampleHeader = header{shard: 2, shards: 3, release: "r", stamp: 4, traceID: "t", request: []byte("q")}
	sampleReads  = []read{
		{kind: fb.ReadKindLists, timeout: 5, now: 6, table: 7, first: 8, fields: []int32{9},
			keys: ids.Packed{Keys: []uint64{10}, Text: []byte("k")}},
		{kind: fb.ReadKindFilter, filter: []byte("p"), cursor: cursor{14, 15}, whole: true},
		{kind: fb.ReadKindScan, textField: 11, text: "w", fragment: []byte("f")},
	}
	sampleMember = node.Member{Lag: 6, Member: discovery.Member{
		Name: "n", Protocol: wire.Protocol, Shard: 1, Shards: 2, Zone: "z", RPC: "rpc", URL: "url",
		Releases: []string{"3", "4"}, Release: "3", Ready: true, Away: discovery.Rolling, Version: 5,
	}}
)

func sampleCall() []byte {
	return encodeCall(sampleHeader, len(sampleReads), func(i int) *read { return &sampleReads[i] }).Take()
}

func TestCallsAndHeartbeatsComeBackWhole(t *testing.T) {
	h, reads, err := decodeCall(wire.Root(sampleCall()), nil)
	if err != nil || !reflect.DeepEqual(h, sampleHeader) || !reflect.DeepEqual(reads, sampleReads) {
		t.Errorf("got %+v and %+v (%v)", h, reads, err)
	}
	got, err := decodeHeartbeat(encodeHeartbeat(sampleMember).Take())
	if err != nil || !reflect.DeepEqual(got, sampleMember) {
		t.Errorf("got %+v (%v), want %+v", got, err, sampleMember)
	}
}

// FuzzMessages reads any bytes as each message between members. Package codec does so for fragments.
func FuzzMessages(f *testing.F) {
	c := &table.Call{IDs: new(ids.Space)}
	handles := []ids.Handle{c.IDs.Handle("7"), c.IDs.Handle("a-rather-long-id")}
	column := value.Column{Type: value.Int, Len: 2, Null: []bool{false, true}, Ints: []int64{3, 0}}
	lists := []table.List{{Values: handles, Narrow: []float32{2, 1}, Fields: []value.Column{column}, Total: 9}}
	b := wire.NewBuilder()
	b.Finish(putLists(b, c, lists, 2, []value.Column{value.NewColumn(nil, value.Int, 2)}))
	for _, message := range [][]byte{
		encodeFilter(&table.Predicate{Test: table.AnyOf, Values: []value.Value{value.OfInt(1)}}),
		b.Take(), sampleCall(), encodeHeartbeat(sampleMember).Take(),
	} {
		f.Add(message)
		for i := range message {
			damaged := slices.Clone(message)
			damaged[i] ^= 0xff
			f.Add(damaged)
		}
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		_, reads, _ := decodeCall(wire.Root(message), nil)
		for _, r := range reads {
			if r.kind >= readKinds {
				t.Fatalf("a read is of the kind %d", r.kind)
			}
		}
		_, _ = decodeHeartbeat(message)
		wire.WordStatsOf(wire.Root(message))
		root, read := wire.Root(message), make([]table.List, 1)
		readLists(&table.Call{IDs: new(ids.Space)}, root, 1, []int32{0}, read)
		readFilterPage(&table.Call{IDs: new(ids.Space)}, wire.Root(message))
		decodeFilter(message)
		if root.Err() == nil && read[0].Fields[0].Len != len(read[0].Values) {
			t.Fatalf("%d entries have a column of %d", len(read[0].Values), read[0].Fields[0].Len)
		}
	})
}
