package node

import (
	"bytes"
	"context"
	"time"

	"github.com/trawl/trawl/engine/internal/invariants"
	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/engine/internal/replay"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/source/spec"
)

// topics holds a client for each topic, which outlives the tables that use it.
type topics struct {
	config *config.Config

	mu     invariants.Mutex
	byName map[string]*kafka.Topic // nil once closed
}

func newTopics(cfg *config.Config) *topics {
	return &topics{config: cfg, byName: map[string]*kafka.Topic{}}
}

func (ts *topics) open(name string) (*kafka.Topic, error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.byName == nil {
		return nil, errClosed
	}
	if topic := ts.byName[name]; topic != nil {
		return topic, nil
	}
	topic, err := kafka.Open(ts.config.Kafka, name)
	if err == nil {
		ts.byName[name] = topic
	}
	return topic, err
}

func (ts *topics) close() {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, topic := range ts.byName {
		topic.Close()
	}
	ts.byName = nil
}

// follow starts to apply the table's topic, after anything in the local log.
func (t *liveTable) follow(ctx context.Context, clients *topics) (err error) {
	if err := t.replay(ctx); err != nil {
		return err
	}
	t.topic, err = clients.open(t.entry.Topic)
	if err != nil {
		return err
	}
	options := kafka.FollowOptions{From: t.position, Logger: t.logger.With("table", t.name)}
	if other := t.position.Topic; other != "" && other != t.entry.Topic {
		t.warn("topic", "the release's position lies in topic %q, so topic %q is read from its start", other, t.entry.Topic)
		options.From = position.Position{}
	}
	t.compaction.Entry = &t.entry
	if t.state.snapshot.Stats().Rows == 0 {
		t.compaction.EmptyAt = time.Now()
		if len(options.From.Offsets) == 0 {
			options.From.ReadAt = time.Now().UTC() // no tombstone so far has a row to delete
		}
	}
	options.Versioned, options.Warn = t.entry.Schema.Version != "", t.warnOfTopic
	if t.entry.Envelope != "" && t.entry.Changes.Truncates == "" {
		t.warnOfTopic("truncates", spec.UnseenTruncates)
	}
	t.mu.Lock()
	t.watchOrderLocked()
	for _, mark := range options.From.Marks {
		t.newestMillis = max(t.newestMillis, min(mark.Millis, time.Now().UnixMilli()))
	}
	t.mu.Unlock()
	if len(t.entry.Feeds) > 0 {
		options.AfterAll = replay.IsUpdate
	}
	if t.acceptsLoss {
		options.SkipGap = t.skipTopicGap
	}
	t.reader = t.topic.Follow(options, t.applyMessages)
	return nil
}

func (t *liveTable) applyMessages(messages []kafka.Message, at position.Position) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.retired {
		return nil
	}
	t.warnOfLateLocked(messages)
	return t.applyLocked(stored{messages: messages}, nil, t.position.InTopic(at))
}

// produce sends the lines of a batch to the table's topic, from which every replica applies them.
func (c *checked) produce(ctx context.Context) error {
	send := func() error {
		messages := make([]kafka.Message, len(c.updates))
		for i := range messages {
			// The client may still hold the bytes if ctx ends, when the caller reuses them.
			value := bytes.Clone(c.from[i].Value)
			messages[i] = kafka.Message{Key: []byte(c.updates[i].Key), Value: value, Schema: c.by.schemaName}
		}
		if c.by.entry.Schema.Counting != nil {
			nameMessages(messages)
		}
		return c.by.topic.Produce(ctx, messages)
	}
	if c.partial {
		return c.decode(send)
	}
	return send()
}

// warnOfOutdated tells of messages that will stop being understood.
func (t *liveTable) warnOfOutdated(column string) {
	if t.outdated.CompareAndSwap(false, true) {
		until := t.entry.History[len(t.entry.History)-1].Until.Add(replay.Grace)
		t.warn("outdated", "messages have had the column %q, which a release has renamed; it is not read in those "+
			"written after %s", column, until.UTC().Format(time.RFC3339))
	}
}
