package node

import (
	"runtime/debug"
	"sync"
)

// The collector lets the heap grow to twice what is live, so a large batch would take twice the memory that it needs.
// While one is handled it allows only tightPercent more. That costs little, as an overlay has few pointers to follow.
const largeBatchBytes, tightPercent = 1 << 20, 10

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
