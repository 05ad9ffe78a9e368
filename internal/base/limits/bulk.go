package limits

import (
	"context"
	"runtime"

	"golang.org/x/sync/semaphore"

	"github.com/trawl/trawl/internal/base/fault"
)

// Decoding and encoding cannot give way midway. So large messages get half of the cores, and small ones the rest.
var bulk = semaphore.NewWeighted(int64(max(1, runtime.GOMAXPROCS(0)/2)))

// Decode runs the decoding of so many bytes. If they are many, it first waits for its turn.
func Decode(ctx context.Context, bytes int, decode func() error) error {
	if bytes <= Small {
		return decode()
	}
	return inBulk(ctx, decode)
}

func inBulk(ctx context.Context, work func() error) error {
	if err := bulk.Acquire(ctx, 1); err != nil {
		return fault.From(err)
	}
	defer bulk.Release(1)
	return work()
}
