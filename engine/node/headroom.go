package node

import (
	"runtime/debug"
	"sync"

	"github.com/trawl/trawl/engine/internal/replay"
	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/table"
)

// checkEventMemory refuses a batch whose lines are short beside what they leave in their tables. It would reach the
// log, and so take that memory at every restart.
func checkEventMemory(l *limits.Limits, batch []byte, tables ...*liveTable) error {
	if len(tables) == 1 && tables[0].entry.Schema.Counting == nil {
		return nil
	}
	events, need := 0, 0
	for range replay.Lines(wal.Record{Data: batch}) {
		events++
	}
	for _, t := range tables {
		need += table.EventMemory(&t.entry.Schema, events, len(batch))
	}
	if most := limits.BatchFactor * max(l.RequestBytes, limits.Default().RequestBytes); need > most {
		return fault.New(fault.TooLarge, "these %d events could take %d MiB, past the limit of %d MiB (%d × "+
			"limits.request_bytes); send at most %d in a batch",
			events, need>>20, most>>20, limits.BatchFactor, events*most/need)
	}
	return nil
}

// The collector lets the heap grow to twice what is live, so a large batch would take twice the memory that it needs.
// While one is handled it allows only tightPercent more. That costs little, as an overlay has few pointers to follow.
const largeBatchBytes, tightPercent = 1 << 20, 15

// headroom is the process's, as the collector is.
var headroom struct {
	sync.Mutex
	batches int // large ones, under way
	usual   int // the percentage to go back to
}

// limitGarbage takes the size of a batch. Call what it returns when the batch is done.
func limitGarbage(bytes int) (done func()) {
	if bytes < largeBatchBytes {
		return func() {}
	}
	headroom.Lock()
	defer headroom.Unlock()
	if headroom.batches++; headroom.batches == 1 {
		if headroom.usual = debug.SetGCPercent(tightPercent); headroom.usual < tightPercent { // or the collector is off
			debug.SetGCPercent(headroom.usual)
		}
	}
	return func() {
		headroom.Lock()
		defer headroom.Unlock()
		if headroom.batches--; headroom.batches == 0 {
			debug.SetGCPercent(headroom.usual)
		}
	}
}
