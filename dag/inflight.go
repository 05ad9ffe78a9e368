package dag

import "sync/atomic"

// inFlight counts the runs that have not ended, and admits none once it is closed.
type inFlight struct {
	count   atomic.Int64  // with closedBit
	drained chan struct{} // has room for one signal
}

const closedBit = 1 << 62

// enter counts a run, unless it reports that it is too late.
func (f *inFlight) enter() bool {
	if f.count.Add(1)&closedBit != 0 {
		f.leave()
		return false
	}
	return true
}

// leave may be called from any goroutine.
func (f *inFlight) leave() {
	if f.count.Add(-1) != closedBit {
		return
	}
	select {
	case f.drained <- struct{}{}:
	default:
	}
}

// close waits for the runs that have entered. It is called once.
func (f *inFlight) close() {
	if f.count.Add(closedBit) != closedBit {
		<-f.drained
	}
}
