package node

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

// These tests read the process's memory counters, so they do not run in parallel.

func heapAfterGC() (live, allocated uint64) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc, stats.TotalAlloc
}

func TestABatchOfSparseRowsTakesAFewTimesItsSize(t *testing.T) {
	var fields []string
	for i := range 50 {
		fields = append(fields, fmt.Sprintf("f%d: int", i))
	}
	f := newFixture(t, "parts: 1\ntables: {t: {kind: kv, key: id, fields: {"+strings.Join(fields, ", ")+"}}}", "")
	var batch []byte
	for id := range 40_000 {
		batch = fmt.Appendf(batch, `{"id":%d,"f1":1}`+"\n", 100_000+id)
	}
	size := uint64(len(batch))
	heapAfterGC()
	liveBefore, allocatedBefore := heapAfterGC()
	must(f.Update(t.Context(), "t", batch))
	heapAfterGC() // empties the pools
	live, allocated := heapAfterGC()
	runtime.KeepAlive(batch)
	// Decoded whole, the batch alone would be 65 times its size.
	if live > liveBefore+10*size || allocated > allocatedBefore+40*size {
		t.Fatalf("a batch of %d bytes left %d, and allocated %d", size, live-liveBefore, allocated-allocatedBefore)
	}
	got := must(f.ask(`{"nodes": [{"id": "out", "op": "get", "table": "t", "keys": ["100007"]}], "fields": ["t.f1", "t.f2"]}`))
	if len(got) != 1 || got[0].Fields["t.f1"] != 1.0 || got[0].Fields["t.f2"] != nil {
		t.Fatal(got)
	}
}
