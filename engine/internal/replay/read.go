package replay

import (
	"context"
	"iter"
	"log/slog"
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
	visit func(s Stored, updates []table.Update, misfit error) error,
) error {
	decoder := NewDecoder(entry, cfg.Limits)
	var updates []table.Update
	visitAll := func(all iter.Seq[Stored]) error {
		for s := range all {
			var misfit error
			updates, misfit = decoder.Append(updates[:0], s)
			if err := visit(s, updates, misfit); err != nil {
				return err
			}
		}
		return ctx.Err()
	}
	if err := readLog(wal.Unlocked(cfg.DataDir), name, entry.Position, visitAll); err != nil || entry.Topic == "" {
		return err
	}
	// It reads what is left. To refuse a gap is for the node that loads the table.
	return readTopic(ctx, cfg.Kafka, entry, func(*kafka.GapError) {}, visitAll)
}

// CheckTopic fails if the table has a topic that no longer holds every message after its Position.
func CheckTopic(ctx context.Context, cfg *config.Config, entry store.Table) error {
	if entry.Topic == "" {
		return nil
	}
	return readTopic(ctx, cfg.Kafka, entry, nil, func(iter.Seq[Stored]) error { return nil })
}

func readLog(log wal.Log, name string, from position.Position, visit func(iter.Seq[Stored]) error) error {
	for {
		page, err := log.Read(name, from)
		if err != nil || len(page.Records) == 0 {
			return err
		}
		if err := visit(Lines(page.Records...)); err != nil || !page.More {
			return err
		}
		from.Log, from.Stamp = page.Log, page.Records[len(page.Records)-1].Stamp
	}
}

func readTopic(ctx context.Context, cluster *config.Kafka, entry store.Table, skipGap func(*kafka.GapError),
	visit func(iter.Seq[Stored]) error,
) error {
	name, from := entry.Topic, entry.Position
	topic, err := kafka.Open(cluster, name)
	if err != nil {
		return err
	}
	defer topic.Close()
	if from.Topic != name {
		from = position.Position{}
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	options := kafka.FollowOptions{From: from, Logger: slog.New(slog.DiscardHandler), SkipGap: skipGap}
	reader := topic.Follow(options, func(messages []kafka.Message, _ position.Position) error {
		err := visit(Messages(messages))
		if err != nil {
			stop(err)
		}
		return err
	})
	err = reader.CatchUp(ctx, topicTimeout)
	reader.Stop()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
