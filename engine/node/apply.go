package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"

	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/engine/internal/replay"
	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/pace"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/table"
)

// stored is some updates as the log or the topic holds them, which may be a hundredth of their size when decoded.
type stored struct {
	records  []wal.Record
	messages []kafka.Message
}

func (s stored) all() iter.Seq[replay.Stored] {
	if s.records != nil {
		return replay.Lines(s.records...)
	}
	return replay.Messages(s.messages)
}

// loggedBytes leaves out messages. Kafka's are fetched a few at a time, and a node that is behind must catch up.
func (s stored) loggedBytes() (size int) {
	for _, record := range s.records {
		size += len(record.Data)
	}
	return size
}

// chunkValues bounds a chunk. An update counts as its fields and valuesPerUpdate more, and as one for every
// bytesPerValue of its text, which may hold lists or entries.
const chunkValues, valuesPerUpdate, bytesPerValue = 1 << 15, 12, 8

// chunk holds a batch's decoded updates, a bounded number at a time. Its table pools it.
type chunk struct {
	decoder *replay.Decoder
	arena   arena.Arena
	width   int // the table's fields
	values  int // that its updates count as

	updates []table.Update
	from    []replay.Stored // for each update
	ignored source.Ignored  // in the whole batch
	partial bool            // earlier updates of the batch have made room for these
}

func (t *liveTable) newChunk() *chunk {
	c := &chunk{
		decoder: replay.NewDecoder(t.entry, t.limits), ignored: source.Ignored{},
		width: len(t.entry.Schema.Fields),
	}
	c.decoder.Arena, c.decoder.Ignored = &c.arena, c.ignored
	c.decoder.Newest, c.decoder.Outdated = t.newest, t.warnOfOutdated
	return c
}

// chunkPool reuses the chunks that decode one table's updates.
type chunkPool struct{ idle sync.Pool }

func (p *chunkPool) take() *chunk { return p.idle.Get().(*chunk) }

func (p *chunkPool) put(c *chunk) {
	c.empty()
	clear(c.ignored)
	c.partial = false
	p.idle.Put(c)
}

func (c *chunk) empty() {
	clear(c.updates)
	clear(c.from)
	c.updates, c.from = c.updates[:0], c.from[:0]
	c.values = 0
	c.arena.Reset()
}

// read decodes a batch, and calls use for each chunk of it. The last one stays in c.
func (c *chunk) read(
	batch iter.Seq[replay.Stored], decode func([]table.Update, replay.Stored) ([]table.Update, error),
	refused func(replay.Stored, error) error, use func() error,
) (err error) {
	for s := range batch {
		if c.values >= chunkValues {
			if err := use(); err != nil {
				return err
			}
			c.empty()
			c.partial = true
		}
		if c.updates, err = decode(c.updates, s); err != nil {
			if err := refused(s, err); err != nil {
				return err
			}
		}
		for len(c.from) < len(c.updates) {
			c.values += valuesPerUpdate + c.width + len(s.Value)/bytesPerValue
			c.from = append(c.from, s)
		}
	}
	return use()
}

// outcome is what some updates met as they were applied.
type outcome struct {
	accepted   int
	notFound   []int64 // for each patch that found no row, the stamp of its record
	deadLetter func(replay.Stored, error)
	truncate   func(replay.Stored) error                   // unless nil; an error ends the batch
	check      func([]table.Update, []replay.Stored) error // likewise, before they are applied

	// Unless nil, these hear of the updates that are applied, and of each patch that found no row.
	applied func([]table.Update, []replay.Stored)
	missed  func(replay.Stored)

	outranked index.Outranked // the last
}

// applyTo applies the chunk, less the updates that the state refuses.
func (c *chunk) applyTo(state *stateRef, o *outcome) error {
	if o.check != nil {
		if err := o.check(c.updates, c.from); err != nil {
			return err
		}
	}
	for next := 0; next < len(c.updates); {
		end := len(c.updates)
		if at, refusal := state.snapshot.Check(c.updates[next:]); refusal != nil {
			end = next + at
			o.deadLetter(c.from[end], refusal)
		}
		if next < end {
			if err := state.apply(c.updates[next:end]); err != nil {
				return err
			}
			for _, i := range state.snapshot.NotFound() {
				o.notFound = append(o.notFound, c.from[next+i].Stamp)
				if o.missed != nil {
					o.missed(c.from[next+i])
				}
			}
			o.outranked = cmp.Or(state.snapshot.Outranked(), o.outranked)
			if o.applied != nil {
				o.applied(c.updates[next:end], c.from[next:end])
			}
		}
		o.accepted += end - next
		next = end + 1
	}
	return nil
}

// decodeAndApply passes over the updates that cannot be read, too.
func (c *chunk) decodeAndApply(batch iter.Seq[replay.Stored], state *stateRef, o *outcome) error {
	refused := func(s replay.Stored, cause error) error {
		if o.truncate != nil && errors.Is(cause, source.ErrTruncated) {
			return o.truncate(s)
		}
		o.deadLetter(s, cause)
		return nil
	}
	return c.read(batch, c.decoder.Append, refused, func() error { return c.applyTo(state, o) })
}

// applyLocked is where every update enters a table. It moves the table past some updates to a position,
// dead-letters those that the table refuses, and publishes it. After an error the table is as it was.
// decoded, unless nil, holds the whole batch, and spares decoding it again.
func (t *liveTable) applyLocked(batch stored, decoded *chunk, after position.Position) (err error) {
	t.mu.AssertHeld()
	defer limitGarbage(batch.loggedBytes())()
	state := t.state.clone()
	defer state.release()
	o := outcome{deadLetter: t.deadLetter, truncate: t.meetTruncate}
	if batch.messages != nil {
		o.check, o.applied, o.missed = t.checkCompacted, t.checkOrderLocked, t.warnOfLatePatchLocked
	}
	if decoded != nil {
		err = decoded.applyTo(&state, &o)
	} else {
		decoded = t.chunks.take()
		defer t.chunks.put(decoded)
		err = decoded.decodeAndApply(batch.all(), &state, &o)
	}
	if err != nil {
		return fmt.Errorf("applying updates to table %s: %w", t.name, err)
	}
	t.state, state = state, t.state
	t.position = after
	t.unfolded.Add(int64(o.accepted))
	if batch.messages != nil {
		t.warnOfOutrankedLocked(o.outranked)
	}
	t.misses.add(decoded.ignored, o.notFound)
	for _, b := range t.backlogs {
		b.add(batch, o.accepted)
	}
	t.publish(t)
	return nil
}

// applyAgain applies to another state of the table what applyLocked has applied, and has reported on.
// It gives way to requests if ctx is paced.
func applyAgain(ctx context.Context, chunks *chunkPool, batches []stored, state *stateRef) error {
	c := chunks.take()
	defer chunks.put(c)
	all := func(yield func(replay.Stored) bool) {
		for _, batch := range batches {
			_ = pace.Step(ctx) // a batch that is left out would be lost
			for s := range batch.all() {
				if !yield(s) {
					return
				}
			}
		}
	}
	o := outcome{deadLetter: func(replay.Stored, error) {}}
	return c.decodeAndApply(all, state, &o)
}
