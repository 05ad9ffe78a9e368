package node

import (
	"context"
	"time"

	"github.com/trawl/trawl/internal/table"
)

const (
	// expirySlack is how much older than its arrival an update may be, through a slow commit or a producer's clock.
	expirySlack = time.Minute

	// catchUpBeforeFold bounds a fold's wait for the table's topic.
	catchUpBeforeFold = 2 * time.Second
)

// expiryTime returns a time before every update that the table has yet to apply, or else zero. A fold of the
// table's next state may drop what had expired by then, since none of those updates would find it.
func (t *liveTable) expiryTime(ctx context.Context) time.Time {
	if !t.entry.Schema.Expires() {
		return time.Time{}
	}
	earliest := time.Now().UnixMicro()
	if t.reader != nil {
		ctx, cancel := context.WithTimeout(ctx, catchUpBeforeFold)
		defer cancel()
		if t.reader.CatchUp(ctx, catchUpBeforeFold) != nil {
			return time.Time{}
		}
	}
	t.mu.Lock()
	at := t.position
	t.mu.Unlock()
	page, err := t.log.Read(t.name, at)
	if err != nil || page.More {
		return time.Time{}
	}
	for _, record := range page.Records {
		earliest = min(earliest, record.Time)
	}
	if dates := t.entry.Schema.Partition; t.reader != nil && dates != nil && dates.Keep > 0 {
		earliest -= table.KeepGrace.Microseconds()
	}
	return time.UnixMicro(earliest).Add(-expirySlack)
}
