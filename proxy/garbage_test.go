package proxy

import (
	"context"
	"math"
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

func TestCallsMakeLittleGarbage(t *testing.T) {
	if testenv.Raced {
		t.Skip("the race detector empties pools at random")
	}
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
		// Heartbeats allocate too.
		allocations[shards] = math.Inf(1)
		for range 200 {
			allocations[shards] = min(allocations[shards], testing.AllocsPerRun(1, run))
		}
	}
	// A shard copies the request, its DAG and each parameter, which its caches may keep.
	if each := (allocations[4] - allocations[2]) / 2; each > 5 {
		t.Errorf("one more call takes %v allocations; by shards: %v", each, allocations)
	}
}

// The load of a bitmap makes a call for each page, and a pooled view may serve for as long as the node does.
func TestABatcherHoldsFewRepliesAndNoneOnceClosed(t *testing.T) {
	replica, _ := standIn(t, func(context.Context) error { return nil })
	one := new(replicas)
	one.add(replica, false, false)
	b := batcherOf(t.Context(), new(caller), one)
	var replies []weak.Pointer[byte]
	for range 4 * recycledCalls {
		r := readOnce(b)
		if r.err != nil {
			t.Fatal(r.err)
		}
		replies = append(replies, weak.Make(&readFound(r.answer, rowsFound, 1)[0]))
	}
	replies = replies[:len(replies)-1] // which the socket's goroutine may still hold
	held := func() int {
		runtime.GC()
		runtime.GC() // as pools keep things for one collection
		replies = slices.DeleteFunc(replies, func(reply weak.Pointer[byte]) bool { return reply.Value() == nil })
		return len(replies)
	}
	if n := held(); n > recycledCalls {
		t.Errorf("a request holds %d replies", n)
	}
	b.close()
	if n := held(); n > 0 {
		t.Errorf("%d replies outlast their request", n)
	}
	if n := cap(b.made); n > 2*recycledCalls {
		t.Errorf("room for %d calls outlasts their request", n)
	}
}
