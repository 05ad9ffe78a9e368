package node

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/internal/source"
)

// lines yields the lines of a record that hold anything.
func lines(record wal.Record) iter.Seq[stored] {
	return func(yield func(stored) bool) {
		var number int64
		for line := range bytes.Lines(bytes.TrimPrefix(record.Data, []byte("\uFEFF"))) {
			number++
			line = bytes.TrimSpace(line)
			if len(line) > 0 && !yield(stored{kafka.Message{Value: line, Offset: number}, record.Stamp}) {
				return
			}
		}
	}
}

// checkLog warns if the local log is not the one that the release's position lies in.
func (t *liveTable) checkLog() error {
	from := t.position
	page, err := t.log.Read(t.name, from)
	if err != nil {
		return err
	}
	t.logName = page.Log
	at := func(stamp int64) string { return time.UnixMicro(stamp).UTC().Format(time.RFC3339) }
	switch {
	case from.Log != "" && from.Log != page.Log:
		t.warn("log", "the release holds updates up to %s from an update log that is not in this data_dir; "+
			"any that log took later are missing here", at(from.Stamp))
	case page.Missing:
		t.warn("log", "the update log lacks the record of %s at which the release stands, "+
			"as if restored from an older backup; later updates may be missing", at(from.Stamp))
	case page.Trimmed > from.After(page.Log):
		t.warn("log", "the update log has been trimmed up to %s, past the release's position; "+
			"those updates are missing", at(page.Trimmed))
	}
	return nil
}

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
	last := page.Records[len(page.Records)-1]
	return page.More, t.applyLoggedLocked(t.decodeRecords(page.Records), last.Stamp)
}

// decodeRecords dead-letters the lines that do not fit the schema.
func (t *liveTable) decodeRecords(records []wal.Record) decoded {
	count := 0
	for _, record := range records {
		for range lines(record) {
			count++
		}
	}
	decoder := t.decoders.Get().(*source.Decoder)
	defer t.decoders.Put(decoder)
	d := newDecoded(count)
	for _, record := range records {
		for line := range lines(record) {
			if err := d.add(decoder, line); err != nil {
				t.deadLetter(line, err)
			}
		}
	}
	return d
}

func (t *liveTable) applyLoggedLocked(d decoded, stamp int64) error {
	after := t.position
	after.Log, after.Stamp = t.logName, stamp
	return t.applyLocked(d, after)
}

// applyRecord returns once the table shows a record of the log, unless it has retired.
// c, unless nil, spares decoding the record again.
func (t *liveTable) applyRecord(record wal.Record, c *checked) (retired bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	held := t.position.After(t.logName)
	switch {
	case t.retired:
		return true, nil
	case held >= record.Stamp:
		return false, nil
	case c != nil && c.by == t && t.logName != "" && held >= record.Previous:
		return false, t.applyLoggedLocked(c.decoded, record.Stamp)
	}
	return false, t.replayLocked()
}
