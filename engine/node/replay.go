package node

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/trawl/trawl/engine/internal/wal"
)

// replay applies what the local log has past the table's position. A table with a topic
// may have such records from before it had one.
func (t *liveTable) replay(ctx context.Context) error {
	for {
		t.mu.Lock()
		more, err := t.replayPageLocked()
		t.mu.Unlock()
		if err := cmp.Or(err, ctx.Err()); err != nil || !more {
			return err
		}
	}
}

func (t *liveTable) replayLocked() error {
	for {
		if more, err := t.replayPageLocked(); err != nil || !more {
			return err
		}
	}
}

func (t *liveTable) replayPageLocked() (more bool, err error) {
	page, err := t.log.Read(t.name, t.position)
	if err != nil || len(page.Records) == 0 {
		return false, err
	}
	t.logName = page.Log
	return page.More, t.applyLoggedLocked(page.Records, nil)
}

func (t *liveTable) applyLoggedLocked(records []wal.Record, decoded *chunk) error {
	after := t.position
	after.Log, after.Stamp = t.logName, records[len(records)-1].Stamp
	return t.applyLocked(stored{records: records}, decoded, after)
}

// applyRecord returns once the table shows a record of the log, unless it has retired.
// c, unless nil, spares decoding the record again.
func (t *liveTable) applyRecord(record wal.Record, c *checked) (retired bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.applyRecordLocked(record, c)
}

func (t *liveTable) applyRecordLocked(record wal.Record, c *checked) (retired bool, err error) {
	held := t.position.After(t.logName)
	switch {
	case t.retired:
		return true, nil
	case held >= record.Stamp:
		return false, nil
	case c != nil && c.by == t && t.logName != "" && held >= record.Previous:
		if slices.ContainsFunc(t.backlogs, func(b *backlog) bool { return !b.rebases }) { // which outlasts the caller's bytes
			record.Data = bytes.Clone(record.Data)
		}
		decoded := c.chunk
		if c.partial {
			decoded = nil
		}
		return false, t.applyLoggedLocked([]wal.Record{record}, decoded)
	}
	return false, t.replayLocked()
}
