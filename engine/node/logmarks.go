package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/engine/store"
)

const (
	// An update waits so long for the store, and a store that failed is left alone for markRetry.
	markTimeout, markRetry = 2 * time.Second, time.Minute

	unmarkedLog = "unmarked log" // the subject of a warning

	olderLog = "the update log, as if restored from an older backup, lacks updates that it took"
)

// markLog tells the store that the local log has updates which the table's parts lack. Until a snapshot holds them,
// nothing else outside data_dir would show their loss. It does so again and again, as --as-of may pass an old mark.
func (t *liveTable) markLog(ctx context.Context) {
	due := func() bool { return t.entry.Topic == "" && time.Now().UnixNano() >= t.markAgainAt.Load() }
	if !due() {
		return
	}
	t.marking.Lock()
	defer t.marking.Unlock()
	t.mu.Lock()
	at := t.position
	t.mu.Unlock()
	if !due() || at.Log == "" || at.Stamp <= max(t.entry.Position.After(at.Log), t.markedStamp.Load()) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), markTimeout)
	defer cancel()
	if putMark(ctx, t, store.LogMark{Table: t.name, Stamp: at.Stamp, Log: at.Log, Open: true}) {
		t.markAgainAt.Store(time.UnixMicro(min(at.Stamp, time.Now().UnixMicro())).Add(store.MarkEvery).UnixNano())
	}
}

func putMark(ctx context.Context, t *liveTable, mark store.LogMark) (stored bool) {
	err := t.store.MarkLog(ctx, mark)
	if errors.Is(err, store.ErrOldMarkStays) {
		t.logger.Warn(err.Error(), "table", t.name)
	} else if err != nil { // no reason to refuse updates
		t.markAgainAt.Store(time.Now().Add(markRetry).UnixNano())
		if t.entry.Position.Log == "" {
			t.warn(unmarkedLog, "the store could not be told that the update log has updates, "+
				"so its loss would not be noticed before the next snapshot: %v", err)
		}
		return false
	}
	t.markedStamp.Store(mark.Stamp)
	t.warnings.set(unmarkedLog, "")
	return true
}

// closeMarks tells the store where the log ends for each table. The next update leaves a new mark.
func closeMarks(ctx context.Context, log wal.Log, tables []*liveTable) {
	if shared, ok := log.(wal.Unlocked); ok && len(tables) > 0 {
		if owner, err := shared.DescribeOwner(); owner != nil || err != nil {
			return // only the node that takes updates knows which is the last
		}
	}
	for _, t := range tables {
		if !closeMark(ctx, t) {
			return
		}
	}
}

// closeMark reports whether the store answered in time.
func closeMark(ctx context.Context, t *liveTable) bool {
	ctx, cancel := context.WithTimeout(ctx, markTimeout)
	defer cancel()
	t.marking.Lock()
	defer t.marking.Unlock()
	t.markAgainAt.Store(0) // first, so that an update which the position lacks is marked
	t.mu.Lock()
	at, logName := t.position, t.logName
	t.mu.Unlock()
	if shared, ok := t.log.(wal.Unlocked); ok {
		if page, err := shared.Read(t.name, at); err != nil || len(page.Records) > 0 {
			return true // a node has taken more since the table was loaded
		}
	}
	last := store.LogMark{Table: t.name, Log: cmp.Or(at.Log, logName), Stamp: at.Stamp}
	due := t.entry.Topic == "" && at.Stamp > t.entry.Position.After(at.Log)
	if !due {
		marks, _ := t.store.LogMarks(ctx, t.name) // one that stays open errs on the safe side
		for _, mark := range marks {
			if mark.Open && mark.Log == logName && mark.Log == last.Log && mark.Stamp <= at.After(mark.Log) {
				due, last.Stamp = true, max(last.Stamp, mark.Stamp)
			}
		}
	}
	if due {
		putMark(ctx, t, last)
	}
	return ctx.Err() == nil
}

// marked returns the tables whose log this process has marked.
func marked(tables []*liveTable) []*liveTable {
	return slices.DeleteFunc(slices.Clone(tables), func(t *liveTable) bool { return t.markedStamp.Load() == 0 })
}

// unseenUpdates describes the updates that another log may have taken past the table's position, under an open mark.
func unseenUpdates(t *liveTable, marks []store.LogMark) (cause string) {
	at := t.position
	for _, mark := range marks {
		leftBehind := at.Log != "" && at.Log != mark.Log // as by accept-loss
		if until := mark.Until().UnixMicro(); mark.Log != t.logName && !leftBehind && until > at.After(at.Log) {
			return "a single node's update log that is not in this data_dir may have taken updates for it up to " +
				stampText(until) + ", as that node was killed or has yet to load this release"
		}
	}
	return ""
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
			cause = olderLog
		}
		return fmt.Sprintf("%s, one of them at %s", cause, stampText(mark.Time().UnixMicro())), nil
	}
	return unseenUpdates(t, marks), nil
}

// markPastLog describes updates that this log took and no longer has.
func markPastLog(ctx context.Context, t *liveTable) (cause string, err error) {
	marks, err := t.store.LogMarks(ctx, t.name)
	for _, mark := range marks {
		at := mark.Time().UnixMicro()
		if mark.Log != t.logName || at <= t.position.After(mark.Log) {
			continue
		}
		page, err := t.log.Read(t.name, position.Position{Log: mark.Log, Stamp: mark.Stamp})
		if err != nil {
			return "", err
		}
		if page.Missing {
			return olderLog + ", one of them at " + stampText(at), nil
		}
	}
	return "", err
}

// markPastPosition describes updates that a single node took and that no snapshot holds, which other nodes would lack.
func markPastPosition(ctx context.Context, t *liveTable) (cause string, err error) {
	marks, err := t.store.LogMarks(ctx, t.name)
	for _, mark := range marks {
		if at := mark.Time().UnixMicro(); at > t.position.After(t.position.Log) {
			return "a single node's update log took updates for it, one of them at " + stampText(at), nil
		}
	}
	return unseenUpdates(t, marks), err
}

func stampText(stamp int64) string { return time.UnixMicro(stamp).UTC().Format(time.RFC3339) }
