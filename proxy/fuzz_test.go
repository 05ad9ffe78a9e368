package proxy

import (
	"reflect"
	"testing"

	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
)

// FuzzMessages reads any bytes as each message between nodes.
func FuzzMessages(f *testing.F) {
	c := &table.Call{IDs: new(ids.Space)}
	handles := []ids.Handle{c.IDs.Handle("7"), c.IDs.Handle("a-rather-long-id")}
	column := value.Column{Type: value.Int, Len: 2, Null: []bool{false, true}, Ints: []int64{3, 0}}
	list := remote.NodeOutput{Node: "a", Scores: []float64{2, 1}, Columns: []query.Field{{Name: "n", Values: column}}}
	c.IDs.Pack(&list.IDs, handles)
	piece := &remote.FragmentRequest{Node: "b", Now: 5, Inputs: []remote.NodeOutput{list}, Probe: &table.Probe{K: 3, Queries: [][]float32{{1, 2}, {3, 4}}}}
	lists := []table.List{{Values: handles, Narrow: []float32{2, 1}, Fields: []value.Column{column}, Total: 9}}
	for _, put := range []func(*wire.Builder) wire.Offset{
		func(b *wire.Builder) wire.Offset { return putPiece(b, piece) },
		func(b *wire.Builder) wire.Offset { return putShare(b, &remote.FragmentResult{Outputs: piece.Inputs}) },
		func(b *wire.Builder) wire.Offset {
			return putLists(b, c, lists, 2, []value.Column{value.NewColumn(nil, value.Int, 2)})
		},
	} {
		b := wire.NewBuilder()
		message := finish(b, put(b)).Take()
		f.Add(message)
		for i := range message {
			damaged := append([]byte(nil), message...)
			damaged[i] ^= 0xff
			f.Add(damaged)
		}
	}
	b := wire.NewBuilder()
	if got := readPiece(wire.Root(finish(b, putPiece(b, piece)).Take())); !reflect.DeepEqual(got, piece) {
		f.Fatalf("got %+v, want %+v", got, piece)
	}

	f.Fuzz(func(t *testing.T, message []byte) {
		readHeader(wire.Root(message))
		_, _ = readGreeting(message)
		readLists(&table.Call{IDs: new(ids.Space)}, wire.Root(message), 1, []int32{0}, make([]table.List, 1))
		root := wire.Root(message)
		for _, list := range append(readShare(root).Outputs, readPiece(wire.Root(message)).Inputs...) {
			if root.Err() == nil && len(list.Scores) == len(list.IDs.Keys) {
				new(ids.Space).Unpack(list.IDs, make([]ids.Handle, len(list.Scores)))
			}
			for _, column := range list.Columns {
				if column.Values.Len != len(list.Scores) {
					t.Fatalf("%d candidates have a column of %d", len(list.Scores), column.Values.Len)
				}
			}
		}
	})
}
