package frame

import (
	"sync/atomic"
	"time"
)

// Only the runtime's monitor preempts goroutines, and polls the network while all cores are busy. It sleeps until the
// next timer, so one is kept that close for as long as there is traffic.
const monitorEvery = 10 * time.Millisecond

// The states of that timer.
const (
	stopped = iota
	unused  // in this period
	used
)

var timerState atomic.Int32

// keepMonitored reports whether the timer was running. If not, the monitor has to be woken.
func keepMonitored() bool {
	if timerState.Load() == used {
		return true
	}
	if timerState.Swap(used) != stopped {
		return true
	}
	go func() {
		for time.Sleep(monitorEvery); !timerState.CompareAndSwap(unused, stopped); time.Sleep(monitorEvery) {
			timerState.Store(unused)
		}
	}()
	return false
}
