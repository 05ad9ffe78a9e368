package node

import (
	"bytes"
	"context"

	"github.com/trawl/trawl/engine/internal/invariants"
	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/source"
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
func (t *liveTable) follow(ctx context.Context, clients *topics, lim limits.Limits) error {
	if err := t.replay(ctx); err != nil {
		return err
	}
	decoder, err := source.NewUpdateDecoder(source.RowsFormat, &t.entry.Schema, t.entry.Options, lim)
	if err != nil {
		return err
	}
	t.topic, err = clients.open(t.entry.Topic)
	if err != nil {
		return err
	}
	from := t.position.Offsets
	if t.position.Topic != t.entry.Topic {
		from = nil
		if t.position.Topic != "" {
			t.warn("topic", "the release's position lies in topic %q, so topic %q is read from its start",
				t.position.Topic, t.entry.Topic)
		}
	}
	// A reader makes one call at a time, so one decoder is enough.
	apply := func(messages []kafka.Message, offsets map[int]int64) error {
		return t.applyMessages(decoder, messages, offsets)
	}
	t.reader = t.topic.Follow(from, t.logger.With("table", t.name), apply)
	return nil
}

// applyMessages dead-letters those that cannot be read.
func (t *liveTable) applyMessages(decoder source.UpdateDecoder, messages []kafka.Message, offsets map[int]int64) error {
	d := newDecoded(len(messages))
	for _, m := range messages {
		if err := d.add(decoder, stored{Message: m}); err != nil {
			t.deadLetter(stored{Message: m}, err)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.retired {
		return nil
	}
	after := t.position
	after.Topic, after.Offsets = t.entry.Topic, offsets
	return t.applyLocked(d, after)
}

// produce sends the lines of a batch to the table's topic, from which every replica applies them.
func (t *liveTable) produce(ctx context.Context, d decoded) error {
	messages := make([]kafka.Message, len(d.updates))
	for i := range messages {
		// The client may still hold the bytes if ctx ends, when the caller reuses them.
		messages[i] = kafka.Message{Key: []byte(d.updates[i].Key), Value: bytes.Clone(d.from[i].Value)}
	}
	return t.topic.Produce(ctx, messages)
}
