package build

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/config"
)

// positioner chooses where in the update log and the topic a table stands, and so which updates are replayed on it.
type positioner struct {
	config     *config.Config
	guard      *guard
	release    int // that the build started from
	began      time.Time
	name       string
	asOf       time.Time
	last, next *store.Table
	dropped    map[string]store.Dropped
}

func newPositioner(j *tableJob) positioner {
	return positioner{
		config: j.config, guard: j.guard, release: j.base.Release, began: j.Began,
		name: j.report.Name, asOf: j.terms.AsOf, last: &j.last, next: &j.next, dropped: j.base.Dropped,
	}
}

// startPosition returns where the updates of a table begin that the base release lacks. Whatever the local log has
// under its name belongs to a table that was dropped, as does what its topic had by then.
func (p positioner) startPosition(ctx context.Context) (position.Position, error) {
	if p.release == 0 {
		return position.Position{}, nil
	}
	ends, err := wal.Unlocked(p.config.DataDir).Ends()
	if err != nil {
		return position.Position{}, err
	}
	start, found := ends[p.name]
	if dropped, was := p.dropped[p.name]; was && dropped.Topic == p.next.Topic {
		at, err := kafka.PositionAt(ctx, p.config.Kafka, dropped.Topic, dropped.At)
		if _, expired := errors.AsType[*kafka.ExpiredError](err); err != nil && !expired {
			return start, err
		}
		at.ReadAt = time.Now().UTC()
		start, found = start.InTopic(at), true
	}
	if found {
		p.guard.warn("table %s is new, and does not get the updates of an earlier table of that name; "+
			"a rollback to a release that has that table restores it with them", p.name)
	}
	return start, nil
}

// builtAt returns the position of the table's source among its updates.
func (p positioner) builtAt(ctx context.Context) (position.Position, error) {
	last, asOf := p.last.BuiltAt, p.asOf
	if asOf.IsZero() {
		if !p.last.Sourced && !p.last.Position.Equal(last) {
			return last, p.guard.refuse("table %s had no source, and its snapshot holds updates that gc "+
				"may have trimmed from the log: export it into the source and build with --as-of", p.name)
		}
		if p.next.Topic != "" && p.next.Topic != p.last.Topic {
			last.ReadAt = time.Now().UTC() // compaction must not remove a tombstone that is newer than the table
		}
		return last, nil
	}
	at := position.Position{AsOf: asOf}
	if p.next.Topic != "" {
		var err error
		at, err = p.topicPosition(ctx)
		if err == nil {
			at, err = p.placeInTopic(ctx, at)
		}
		if err != nil {
			return at, err
		}
	}
	if asOf.Before(last.AsOf) {
		p.guard.warn("table %s goes back from --as-of %s, so the updates between are replayed again",
			p.name, last.AsOf.Format(time.RFC3339))
		last = position.Position{}
	}
	return p.placeInLog(ctx, at, last)
}

// placeInLog moves a position past the records that are older than its time, though their stamps are later. Those are
// the records that the last build left behind, and those stamped while or since a clock was ahead.
func (p positioner) placeInLog(ctx context.Context, at, last position.Position) (position.Position, error) {
	if last.Stamp > at.AsOf.UnixMicro() {
		page, err := wal.Unlocked(p.config.DataDir).Read(p.name, last)
		if err != nil {
			return at, err
		}
		if !page.Lacks(last) {
			at.Log, at.Stamp = last.Log, last.Stamp
		}
	}
	page, err := wal.Unlocked(p.config.DataDir).Read(p.name, at)
	if err != nil {
		return at, err
	}
	// gc trims only what a release holds, so it was written before that release.
	if page.Trimmed > at.After(page.Log) && later(p.last.Built, p.last.Snapshotted).Before(at.AsOf) {
		at.Log, at.Stamp = page.Log, page.Trimmed
	}
	isNow, reached := !at.AsOf.Before(p.began), errors.New("reached")
	_, err = history{p.config, p.name, p.last.Topic}.readLog(ctx, at, func(log string, records []wal.Record) error {
		for _, record := range records {
			earliest, latest := record.Written(time.Now())
			if earliest.After(at.AsOf) {
				return reached
			}
			if !latest.After(at.AsOf) || isNow && earliest.IsZero() {
				at.Log, at.Stamp = log, record.Stamp
			}
		}
		return nil
	})
	if errors.Is(err, reached) {
		err = nil
	}
	return at, err
}

// topicPosition refuses an --as-of that asks for updates which the topic no longer has.
func (p positioner) topicPosition(ctx context.Context) (position.Position, error) {
	at, err := kafka.PositionAt(ctx, p.config.Kafka, p.next.Topic, p.asOf)
	expired, ok := errors.AsType[*kafka.ExpiredError](err)
	switch {
	case !ok:
		return at, err
	case expired.CoveredBy(p.last.BuiltAt):
		return at, nil
	}
	return at, p.guard.refuse("--as-of replays later updates of %s, but %v. Export the source again and "+
		"give a later time, or build without --as-of to keep what the release holds", p.name, expired)
}

