package node

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"runtime/debug"

	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/table"
)

// lines yields the lines of a batch that hold anything, with their numbers.
func lines(batch []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		number := 0
		for line := range bytes.Lines(bytes.TrimPrefix(batch, []byte("\uFEFF"))) {
			number++
			if line = bytes.TrimSpace(line); len(line) > 0 && !yield(number, line) {
				return
			}
		}
	}
}

// stored is an update as the log or the topic has it.
type stored struct {
	kafka.Message       // from the log, Offset is the line of the batch
	stamp         int64 // of the log's record; 0 from a topic
}

// decoded is updates that are ready to apply, each with what it was read from.
type decoded struct {
	updates []table.Update
	from    []stored
}

// decode reads stored updates, and dead-letters those that do not fit the schema.
func (t *liveTable) decode(all []stored) decoded {
	decoder := t.decoders.Get().(*source.Decoder)
	defer t.decoders.Put(decoder)
	d := decoded{updates: make([]table.Update, 0, len(all)), from: all[:0]}
	for _, s := range all {
		read, text := decoder.Decode, s.Value
		if s.Value == nil {
			read, text = decoder.DecodeKey, s.Key
		}
		if update, err := read(text); err != nil {
			t.deadLetter(s, err)
		} else {
			d.updates, d.from = append(d.updates, update), append(d.from, s)
		}
	}
	return d
}

// applyLocked moves the state past some updates, and dead-letters those that the table
// refuses. After an error the state is as it was.
func (t *liveTable) applyLocked(d decoded) error {
	state := t.state
	state.Retain()
	accepted := d.updates[:0]
	for next := 0; next < len(d.updates); {
		end := len(d.updates)
		if at, refusal := state.Check(d.updates[next:]); refusal != nil {
			end = next + at
			t.deadLetter(d.from[end], refusal)
		}
		var err error
		if state, err = step(state, d.updates[next:end]); err != nil {
			return fmt.Errorf("applying updates to table %s: %w", t.name, err)
		}
		accepted, next = append(accepted, d.updates[next:end]...), end+1
	}
	t.state.Release()
	t.state = state
	t.unfolded.Add(int64(len(accepted)))
	for _, b := range t.backlogs {
		b.updates = append(b.updates, accepted...)
	}
	return nil
}

// step trades a reference to a state for one to the state after some updates.
func step(state *index.Snapshot, updates []table.Update) (_ *index.Snapshot, err error) {
	if len(updates) == 0 {
		return state, nil
	}
	defer state.Release()
	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
	return state.Apply(updates)
}

// replay applies what the local log has past the table's place, and publishes it. A
// table with a topic may have such records from before it had one.
func (t *liveTable) replay(ctx context.Context) (err error) {
	for more := true; more && err == nil; {
		t.mu.Lock()
		more, err = t.replayPageLocked()
		t.mu.Unlock()
		err = cmp.Or(err, ctx.Err())
	}
	return err
}

func (t *liveTable) replayLocked() (err error) {
	for more := true; more && err == nil; {
		more, err = t.replayPageLocked()
	}
	return err
}

func (t *liveTable) replayPageLocked() (more bool, err error) {
	page, err := t.node.log.Read(t.name, t.place)
	if err != nil || len(page.Records) == 0 {
		return false, err
	}
	var all []stored
	for _, record := range page.Records {
		for number, line := range lines(record.Data) {
			all = append(all, stored{kafka.Message{Value: line, Offset: int64(number)}, record.Stamp})
		}
	}
	t.log = page.Log
	return page.More, t.applyLoggedLocked(t.decode(all), page.Records[len(page.Records)-1].Stamp)
}

func (t *liveTable) applyLoggedLocked(d decoded, stamp int64) error {
	if err := t.applyLocked(d); err != nil {
		return err
	}
	t.place.Log, t.place.Stamp = t.log, stamp
	t.node.publish(nil, t)
	return nil
}

// follow starts to apply the table's topic, after anything in the local log.
func (t *liveTable) follow(ctx context.Context) error {
	if err := t.replay(ctx); err != nil {
		return err
	}
	topic, err := t.node.topic(t.entry.Topic)
	if err != nil {
		return err
	}
	from := t.place.Offsets
	if t.place.Topic != t.entry.Topic {
		if from = nil; t.place.Topic != "" {
			t.warn("topic", "the release's place lies in topic %q, so topic %q is read from its start", t.place.Topic, t.entry.Topic)
		}
	}
	t.reader = topic.Follow(from, t.node.Logger.With("table", t.name), t.applyMessages)
	return nil
}

func (t *liveTable) applyMessages(messages []kafka.Message, offsets map[int]int64) error {
	all := make([]stored, len(messages))
	for i, m := range messages {
		all[i].Message = m
	}
	d := t.decode(all)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.retired {
		return nil
	}
	if err := t.applyLocked(d); err != nil {
		return err
	}
	t.place.Topic, t.place.Offsets = t.entry.Topic, offsets
	t.node.publish(nil, t)
	return nil
}
