package proxy

import (
	"math"
	"testing"

	"github.com/trawl/trawl/internal/query"
)

func TestCallsMakeLittleGarbage(t *testing.T) {
	request := &query.Request{Params: map[string]any{"most": 50}, DAG: `{"params": {"most": {"type": "int"}}, "nodes": [` + someItems + `
		{"id": "a", "op": "x2i", "in": "some", "table": "similar"},
		{"id": "b", "op": "x2i", "in": "some", "table": "similar", "limit": 5},
		{"id": "near", "op": "ann", "table": "vectors", "vector": [9, 2], "limit": "$most", "exclude": "some"},
		{"id": "out", "op": "merge", "in": ["a", "b", "near"]}]}`}
	allocations := map[int]float64{}
	for _, shards := range []int{2, 4} {
		n := newDeployment(t, shards, shopTables).startReady([]int{0, 1, 2, 3}[:shards]...)[0]
		run := func() {
			if err := n.Query(t.Context(), request, func(*query.Result) error { return nil }); err != nil {
				t.Fatal(err)
			}
		}
		// Heartbeats allocate too, and the race detector empties pools at random.
		allocations[shards] = math.Inf(1)
		for range 2000 {
			allocations[shards] = min(allocations[shards], testing.AllocsPerRun(1, run))
		}
	}
	// A shard copies the request, its DAG and each parameter, which its caches may keep.
	if each := (allocations[4] - allocations[2]) / 2; each > 5 {
		t.Errorf("one more call takes %v allocations; by shards: %v", each, allocations)
	}
}
