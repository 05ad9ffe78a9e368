package node

import (
	"context"
	"fmt"
	"time"

	"github.com/trawl/trawl/engine/store"
)

const (
	// An update waits so long for the store, and a store that failed is left alone for markRetry.
	markTimeout, markRetry = 2 * time.Second, time.Minute

	unmarkedLog = "unmarked log" // the subject of a warning
)

// markLog tells the store that the local log has updates which the table's parts lack. Until a snapshot holds them,
// nothing else outside data_dir would show their loss. It does so again and again, as --as-of may pass an old mark.
func (t *liveTable) markLog(ctx context.Context) {
	if t.entry.Topic != "" || time.Now().UnixNano() < t.markAgainAt.Load() {
		return
	}
	t.mu.Lock()
	at := t.position
	t.mu.Unlock()
	if at.Log == "" || at.Stamp <= max(t.entry.Position.After(at.Log), t.markedStamp.Load()) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), markTimeout)
	defer cancel()
	mark := store.LogMark{Table: t.name, Stamp: at.Stamp, Log: at.Log}
	if err := t.store.MarkLog(ctx, mark); err != nil { // no reason to refuse updates
		t.markAgainAt.Store(time.Now().Add(markRetry).UnixNano())
		if t.entry.Position.Log == "" {
			t.warn(unmarkedLog, "the store could not be told that the update log has updates, "+
				"so its loss would not be noticed before the next snapshot: %v", err)
		}
		return
	}
	t.markedStamp.Store(at.Stamp)
	t.markAgainAt.Store(time.UnixMicro(min(at.Stamp, time.Now().UnixMicro())).Add(store.MarkEvery).UnixNano())
	t.warnings.set(unmarkedLog, "")
}

// markLastUpdates marks the log of a node that is stopping.
func markLastUpdates(tables []*liveTable) {
	ctx, cancel := context.WithTimeout(context.Background(), markTimeout)
	defer cancel()
	for _, t := range tables {
		if t.markedStamp.Load() != 0 && ctx.Err() == nil {
			t.markAgainAt.Store(0)
			t.markLog(ctx)
		}
	}
}

// missedMark describes updates that the store knows of, if the table names no log and this one has none for it.
func (t *liveTable) missedMark(ctx context.Context) (cause string, err error) {
	if t.position.Log != "" {
		return "", nil
	}
	marks, err := t.store.LogMarks(ctx, t.name) // first, since a record is written before its mark
	if err != nil || len(marks) == 0 {
		return "", err
	}
	page, err := t.log.Read(t.name, t.position)
	if err != nil || len(page.Records) > 0 {
		return "", err
	}
	for _, mark := range marks {
		if mark.Time().UnixMicro() <= t.position.After("") {
			continue
		}
		cause = "an update log that is not in this data_dir took updates for it"
		if mark.Log == page.Log {
			cause = "the update log, as if restored from an older backup, lacks updates that it took"
		}
		return fmt.Sprintf("%s, one of them at %s", cause, stampText(mark.Time().UnixMicro())), nil
	}
	return "", nil
}

// markPastPosition describes updates that a single node took and that no snapshot holds, which other nodes would lack.
func markPastPosition(ctx context.Context, t *liveTable) (cause string, err error) {
	marks, err := t.store.LogMarks(ctx, t.name)
	for _, mark := range marks {
		if at := mark.Time().UnixMicro(); at > t.position.After(t.position.Log) {
			return "a single node's update log took updates for it, one of them at " + stampText(at), nil
		}
	}
	return "", err
}

func stampText(stamp int64) string { return time.UnixMicro(stamp).UTC().Format(time.RFC3339) }
