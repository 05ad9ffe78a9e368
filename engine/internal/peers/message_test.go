package peers

import (
	"testing"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/wire"
)

func FuzzMessages(f *testing.F) {
	lists := []query.Carried{{Node: "a", IDs: ids.Packed{Keys: []uint64{1}}, Scores: []float64{2}, Channels: []query.Channel{{Name: "a", Scores: []float64{2}}}}}
	request, _ := wire.EncodeQuery(&query.Request{DAG: "{}"}, 0)
	f.Add(encodeErrand(request, &query.Errand{Inputs: lists, Why: []string{"x"}}, 1))
	f.Add(encodeReport(&query.Report{Nodes: lists}, []string{"w"}).Take())
	f.Fuzz(func(t *testing.T, message []byte) {
		var read []query.Carried
		if request, err := decodeErrand(message); err == nil {
			read = request.Errand.Inputs
		}
		if report, err := decodeReport(message); err == nil {
			read = append(read, report.Nodes...)
		}
		for _, list := range read {
			if len(list.IDs.Keys) != len(list.Scores) {
				t.Errorf("%d ids have %d scores", len(list.IDs.Keys), len(list.Scores))
			}
		}
	})
}
