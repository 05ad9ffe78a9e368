package build

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/engine/internal/replay"
	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/table"
)

// topicTimeout is how long the reading of a topic may make no progress.
const topicTimeout = 30 * time.Second

// update is one that a table has had, with its place in the local log or in a topic.
type update struct {
	table.Update
	earliest, latest time.Time // at which it can have been written
	fate             fate

	log       string
	stamp     int64
	topic     string
	partition int
	offset    int64
}

// in reports whether a position holds the update.
func (u *update) in(p position.Position) bool {
	if u.topic == "" {
		return u.stamp <= p.After(u.log)
	}
	return u.topic == p.Topic && u.offset < p.Offsets[u.partition]
}

// history is a table's updates in the order in which nodes apply them: the local log's, and then the topic's.
type history struct {
	config      *config.Config
	name, topic string
}

func (b *builder) historyOf(name string, t store.Table) history {
	return history{b.config, name, t.Topic}
}

// read gives the updates after a position, as an entry of the table takes them.
func (h history) read(
	ctx context.Context, as store.Table, from position.Position, visit func([]update) error,
) (replay.Reading, error) {
	decoder := replay.NewDecoder(as, h.config.Limits)
	var decoded []table.Update
	appendStored := func(batch []update, at update, s replay.Stored) []update {
		decoded, _ = decoder.Append(decoded[:0], s) // a node makes a dead letter of what does not fit
		for _, at.Update = range decoded {
			batch = append(batch, at)
		}
		return batch
	}
	logged, err := h.readLog(ctx, from, func(log string, records []wal.Record) error {
		var batch []update
		for _, record := range records {
			at := update{log: log, stamp: record.Stamp}
			at.earliest, at.latest = record.Written(time.Now())
			for line := range replay.Lines(record) {
				batch = appendStored(batch, at, line)
			}
		}
		return visit(batch)
	})
	if err != nil || h.topic == "" {
		return logged, err
	}
	var compacted error
	compaction := replay.NewCompactionCheck(&as)
	streamed, err := h.readTopic(ctx, from, func(messages []kafka.Message) error {
		var batch []update
		now := time.Now()
		for m := range replay.Messages(messages) {
			at := update{topic: h.topic, partition: m.Partition, offset: m.Offset, latest: now}
			if written := time.UnixMilli(m.Millis); !written.After(now) {
				at.earliest, at.latest = written, written
			}
			batch = appendStored(batch, at, m)
			if compacted == nil {
				compacted = compaction.FirstGap(decoded, &m)
			}
		}
		return visit(batch)
	})
	return replay.Reading{
		End: logged.End.InTopic(streamed.End), Gap: errors.Join(logged.Gap, cmp.Or(streamed.Gap, compacted)),
		Foreign: logged.Foreign,
	}, err
}

// any reports whether anything follows a position.
func (h history) any(ctx context.Context, from position.Position) (bool, error) {
	found := errors.New("found")
	read, err := h.readLog(ctx, from, func(string, []wal.Record) error { return found })
	if err == nil && read.Gap == nil && h.topic != "" {
		read, err = h.readTopic(ctx, from, func([]kafka.Message) error { return found })
	}
	if errors.Is(err, found) {
		return true, nil
	}
	return read.Gap != nil, err
}

func (h history) readLog(
	ctx context.Context, from position.Position, visit func(log string, records []wal.Record) error,
) (replay.Reading, error) {
	return replay.ReadLog(ctx, h.config.DataDir, h.name, from, visit)
}

func (h history) readTopic(
	ctx context.Context, from position.Position, visit func([]kafka.Message) error,
) (replay.Reading, error) {
	return replay.ReadTopic(ctx, h.config.Kafka, h.topic, from, topicTimeout, visit)
}
