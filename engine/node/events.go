package node

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/internal/replay"
	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/table"
)

// SendEvents takes a batch of a stream's events as JSON Lines, all or none. When it returns they are on disk and
// visible in all the stream's tables, or in its topic.
func (n *Node) SendEvents(ctx context.Context, stream string, batch []byte) (table.Applied, error) {
	if err := n.Config.Limits.CheckRequestSize(int64(len(batch))); err != nil {
		return table.Applied{}, err
	}
	defer limitGarbage(len(batch))()
	for {
		if applied, err := n.updater.sendEvents(ctx, stream, batch); !errors.Is(err, errSwapped) {
			return applied, err
		}
	}
}

var errSwapped = errors.New("a release has changed the stream's tables")

// fedBy returns the tables that a stream feeds.
func (r *release) fedBy(stream string) (tables []*liveTable) {
	for _, t := range r.tables {
		if t.entry.Feed(stream) != nil {
			tables = append(tables, t)
		}
	}
	return tables
}

func (u *updater) sendEvents(ctx context.Context, stream string, lines []byte) (none table.Applied, err error) {
	b := &eventBatch{stream: stream}
	defer b.release()
	events := 0
	for range replay.Lines(wal.Record{Data: lines}) {
		events++
	}
	if err := u.checkEvents(b, lines, events); err != nil {
		return none, err
	}
	first := b.checked[0]
	reply := table.Applied{Updates: events, IgnoredColumns: first.reply.IgnoredColumns}
	switch {
	case reply.Updates == 0:
	case first.by.entry.Topic != "":
		err = b.produce(ctx)
	default:
		err = u.events.commit(ctx, b)
	}
	if err != nil {
		return none, err
	}
	return reply, nil
}

// checkEvents refuses a batch if any line is wrong for any of the stream's tables.
func (u *updater) checkEvents(b *eventBatch, lines []byte, events int) error {
	view, err := u.views.pin()
	if err != nil {
		return err
	}
	defer view.Unpin()
	tables, now := view.release.fedBy(b.stream), time.Now().UnixMicro()
	if len(tables) == 0 {
		return notFound("stream of events", b.stream, view.release.manifest.EventStreams())
	}
	if err := u.config.Limits.CheckEvents(events, len(lines), len(tables)); err != nil {
		return err
	}
	for _, t := range tables {
		if t.entry.Topic != tables[0].entry.Topic {
			return fault.Bad("tables %s and %s were built with different topics for the stream %s; build both again",
				tables[0].name, t.name, b.stream)
		}
		if u.config.Cluster != nil && t.entry.Topic == "" {
			return fault.Bad("in a cluster only a stream with a topic takes events, and %s has none", b.stream)
		}
		schema := t.eventSchemas[b.stream]
		c := &checked{chunk: t.chunks.take(), by: t, batch: wal.Record{Data: lines, Time: now, Schema: schema}}
		b.checked = append(b.checked, c)
		b.batches = append(b.batches, wal.Batch{Table: t.name, Schema: schema, Data: lines, After: t.entry.Position})
		c.decoder.ReadClock = false
		if err := c.check(view.states[slices.Index(view.release.tables, t)]); err != nil {
			return err
		}
	}
	return nil
}

// eventBatch is a batch on its way to all the tables of a stream, each of which keeps it in its own log.
type eventBatch struct {
	stream  string
	batches []wal.Batch // by table
	checked []*checked  // likewise, or nil if another process has checked it

	// Guarded by eventLog.several.
	records []wal.Record
	done    bool
	err     error
}

func (b *eventBatch) release() {
	for _, c := range b.checked {
		c.by.chunks.put(c.chunk)
	}
}

// produce sends each event to the topic once. It has the key of the first table that takes it.
func (b *eventBatch) produce(ctx context.Context) error {
	keys := map[int64]string{} // by line
	for _, c := range slices.Backward(b.checked) {
		note := func() error {
			for i := range c.updates {
				keys[c.from[i].Offset] = c.updates[i].Key
			}
			return nil
		}
		if !c.partial {
			_ = note()
		} else if err := c.decode(note); err != nil {
			return err
		}
	}
	t := b.checked[0].by
	header := replay.EventsHeader(&t.entry.Feed(b.stream).Stream)
	var messages []kafka.Message
	for line := range replay.Lines(b.checked[0].batch) {
		// The client may still hold the bytes if ctx ends, when the caller reuses them.
		m := kafka.Message{Value: bytes.Clone(line.Value), Schema: header}
		if key, taken := keys[line.Offset]; taken {
			m.Key = []byte(key)
		}
		if err := kafka.CheckSize(string(m.Key), m.Value); err != nil {
			return fault.New(fault.TooLarge, "line %d: %v", line.Offset, fault.From(err).Message)
		}
		messages = append(messages, m)
	}
	nameMessages(messages)
	return t.topic.Produce(ctx, messages)
}

// nameMessages lets readers tell the copy that a retried write leaves in the topic.
func nameMessages(messages []kafka.Message) {
	batch := rand.Text()[:16]
	for i := range messages {
		messages[i].ID = batch + strconv.Itoa(i)
	}
}

// AppendAll implements wal.Host.
func (h logHost) AppendAll(batches []wal.Batch) ([]wal.Record, error) {
	b := &eventBatch{batches: batches}
	err := h.node.updater.events.commit(context.Background(), b)
	return b.records, err
}
