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

// markLog tells the store, once, that the local log has updates which the table's parts lack.
// Until a snapshot holds them, nothing else outside data_dir would show their loss.
func (t *liveTable) markLog(ctx context.Context) {
	if t.entry.Topic != "" || t.logMarked.Load() || time.Now().UnixNano() < t.markAgainAt.Load() {
		return
	}
	t.mu.Lock()
	at := t.position
	t.mu.Unlock()
	held := t.entry.Position.After(at.Log)
	if at.Log == "" || at.Stamp <= held {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), markTimeout)
	defer cancel()
	mark := store.LogMark{Table: t.name, Stamp: at.Stamp, Log: at.Log}
	if err := t.store.MarkLog(ctx, mark, held); err != nil { // no reason to refuse updates
		t.markAgainAt.Store(time.Now().Add(markRetry).UnixNano())
		if t.entry.Position.Log == "" {
			t.warn(unmarkedLog, "the store could not be told that the update log has updates, "+
				"so its loss would not be noticed before the next snapshot: %v", err)
		}
		return
	}
	t.logMarked.Store(true)
	t.warnings.set(unmarkedLog, "")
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

// markPastPosition describes updates that a single node took and that no snapshot holds, which a cluster would lack.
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
