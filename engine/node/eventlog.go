package node

import (
	"cmp"
	"context"
	"slices"

	"github.com/trawl/trawl/engine/internal/invariants"
	"github.com/trawl/trawl/engine/internal/wal"
)

// eventLog writes batches of events to the local log, and shows each in all its tables by one view.
type eventLog struct {
	log   wal.Log
	views *viewSet

	// several is held to lock more than one table, and to replay the log of a serving table that takes events.
	// Whoever takes it finds every event of the log applied.
	several *invariants.Mutex

	queueMu invariants.Mutex
	queue   []*eventBatch
}

// commit returns once the batch is on disk and visible. Those that arrive during one commit share the next.
func (l *eventLog) commit(ctx context.Context, b *eventBatch) error {
	l.queueMu.Lock()
	l.queue = append(l.queue, b)
	l.queueMu.Unlock()

	l.several.Lock()
	if !b.done {
		l.commitQueue()
	}
	l.several.Unlock()

	for _, batch := range b.batches {
		if t := l.views.currentRelease().table(batch.Table); t != nil {
			t.markLog(ctx)
		}
	}
	return b.err
}

func (l *eventLog) commitQueue() {
	l.queueMu.Lock()
	group := l.queue
	l.queue = nil
	l.queueMu.Unlock()

	serving := l.views.currentRelease()
	var batches []wal.Batch
	for _, b := range group {
		b.done = true
		checkedBy := func(c *checked, t *liveTable) bool { return c.by == t }
		if b.checked != nil && !slices.EqualFunc(b.checked, serving.fedBy(b.stream), checkedBy) {
			b.err = errSwapped
		} else {
			batches = append(batches, b.batches...)
		}
	}
	group = slices.DeleteFunc(group, func(b *eventBatch) bool { return b.err != nil })
	if len(group) == 0 {
		return
	}
	records, err := l.log.AppendAll(batches)
	for _, b := range group {
		if b.err = err; err == nil {
			b.records, records = records[:len(b.batches)], records[len(b.batches):]
		}
	}
	if err == nil {
		l.apply(serving, group)
	}
}

// apply passes over a table that the release lacks. The next to be loaded under its name replays the record.
func (l *eventLog) apply(serving *release, group []*eventBatch) {
	var held lockSet
	defer held.unlock()
	var tables []*liveTable
	for _, b := range group {
		for i, record := range b.records {
			t := serving.table(b.batches[i].Table)
			if t == nil {
				continue
			}
			if !slices.Contains(tables, t) {
				held.lockTables(t)
				tables, t.withheld = append(tables, t), true
			}
			_, err := t.applyRecordLocked(record, b.decoded(i))
			b.err = cmp.Or(b.err, err)
		}
	}
	for _, t := range tables {
		t.withheld = false
	}
	l.views.publishTables(slices.DeleteFunc(tables, func(t *liveTable) bool { return t.retired })...)
}

// decoded returns one table's updates as a replay of its record would give them, or nil.
func (b *eventBatch) decoded(i int) *checked {
	if b.checked == nil {
		return nil
	}
	c := b.checked[i]
	c.partial = c.partial || c.decoder.ReadClock // so it is read again, as of the record's time
	for j := range c.updates {
		c.from[j].Stamp, c.updates[j].Time = b.records[i].Stamp, b.records[i].Time
	}
	return c
}

// applyToFed is applyRecord for a table that takes events, whose log may hold some that its fellows do not show yet.
func (l *eventLog) applyToFed(t *liveTable, record wal.Record, c *checked) (retired bool, err error) {
	if len(t.entry.Feeds) > 0 {
		l.several.Lock()
		defer l.several.Unlock()
	}
	return t.applyRecord(record, c)
}

// ofSeveral is a replacement that locks more than one table.
type ofSeveral struct {
	replacement
	several *invariants.Mutex
}

func (r ofSeveral) finish(ctx context.Context, held *lockSet) error {
	held.lock(r.several)
	return r.replacement.finish(ctx, held)
}
