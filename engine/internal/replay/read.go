package replay

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/table"
)

// topicTimeout is how long a read waits for a topic that makes no progress.
const topicTimeout = 5 * time.Second

// Each visits, in order, what a node would replay over a table from its Position: the log in the config's
// data_dir, and then the table's topic up to its present end. It gives each line or message with the updates
// that it stands for under the schema of entry, or with the reason why it does not fit. All are valid during
// the call. To read from another position or under another schema, change those in entry and keep its History.
func Each(ctx context.Context, cfg *config.Config, name string, entry store.Table,
	visit func(s Stored, updates []table.Update, mismatch error) error,
) error {
	decoder := NewDecoder(entry, cfg.Limits)
	var updates []table.Update
	visitAll := func(all iter.Seq[Stored]) error {
		for s := range all {
			var mismatch error
			updates, mismatch = decoder.Append(updates[:0], s)
			if err := visit(s, updates, mismatch); err != nil {
				return err
			}
		}
		return ctx.Err()
	}
	_, err := ReadLog(ctx, cfg.DataDir, name, entry.Position, func(_ string, records []wal.Record) error {
		return visitAll(Lines(records...))
	})
	if err != nil || entry.Topic == "" {
		return err
	}
	// It reads what is left. To refuse a gap is for the node that loads the table.
	_, err = ReadTopic(ctx, cfg.Kafka, entry.Topic, entry.Position, topicTimeout, func(m []kafka.Message) error {
		return visitAll(Messages(m))
	})
	return err
}

// CheckTopic fails if the table has a topic that no longer holds every message after its Position.
func CheckTopic(ctx context.Context, cfg *config.Config, entry store.Table) error {
	if entry.Topic == "" {
		return nil
	}
	decoder, compaction := NewDecoder(entry, cfg.Limits), NewCompactionCheck(&entry)
	read, err := ReadTopic(ctx, cfg.Kafka, entry.Topic, entry.Position, topicTimeout, func(messages []kafka.Message) error {
		for m := range Messages(messages) {
			if !m.Compacted {
				continue
			}
			updates, _ := decoder.Append(nil, m) // a node makes a dead letter of what does not fit
			if gap := compaction.FirstGap(updates, &m); gap != nil {
				return gap
			}
		}
		return nil
	})
	return cmp.Or(err, read.Gap)
}

// Reading is how far a log or topic was read.
type Reading struct {
	End position.Position
	Gap error // unless nil, some updates that were asked for are gone

	Foreign bool // the local log is not the one in which the reading was to start
}

// ReadLog visits, a page at a time, the records of a table that the local log has after a position.
func ReadLog(
	ctx context.Context, dataDir, name string, from position.Position, visit func(log string, records []wal.Record) error,
) (Reading, error) {
	read := Reading{End: from}
	for more := true; more && ctx.Err() == nil; {
		page, err := wal.Unlocked(dataDir).Read(name, read.End)
		read.Foreign = read.Foreign || page.Lacks(read.End)
		if page.Trimmed > read.End.After(page.Log) {
			read.Gap = fmt.Errorf("the update log has been trimmed up to %s",
				time.UnixMicro(page.Trimmed).UTC().Format(time.RFC3339))
		}
		if err != nil || len(page.Records) == 0 {
			return read, err
		}
		if err := visit(page.Log, page.Records); err != nil {
			return read, err
		}
		read.End.Log, read.End.Stamp = page.Log, page.Records[len(page.Records)-1].Stamp
		more = page.More
	}
	return read, ctx.Err()
}

// ReadTopic visits the messages that a topic still has between a position and its present end.
// It fails once it has made no progress for so long.
func ReadTopic(ctx context.Context, cluster *config.Kafka, name string, from position.Position, timeout time.Duration,
	visit func([]kafka.Message) error,
) (Reading, error) {
	topic, err := kafka.Open(cluster, name)
	if err != nil {
		return Reading{}, err
	}
	defer topic.Close()
	if from.Topic != name {
		from = from.InTopic(position.Position{})
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	read := Reading{End: from}
	var gap atomic.Pointer[kafka.GapError]
	options := kafka.FollowOptions{From: from, Logger: slog.New(slog.DiscardHandler), SkipGap: gap.Store}
	reader := topic.Follow(options, func(messages []kafka.Message, after position.Position) error {
		read.End = after
		if len(messages) == 0 {
			return nil
		}
		err := visit(messages)
		if err != nil {
			stop(err)
		}
		return err
	})
	err = reader.CatchUp(ctx, timeout)
	reader.Stop()
	if skipped := gap.Load(); skipped != nil {
		read.Gap = skipped
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return read, err
}
