package load

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// ErrUnsent is the failure of a call that was due while Plan.InFlight were under way.
var ErrUnsent = errors.New("not sent: too many calls were in flight")

// Result is what became of a run's calls.
type Result struct {
	Answered, Failed int
	FirstFailure     error
	Elapsed          time.Duration
	Latency          *Histogram // of the answered calls
	Lateness         *Histogram // of all calls' starts: the generator's own share of Latency

	mu      sync.Mutex
	observe func(time.Time, time.Duration, error)
}

func newResult(observe func(time.Time, time.Duration, error)) *Result {
	return &Result{Latency: NewHistogram(), Lateness: NewHistogram(), observe: observe}
}

func (r *Result) record(due time.Time, lateness, latency time.Duration, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Lateness.Add(lateness)
	if err == nil {
		r.Answered++
		r.Latency.Add(latency)
	} else {
		r.Failed++
		if r.Failed == 1 {
			r.FirstFailure = err
		}
	}
	if r.observe != nil {
		r.observe(due, latency, err)
	}
}

// Rate returns the answers a second.
func (r *Result) Rate() float64 { return float64(r.Answered) / r.Elapsed.Seconds() }

// Err is nil if every call was answered.
func (r *Result) Err() error {
	if r.Failed == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d calls failed, the first with: %w", r.Failed, r.Failed+r.Answered, r.FirstFailure)
}

// Histogram counts durations to three significant digits, in constant memory. It is not
// safe for concurrent use.
type Histogram struct{ micros *hdrhistogram.Histogram }

// NewHistogram returns an empty one.
func NewHistogram() *Histogram {
	return &Histogram{hdrhistogram.New(1, MaxDuration.Microseconds(), 3)}
}

// Add counts a duration.
func (h *Histogram) Add(d time.Duration) {
	_ = h.micros.RecordValue(min(max(d, 0), MaxDuration).Microseconds()) // it fails only out of range
}

// Merge counts all that another has counted.
func (h *Histogram) Merge(other *Histogram) { h.micros.Merge(other.micros) }

// Count returns how many durations there are.
func (h *Histogram) Count() int { return int(h.micros.TotalCount()) }

// Milliseconds returns a percentile, from 0 to 100, or 0 if there are no durations.
func (h *Histogram) Milliseconds(percentile float64) float64 {
	return float64(h.micros.ValueAtPercentile(percentile)) / 1000
}