// placeInTopic moves a position past the records of a producer whose clock was ahead, at the first of which Kafka's
// search by time stops.
func (p positioner) placeInTopic(ctx context.Context, at position.Position) (position.Position, error) {
	now := time.Now()
	var bounds [2]position.Position
	for i, ahead := range []time.Duration{math.MaxInt64, time.Second} {
		var err error
		bounds[i], err = kafka.PositionAt(ctx, p.config.Kafka, at.Topic, now.Add(ahead))
		if _, expired := errors.AsType[*kafka.ExpiredError](err); err != nil && !expired {
			return at, err
		}
	}
	ends, open := bounds[0].Offsets, map[int]bool{}
	for partition, firstAhead := range bounds[1].Offsets {
		if firstAhead < ends[partition] {
			open[partition] = true
		}
	}
	if len(open) == 0 {
		return at, nil
	}
	placed, isNow := at.Clone(), !at.AsOf.Before(p.began)
	_, err := history{p.config, p.name, at.Topic}.readTopic(ctx, at, func(messages []kafka.Message) error {
		for _, m := range messages {
			written := time.UnixMilli(m.Millis)
			ahead := written.After(now.Add(time.Second))
			if m.Offset >= ends[m.Partition] || !ahead && m.Millis >= at.AsOf.UnixMilli() {
				delete(open, m.Partition)
			}
			if open[m.Partition] && (isNow || !ahead) {
				placed.Offsets[m.Partition] = m.Offset + 1
				delete(placed.Marks, m.Partition)
			}
		}
		return nil
	})
	return placed, err
}

// guardLog refuses an --as-of that asks for updates which the local log no longer has.
func (p positioner) guardLog() error {
	page, err := wal.Unlocked(p.config.DataDir).Read(p.name, p.last.Position)
	if err != nil {
		return err
	}
	p.next.LogLostAt = p.last.LogLostAt
	if page.Lacks(p.last.Position) && !p.last.Position.Equal(p.last.BuiltAt) {
		p.next.LogLostAt = p.last.HeldUntil()
	}
	lost := p.next.LogLostAt
	if page.Trimmed > p.next.BuiltAt.After(page.Log) {
		lost = later(lost, time.UnixMicro(page.Trimmed))
	}
	if p.asOf.IsZero() || !lost.After(p.asOf) {
		return nil
	}
	return p.guard.refuse("--as-of %s replays later updates of %s, but the update log in %s lacks those "+
		"up to %s. Export the source again and give a later time, or build without --as-of to keep what the "+
		"release holds", p.asOf.Format(time.RFC3339), p.name, p.config.DataDir,
		lost.UTC().Format(time.RFC3339))
}

// guardMarks keeps --as-of from passing a log's mark while later updates lie in that log alone. A node that lacks
// the log would not miss them.
func (p positioner) guardMarks(ctx context.Context) error {
	if p.asOf.IsZero() {
		return nil
	}
	page, err := wal.Unlocked(p.config.DataDir).Read(p.name, p.next.BuiltAt)
	if err != nil {
		return err
	}
	if len(page.Records) > 0 {
		stamp := page.Records[len(page.Records)-1].Stamp
		err := p.guard.store.MarkLog(ctx, store.LogMark{Table: p.name, Stamp: stamp, Log: page.Log, Open: true})
		if errors.Is(err, store.ErrOldMarkStays) {
			p.guard.warn("table %s: %v", p.name, err)
			return nil
		}
		return err
	}
	if p.config.Cluster == nil { // the node with the log can load the release, and others meet a gap
		return nil
	}
	marks, err := p.guard.store.LogMarks(ctx, p.name)
	for _, mark := range marks {
		at, until := mark.Time(), mark.Until()
		unheld := at.UnixMicro() > p.last.Position.After(p.last.Position.Log)
		if mark.Log != page.Log && unheld && !at.After(p.asOf) && until.After(p.asOf) {
			return p.guard.refuse("a single node's update log took an update of %s just before --as-of, and may have "+
				"taken later ones, which a cluster would lack. Build with that node's data_dir, or export again and "+
				"give a time after %s", p.name, until.UTC().Format(time.RFC3339))
		}
	}
	return err
}

func describePosition(t store.Table) string {
	switch p := t.Position; {
	case p.Equal(position.Position{}):
		return "the start of the log"
	case p.Equal(t.BuiltAt) && p.AsOf.IsZero():
		return "its first build"
	case p.Equal(t.BuiltAt):
		return p.AsOf.Format(time.RFC3339)
	case p.Equal(t.Carried):
		return "what the build carried over"
	}
	return "its last snapshot"
}

// furthest returns a position that holds all that either does. Where they lie in different logs or topics, q counts.
func furthest(p, q position.Position) position.Position {
	p = p.Clone()
	p.AsOf = later(p.AsOf, q.AsOf)
	if q.Log != "" && (q.Log != p.Log || q.Stamp > p.Stamp) {
		p.Log, p.Stamp = q.Log, q.Stamp
	}
	if q.Topic != "" && (q.Topic != p.Topic || p.Offsets == nil) {
		return p.InTopic(q)
	}
	p.ReadAt = later(p.ReadAt, q.ReadAt)
	for partition, offset := range q.Offsets {
		if offset <= p.Offsets[partition] {
			continue
		}
		p.Offsets[partition] = offset
		delete(p.Marks, partition)
		if mark, ok := q.Marks[partition]; ok {
			if p.Marks == nil {
				p.Marks = map[int]position.Mark{}
			}
			p.Marks[partition] = mark
		}
	}
	return p
}

// nearest returns a position that holds no more than either does, in the topic of p.
func nearest(p, q position.Position) position.Position {
	if q.After(q.Log) < p.After(p.Log) {
		p.AsOf, p.Log, p.Stamp = q.AsOf, q.Log, q.Stamp
	}
	p = p.Clone()
	for partition, offset := range p.Offsets {
		if q.Topic == p.Topic && q.Offsets[partition] < offset {
			p.Offsets[partition] = q.Offsets[partition]
			delete(p.Marks, partition)
		}
	}
	return p
}
