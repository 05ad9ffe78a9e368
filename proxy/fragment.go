package proxy

import (
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/dag/remote/codec"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

// Scatter implements remote.Shards.
func (v *view) Scatter(c *table.Call, f *remote.FragmentRequest, own func() error) ([]remote.FragmentResult, error) {
	kind := fb.CallKindScan
	if f.Kind == remote.Chain {
		kind = fb.CallKindChain
	}
	r := v.newRound(c, kind)
	for shard := range v.Count() {
		if shard != v.shard || own == nil {
			b := wire.NewBuilder()
			r.add(b, shard, callBody{request: wire.PutVector(b, v.request), fragment: codec.PutRequest(b, f)})
		}
	}
	var results []remote.FragmentResult
	err := r.run(own, func(_ int, reply wire.Table) { results = append(results, codec.ReadResult(reply)) })
	return results, err
}
