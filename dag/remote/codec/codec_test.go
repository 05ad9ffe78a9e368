package codec

import (
	"reflect"
	"slices"
	"testing"

	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

// samples give every field that is sent a value of its own.
func samples() (*remote.FragmentRequest, *remote.FragmentResult) {
	column := value.Column{Type: value.Int, Len: 2, Null: []bool{false, true}, Ints: []int64{3, 0}}
	output := remote.NodeOutput{
		Node: "a", Scores: []float64{2, 1}, Columns: []query.Field{{Name: "n", Values: column}},
		Channels: []query.Channel{{Name: "c", Scores: []float64{4, 5}}},
		Dropped:  6, Skipped: true, Member: "m", Start: 7, End: 8,
		Degraded: &fault.Error{Code: fault.Timeout, Message: "late", Node: "a"},
	}
	space := new(ids.Space)
	output.IDs = space.Pack(nil, []ids.Handle{space.Handle("7"), space.Handle("a-rather-long-id")})
	words := []table.WordStats{{WordTotals: table.WordTotals{Rows: 9, Length: 10}, WordRows: []int64{11}}}
	request := &remote.FragmentRequest{
		Kind: remote.Scan, Plan: "plan", Node: "b", Inputs: []remote.NodeOutput{output},
		Probe: &table.Probe{
			K: 3, Queries: [][]float32{{1, 2}, {3, 4}}, Exact: true, Words: words, Only: "7",
			Whole: table.Whole{Hits: 16, Share: 0.25},
		},
		Now: 12, Spent: 13, Traced: true, Why: []string{"x"},
	}
	return request, &remote.FragmentResult{
		Member: "n", Outputs: request.Inputs, Spent: 14, Dropped: 15, Warnings: []string{"w"},
		Why: map[string][]query.Verdict{"x": {{Outcome: query.Kept}}},
	}
}

func encode[T any](put func(*wire.Builder, T) wire.Offset, v T) []byte {
	b := wire.NewBuilder()
	b.Finish(put(b, v))
	return b.Take()
}

func TestFragmentsComeBackWhole(t *testing.T) {
	request, result := samples()
	root := wire.Root(encode(PutRequest, request))
	if got := ReadRequest(nil, root, remote.Scan); root.Err() != nil || !reflect.DeepEqual(got, request) {
		t.Errorf("got %+v (%v), want %+v", got, root.Err(), request)
	}
	root = wire.Root(encode(PutResult, result))
	if got := ReadResult(nil, root); root.Err() != nil || !reflect.DeepEqual(&got, result) {
		t.Errorf("got %+v (%v), want %+v", got, root.Err(), result)
	}
}

func TestAFragmentIsOfOneKind(t *testing.T) {
	names := map[remote.Kind]string{remote.Scan: "Scan", remote.Chain: "Chain", remote.Peer: "Peer"}
	for kind, name := range names {
		for _, probe := range []*table.Probe{nil, {}} {
			message := encode(PutRequest, &remote.FragmentRequest{Kind: kind, Probe: probe})
			if got := fb.GetRootAsFragmentRequest(message, 0).Kind().String(); got != name {
				t.Errorf("the schema calls a %s a %s", name, got)
			}
			for expected := range names {
				root := wire.Root(message)
				ReadRequest(nil, root, expected)
				if sound := kind == expected && (probe != nil) == (kind == remote.Scan); sound != (root.Err() == nil) {
					t.Errorf("a %s with the probe %v, read as a %s, gave %v", name, probe, names[expected], root.Err())
				}
			}
		}
	}
}

// FuzzFragments reads any bytes as a fragment and as a result.
func FuzzFragments(f *testing.F) {
	request, result := samples()
	for _, message := range [][]byte{encode(PutRequest, request), encode(PutResult, result)} {
		f.Add(message)
		for i := range message {
			damaged := slices.Clone(message)
			damaged[i] ^= 0xff
			f.Add(damaged)
		}
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		root := wire.Root(message)
		if inputs := ReadRequest(nil, root, remote.Scan).Inputs; root.Err() == nil {
			checkOutputs(t, inputs)
		}
		root = wire.Root(message)
		if outputs := ReadResult(nil, root).Outputs; root.Err() == nil {
			checkOutputs(t, outputs)
		}
	})
}

func checkOutputs(t *testing.T, outputs []remote.NodeOutput) {
	for _, o := range outputs {
		lengths := []int{len(o.Scores), o.IDs.Len()}
		for _, column := range o.Columns {
			lengths = append(lengths, column.Values.Len)
		}
		for _, channel := range o.Channels {
			lengths = append(lengths, len(channel.Scores))
		}
		if slices.Min(lengths) != slices.Max(lengths) {
			t.Fatalf("the scores, ids, columns and channels number %v", lengths)
		}
		new(ids.Space).Unpack(nil, o.IDs, make([]ids.Handle, len(o.Scores)))
	}
}
