package node

import (
	"cmp"
	"context"
	"time"

	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/internal/replay"
	"github.com/trawl/trawl/internal/table"
)

const (
	// expirySlack is how much older than its arrival an update may be, through a slow commit or a producer's clock.
	expirySlack = time.Minute

	// catchUpBeforeFold bounds a fold's wait for the table's topic.
	catchUpBeforeFold = 2 * time.Second

	stampOnArrival = "set the topic's message.timestamp.type to LogAppendTime, and then run `trawl snapshot`"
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
	t.foldedMillis = earliest / 1000
	t.mu.Unlock()
	page, err := t.log.Read(t.name, at)
	if err != nil || page.More {
		return time.Time{}
	}
	for _, record := range page.Records {
		earliest = min(earliest, record.Time)
	}
	if t.reader != nil && t.dropsPartitions() { // an update may come a day late, and looks a day further back
		earliest -= 2 * table.KeepGrace.Microseconds()
	}
	return time.UnixMicro(earliest).Add(-expirySlack)
}

// DroppedUntil implements table.View. It does not ask whether a fold has come yet, so that all nodes say the same.
func (v *View) DroppedUntil(i int) int64 {
	t := v.release.tables[i]
	expired := cmp.Or(t.loadedAt, time.Now()).Add(-expirySlack)
	if built := t.entry.Built; built.After(expired) {
		expired = built
	}
	return v.states[i].DroppedUntil(expired)
}

func (t *liveTable) dropsPartitions() bool {
	dates := t.entry.Schema.Partition
	return dates != nil && dates.Keep > 0
}

// warnOfLateLocked tells of a message that is too late for KeepGrace. Which rows it finds depends on when this node read
// it, and so a refusal would too.
func (t *liveTable) warnOfLateLocked(messages []kafka.Message) {
	if !t.dropsPartitions() {
		return
	}
	now := time.Now().UnixMilli()
	for i := range messages {
		m := &messages[i]
		if !t.late && max(t.newestMillis, t.foldedMillis)-m.Millis > table.KeepGrace.Milliseconds() {
			t.late = true
			t.warn("late", "partition %d, offset %d is stamped more than a day before an earlier update or fold, so nodes "+
				"may differ over rows that were passing keep: "+stampOnArrival, m.Partition, m.Offset)
		}
		t.newestMillis = max(t.newestMillis, min(m.Millis, now))
	}
}

// warnOfLatePatchLocked tells of a patch that found no row, if a fold may have dropped one that was alive at its time.
func (t *liveTable) warnOfLatePatchLocked(s replay.Stored) {
	if !t.late && t.entry.Schema.TTL != nil && t.foldedMillis-s.Millis > expirySlack.Milliseconds() {
		t.late = true
		t.warn("late", "partition %d, offset %d is a patch that found no row and is stamped before a fold, which may "+
			"have dropped the row as expired, so nodes may differ over it: "+stampOnArrival, s.Partition, s.Offset)
	}
}
