package node

import (
	"context"
	"fmt"
	"time"

	"github.com/trawl/trawl/engine/internal/invariants"
	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/internal/replay"
	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/table"
)

// Apply takes a batch of JSON Lines, all or none. When it returns they are on disk and
// visible, or for a table with a stream, in its topic.
func (n *Node) Apply(ctx context.Context, name string, batch []byte) (table.Applied, error) {
	return n.updater.update(ctx, name, batch)
}

// Update is Apply for a caller that wants only the count of updates.
func (n *Node) Update(ctx context.Context, name string, batch []byte) (int, error) {
	applied, err := n.Apply(ctx, name, batch)
	return applied.Updates, err
}

// updater takes callers' batches: it checks each, makes it durable, and sees it applied.
type updater struct {
	config *config.Config
	log    wal.Log
	views  *viewSet
	events *eventLog

	// gate is held from a swap's last replay until its release is published.
	gate invariants.RWMutex
}

// checked is a batch that a table has found sound.
type checked struct {
	*chunk
	by    *liveTable
	batch wal.Record
	reply table.Applied
}

func (u *updater) update(ctx context.Context, name string, batch []byte) (none table.Applied, err error) {
	if err := u.config.Limits.CheckRequestSize(int64(len(batch))); err != nil {
		return none, err
	}
	defer limitGarbage(len(batch))()
	view, i, err := u.pinTable(name)
	if err != nil {
		return none, err
	}
	t := view.release.tables[i]
	name = t.name // the batch stays with this table if an alias is switched meanwhile
	if err := checkTakesUpdates(t.name, &t.entry); err != nil {
		view.Unpin()
		return none, err
	}
	if u.config.Cluster != nil && t.entry.Topic == "" {
		view.Unpin()
		return none, fault.Bad("in a cluster only a table with a stream takes updates, and %s has none", name)
	}
	if t.entry.Schema.Kind == table.Dense && view.Vectors(i).Dim() == 0 {
		view.Unpin()
		t.firstVector.Lock()
		defer t.firstVector.Unlock()
		view, i, err = u.pinTable(name)
		if err != nil {
			return none, err
		}
	}
	t = view.release.tables[i]
	c := &checked{chunk: t.chunks.take(), by: t, batch: wal.Record{Data: batch, Time: time.Now().UnixMicro()}}
	defer t.chunks.put(c.chunk)
	err = c.check(view.states[i])
	view.Unpin()
	switch {
	case err != nil || c.reply.Updates == 0:
	case t.entry.Topic != "":
		err = c.produce(ctx)
	default:
		err = u.commit(ctx, c)
	}
	if err != nil {
		return none, err
	}
	return c.reply, nil
}

func (u *updater) pinTable(name string) (*View, int, error) {
	view, err := u.views.pin()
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

// decode reads the batch from its start, and calls use for each chunk. It stops at a line that is wrong.
func (c *checked) decode(use func() error) error {
	c.empty()
	refused := func(line replay.Stored, err error) error { return fmt.Errorf("line %d: %w", line.Offset, err) }
	return c.read(replay.Lines(c.batch), c.decoder.AppendNew, refused, use)
}

// check refuses the batch if any line is wrong for a state of the table.
func (c *checked) check(state *index.Snapshot) error {
	checker := state.NewChecker()
	err := c.decode(func() error {
		for i := range c.updates {
			err := checker.Check(&c.updates[i])
			if err == nil && c.by.entry.Topic != "" {
				err = kafka.CheckSize(c.updates[i].Key, c.from[i].Value)
			}
			if err != nil {
				return fmt.Errorf("line %d: %w", c.from[i].Offset, err)
			}
		}
		c.reply.Updates += len(c.updates)
		return nil
	})
	c.reply.IgnoredColumns = sortedKeys(c.ignored)
	return err
}

func (u *updater) commit(ctx context.Context, c *checked) error {
	t := c.by
	record, err := u.log.Append(wal.Batch{Table: t.name, Schema: t.schemaText, Data: c.batch.Data, After: t.entry.Position})
	if err != nil {
		return err
	}
	for i := range c.updates {
		c.from[i].Stamp = record.Stamp
		c.updates[i].Time = record.Time
	}
	c.reply.NotFound, err = u.applyRecord(t.name, record, c)
	if current := u.views.currentRelease().table(t.name); current != nil {
		current.markLog(ctx)
	}
	return err
}

// applyRecord returns once whichever table now has the name shows a record of the log. If
// there is none, the next to be loaded replays it. c, unless nil, spares decoding it again.
func (u *updater) applyRecord(name string, record wal.Record, c *checked) (notFound int, err error) {
	for {
		u.gate.RLock()
		t := u.views.currentRelease().table(name)
		u.gate.RUnlock()
		if t == nil {
			return 0, nil
		}
		if retired, err := u.events.applyToFed(t, record, c); !retired {
			return t.misses.notFoundIn(record.Stamp), err
		}
	}
}
