package proxy

import (
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/dag/remote/codec"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

var resultsKind = arena.NewKind[remote.FragmentResult]()

// Scatter implements remote.Shards.
func (v *view) Scatter(c *table.Call, f *remote.FragmentRequest, own func() error) ([]remote.FragmentResult, error) {
	kind := fb.ReadKindScan
	if f.Kind == remote.Chain {
		kind = fb.ReadKindChain
	}
	b := wire.NewBuilder()
	defer b.Release()
	b.Finish(codec.PutRequest(b, f))
	r := v.newRound(c, kind)
	for shard := range v.Count() {
		if shard != v.shard || own == nil {
			r.add(shard, read{fragment: b.FinishedBytes()})
		}
	}
	results := resultsKind.Make(c.Arena, v.Count())[:0]
	err := r.run(own, func(_ int, reply wire.Table) { results = append(results, codec.ReadResult(c.Arena, reply)) })
	return results, err
}
