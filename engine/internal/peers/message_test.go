package peers

import (
	"testing"

	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/wire"
)

func FuzzMessages(f *testing.F) {
	lists := []remote.NodeOutput{{Node: "a", IDs: ids.Packed{Keys: []uint64{1}}, Scores: []float64{2}, Channels: []query.Channel{{Name: "a", Scores: []float64{2}}}}}
	request, _ := wire.EncodeQuery(&query.Request{DAG: "{}"}, 0)
	f.Add(encodeCall(request, &remote.FragmentRequest{Kind: remote.Peer, Inputs: lists, Why: []string{"x"}}, "t", 1))
	f.Add(encodeResult(&remote.FragmentResult{Outputs: lists, Warnings: []string{"w"}}).Take())
	f.Fuzz(func(t *testing.T, message []byte) {
		var read []remote.NodeOutput
		if _, fragment, err := decodeCall(message); err == nil {
			read = fragment.Inputs
		}
		if result, err := decodeResult(message); err == nil {
			read = append(read, result.Outputs...)
		}
		for _, list := range read {
			if list.IDs.Len() != len(list.Scores) {
				t.Errorf("%d ids have %d scores", list.IDs.Len(), len(list.Scores))
			}
		}
	})
}
