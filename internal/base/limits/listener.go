package limits

import (
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/trawl/trawl/internal/base/fault"
)

// DrainTimeout is how long a listener that is closing waits for the requests in hand.
const DrainTimeout = 25 * time.Second

// BatchesInHand is how many of the largest update batches one listener may hold at once.
const BatchesInHand = 16

// Batches bounds the bytes of the update batches that a listener holds.
type Batches struct{ bytes *semaphore.Weighted }

// NewBatches returns a bound of which nothing is taken.
func NewBatches(l Limits) Batches {
	return Batches{semaphore.NewWeighted(BatchesInHand * int64(l.RequestBytes))}
}

// Admit takes room for a batch until Release, or sheds the batch.
func (b Batches) Admit(size int64) error {
	if !b.bytes.TryAcquire(size) {
		return fault.New(fault.Overloaded, "the node has too many updates in hand, and shed this batch")
	}
	return nil
}

// Release gives back what Admit took.
func (b Batches) Release(size int64) { b.bytes.Release(size) }
