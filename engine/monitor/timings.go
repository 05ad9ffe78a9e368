package monitor

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	sampleGap     = 20 * time.Millisecond
	longestStride = 1024
)

// Timings is the dag.Observer behind the metrics of operators and queueing.
//
// Reading the clock costs more than scheduling a node, so it times every Nth request, with
// N kept such that samples are about sampleGap apart. To take the first request after each
// gap would favour those that come after a lull, and so meet no queue.
type Timings struct {
	operators *prometheus.HistogramVec
	queue     prometheus.Histogram

	countdown atomic.Int64 // the requests until the next sample

	mu         sync.Mutex
	stride     int64
	lastSample time.Time
}

// NewTimings returns an observer for node.Options.
func NewTimings() *Timings {
	buckets := append([]float64{.000005, .00001, .000025, .00005}, requestBuckets...)
	t := &Timings{
		operators: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "trawl_operator_duration_seconds",
			Help:    "The time that a node ran for, in a sample of requests.",
			Buckets: buckets,
		}, []string{"op"}),
		queue: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name:    "trawl_queue_wait_seconds",
			Help:    "The time until a request's first node started, in a sample of requests.",
			Buckets: buckets,
		}),
		stride: 1,
	}
	t.countdown.Store(1)
	return t
}

// Sample implements dag.Observer.
func (t *Timings) Sample() bool {
	if t.countdown.Add(-1) != 0 {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	fitting := t.stride * int64(sampleGap) / max(1, int64(now.Sub(t.lastSample)))
	t.stride, t.lastSample = max(1, min(fitting, 2*t.stride, longestStride)), now
	t.countdown.Store(t.stride)
	return true
}

// Queued implements dag.Observer.
func (t *Timings) Queued(wait time.Duration) { t.queue.Observe(wait.Seconds()) }

// Ran implements dag.Observer.
func (t *Timings) Ran(operator string, took time.Duration) {
	t.operators.WithLabelValues(operator).Observe(took.Seconds())
}
