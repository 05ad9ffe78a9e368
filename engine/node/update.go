package node

import (
	"bytes"
	"context"
	"fmt"

	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/table"
)

// checked is a batch that a table has found sound.
type checked struct {
	decoded
	by *liveTable
}

// Update takes a batch of JSON Lines, all or none, and counts its updates. When it
// returns they are on disk and visible, or for a table with a stream, in its topic.
func (n *Node) Update(ctx context.Context, name string, batch []byte) (int, error) {
	if most := n.Config.Limits.RequestBytes; len(batch) > most {
		return 0, limits.Exceeded("the size of the batch", "request_bytes", most)
	}
	view, i, err := n.pinTable(name)
	if err != nil {
		return 0, err
	}
	if n.Config.Cluster != nil && view.release.tables[i].entry.Topic == "" {
		view.Unpin()
		return 0, fault.Bad("in a cluster only a table with a stream takes updates, and %s has none", name)
	}
	if t := view.release.tables[i]; t.entry.Schema.Kind == table.Dense && view.states[i].Vectors().Dim() == 0 {
		view.Unpin()
		t.firstVector.Lock()
		defer t.firstVector.Unlock()
		if view, i, err = n.pinTable(name); err != nil {
			return 0, err
		}
	}
	t := view.release.tables[i]
	c, err := t.check(view.states[i], batch)
	view.Unpin()
	switch {
	case err != nil || len(c.updates) == 0:
		return 0, err
	case t.entry.Topic != "":
		err = t.produce(ctx, c)
	default:
		err = n.commit(c, batch)
	}
	if err != nil {
		return 0, err
	}
	return len(c.updates), nil
}

func (n *Node) pinTable(name string) (*View, int, error) {
	view, err := n.Pin()
	if err != nil {
		return nil, 0, err
	}
	i, err := view.Find(name)
	if err != nil {
		view.Unpin()
		return nil, 0, err
	}
	return view, i, nil
}

func (t *liveTable) check(state *index.Snapshot, batch []byte) (*checked, error) {
	decoder := t.decoders.Get().(*source.Decoder)
	defer t.decoders.Put(decoder)
	c := &checked{by: t}
	for number, line := range lines(batch) {
		update, err := decoder.Decode(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		c.updates = append(c.updates, update)
		c.from = append(c.from, stored{Message: kafka.Message{Value: line, Offset: int64(number)}})
	}
	if at, err := state.Check(c.updates); err != nil {
		return nil, fmt.Errorf("line %d: %w", c.from[at].Offset, err)
	}
	return c, nil
}

func (t *liveTable) produce(ctx context.Context, c *checked) error {
	topic, err := t.node.topic(t.entry.Topic)
	if err != nil {
		return err
	}
	messages := make([]kafka.Message, len(c.updates))
	for i := range messages {
		// The client may still hold the bytes if ctx ends, when the caller reuses them.
		messages[i] = kafka.Message{Key: []byte(c.updates[i].Key), Value: bytes.Clone(c.from[i].Value)}
	}
	return topic.Produce(ctx, messages)
}

func (n *Node) commit(c *checked, batch []byte) error {
	record, err := n.log.Append(wal.Batch{Table: c.by.name, Data: batch, After: c.by.entry.Place})
	if err != nil {
		return err
	}
	for i := range c.from {
		c.from[i].stamp = record.Stamp
	}
	return n.advance(c.by.name, record, c)
}

// advance returns once whichever table now has the name shows a record of the log. If
// there is none, the next to be loaded replays it. c, unless nil, spares decoding it again.
func (n *Node) advance(name string, record wal.Record, c *checked) error {
	for {
		n.arriving.RLock()
		view := n.current.Load()
		n.arriving.RUnlock()
		if view == nil {
			return nil
		}
		t := view.release.table(name)
		if t == nil {
			return nil
		}
		if done, err := t.advance(record, c); done {
			return err
		}
	}
}

func (t *liveTable) advance(record wal.Record, c *checked) (done bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch held := t.place.After(t.log); {
	case t.retired:
		return false, nil
	case held >= record.Stamp:
		return true, nil
	case c != nil && c.by == t && t.log != "" && held >= record.Previous:
		return true, t.applyLoggedLocked(c.decoded, record.Stamp)
	}
	return true, t.replayLocked()
}
