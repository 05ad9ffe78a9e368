package node

import (
	"context"
	"fmt"

	"github.com/trawl/trawl/engine/internal/invariants"
	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/table"
)

// Update takes a batch of JSON Lines, all or none, and counts its updates. When it
// returns they are on disk and visible, or for a table with a stream, in its topic.
func (n *Node) Update(ctx context.Context, name string, batch []byte) (int, error) {
	return n.updater.update(ctx, name, batch)
}

// updater takes callers' batches: it checks each, makes it durable, and sees it applied.
type updater struct {
	config *config.Config
	log    wal.Log
	views  *viewSet

	// gate is held from a swap's last replay until its release is published.
	gate invariants.RWMutex
}

// checked is a batch that a table has found sound.
type checked struct {
	decoded
	by *liveTable
}

func (u *updater) update(ctx context.Context, name string, batch []byte) (int, error) {
	if err := u.config.Limits.CheckRequestSize(int64(len(batch))); err != nil {
		return 0, err
	}
	view, i, err := u.pinTable(name)
	if err != nil {
		return 0, err
	}
	t := view.release.tables[i]
	if u.config.Cluster != nil && t.entry.Topic == "" {
		view.Unpin()
		return 0, fault.Bad("in a cluster only a table with a stream takes updates, and %s has none", name)
	}
	if t.entry.Schema.Kind == table.Dense && view.Vectors(i).Dim() == 0 {
		view.Unpin()
		t.firstVector.Lock()
		defer t.firstVector.Unlock()
		view, i, err = u.pinTable(name)
		if err != nil {
			return 0, err
		}
	}
	c, err := checkBatch(view, i, batch)
	view.Unpin()
	switch {
	case err != nil || len(c.updates) == 0:
		return 0, err
	case c.by.entry.Topic != "":
		err = c.by.produce(ctx, c.decoded)
	default:
		err = u.commit(c, batch)
	}
	if err != nil {
		return 0, err
	}
	return len(c.updates), nil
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

// checkBatch decodes a batch for a table of the view, and refuses it if any line is wrong.
func checkBatch(view *View, i int, batch []byte) (*checked, error) {
	t := view.release.tables[i]
	decoder := t.decoders.Get().(*source.Decoder)
	defer t.decoders.Put(decoder)
	c := &checked{by: t}
	for line := range lines(wal.Record{Data: batch}) {
		if err := c.add(decoder, line); err != nil {
			return nil, fmt.Errorf("line %d: %w", line.Offset, err)
		}
	}
	if at, err := view.states[i].Check(c.updates); err != nil {
		return nil, fmt.Errorf("line %d: %w", c.from[at].Offset, err)
	}
	return c, nil
}

func (u *updater) commit(c *checked, batch []byte) error {
	record, err := u.log.Append(wal.Batch{Table: c.by.name, Data: batch, After: c.by.entry.Position})
	if err != nil {
		return err
	}
	for i := range c.from {
		c.from[i].stamp = record.Stamp
	}
	return u.applyRecord(c.by.name, record, c)
}

// applyRecord returns once whichever table now has the name shows a record of the log. If
// there is none, the next to be loaded replays it. c, unless nil, spares decoding it again.
func (u *updater) applyRecord(name string, record wal.Record, c *checked) error {
	for {
		u.gate.RLock()
		t := u.views.currentRelease().table(name)
		u.gate.RUnlock()
		if t == nil {
			return nil
		}
		if retired, err := t.applyRecord(record, c); !retired {
			return err
		}
	}
}
