package proxy

import (
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
)

// caller is what the calls of all requests share.
type caller struct {
	budget    budget
	latencies [readKinds]latency // by the costliest kind of read in a call

	calls, sent, received, secondTries atomic.Int64 // for the status
}

// budget holds second tries to a tenth of all calls, beyond a burst, so that they cannot
// finish off a shard that is struggling. It counts what is owed, in calls.
type budget struct{ debt atomic.Int64 }

const (
	callsPerTry = 10

	// A call that is only slow may not use up what one that has failed will need.
	burstIfSlow, burstIfFailed = 100, 500
)

func (b *budget) earn() {
	if b.debt.Load() > 0 {
		b.debt.Add(-1)
	}
}

func (b *budget) take(burst int64) bool {
	if b.debt.Add(callsPerTry) > burst*callsPerTry {
		b.debt.Add(-callsPerTry)
		return false
	}
	return true
}

// latency is moving means of how long calls take and how much that varies, as in TCP.
// An update that is lost to a race does no harm.
type latency struct{ mean, deviation atomic.Int64 }

func (l *latency) observe(took time.Duration) {
	mean, deviation := l.mean.Load(), l.deviation.Load()
	off := int64(took) - mean
	l.mean.Store(mean + off/16)
	l.deviation.Store(deviation + (max(off, -off)-deviation)/16)
}

// unusual is the time past which a call is much slower than usual.
func (l *latency) unusual() time.Duration {
	const least = 5 * time.Millisecond // a garbage collection or a time slice may take as long
	return max(least, time.Duration(2*l.mean.Load()+4*l.deviation.Load()))
}

func mayRetry(err error) bool {
	code := fault.From(err).Code
	return code == fault.Unavailable || code == fault.Internal
}
