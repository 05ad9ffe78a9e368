package kafka

import (
	"cmp"
	"context"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
)

// CatchUp returns once all that the topic had committed at the call has been applied. It fails
// with a *GapError at a gap, and as unavailable when it has made no progress for as long as timeout.
func (r *Reader) CatchUp(ctx context.Context, timeout time.Duration) error {
	waiting, giveUp := context.WithCancel(ctx)
	defer giveUp()
	stalled := time.AfterFunc(timeout, giveUp)
	defer stalled.Stop()

	ends, cause := r.awaitEnds(waiting)
	behind := int64(-1)
	for waiting.Err() == nil {
		now, moved := r.distance(ends)
		if gap := r.Gap(); gap != nil {
			return gap
		}
		if now == 0 {
			return nil
		}
		if now != behind {
			behind = now
			stalled.Reset(timeout)
		}
		select {
		case <-moved:
		case <-time.After(retryAfter): // a fetch that finds nothing moves nothing
		case <-waiting.Done():
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	cause = cmp.Or(r.Status().Error, cause, "the brokers do not answer")
	return fault.New(fault.Unavailable, "topic %q could not be read for %v: %s", r.topic.name, timeout, cause)
}

// awaitEnds asks for the ends of the partitions until it has them or ctx is done.
func (r *Reader) awaitEnds(ctx context.Context) (ends map[int]int64, lastFailure string) {
	for ctx.Err() == nil {
		ends, err := r.topic.ends(ctx)
		if err == nil {
			return ends, ""
		}
		if ctx.Err() == nil {
			lastFailure = err.Error()
		}
		sleep(ctx, retryAfter)
	}
	return nil, lastFailure
}
