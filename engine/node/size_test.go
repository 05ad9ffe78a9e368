package node

import (
	"bytes"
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

func fiftyFields() string {
	var fields []string
	for i := range 50 {
		fields = append(fields, fmt.Sprintf("f%d: int", i))
	}
	return strings.Join(fields, ", ")
}

func TestABatchOfSparseRowsTakesAFewTimesItsSize(t *testing.T) {
	f := newFixture(t, "parts: 1\ntables: {t: {kind: kv, key: id, fields: {"+fiftyFields()+"}}}", "")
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

func TestReplacesAreDecodedAFewAtATime(t *testing.T) {
	f := newFixture(t, "parts: 1\nlimits: {request_bytes: 1000000}\n"+
		"tables: {t: {kind: kvv, key: id, value: v, fields: {"+fiftyFields()+"}}}", "")
	replace := func(entries int) []byte {
		line := []byte(`{"id":1,"_op":"replace","_entries":[{"v":0}`)
		for v := 1; v < entries; v++ {
			line = fmt.Appendf(line, `,{"v":%d}`, v)
		}
		return append(line, "]}\n"...)
	}
	c := &checked{chunk: f.updater.views.currentRelease().table("t").newChunk()}
	c.batch.Data = bytes.Repeat(replace(200), 40)
	most := 0
	must(0, c.decode(func() error { most = max(most, len(c.updates)); return nil }))
	if most == 0 || most > 10 {
		t.Errorf("%d of the 40 were held at once", most)
	}
	must(f.Update(t.Context(), "t", replace(1250)))
	if _, err := f.Update(t.Context(), "t", replace(1251)); err == nil || !strings.Contains(err.Error(), "limit of 1250") {
		t.Errorf("a replace that is too long gives %v", err)
	}
}
