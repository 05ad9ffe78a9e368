package node

import (
	"fmt"

	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/table"
)

// stored is a line of the log or a message of the topic.
type stored struct {
	kafka.Message       // from the log, Offset is the line of the batch
	stamp         int64 // of the log's record; 0 from a topic
}

// decoded is updates that are ready to apply, each with what it was read from.
type decoded struct {
	updates []table.Update
	from    []stored
}

func newDecoded(capacity int) decoded {
	return decoded{make([]table.Update, 0, capacity), make([]stored, 0, capacity)}
}

// add appends the updates that s stands for, or none if it cannot be read.
func (d *decoded) add(decoder source.UpdateDecoder, s stored) error {
	updates, err := decoder.AppendUpdates(d.updates, s.Key, s.Value)
	if err != nil {
		return err
	}
	d.updates = updates
	for len(d.from) < len(updates) {
		d.from = append(d.from, s)
	}
	return nil
}

// applyLocked is where every update enters a table. It moves the table past some
// updates to a position, dead-letters those that the table refuses, and publishes it.
// After an error the table is as it was.
func (t *liveTable) applyLocked(d decoded, after position.Position) error {
	t.mu.AssertHeld()
	state := t.state.clone()
	defer state.release()
	accepted := d.updates[:0]
	for next := 0; next < len(d.updates); {
		end := len(d.updates)
		if at, refusal := state.snapshot.Check(d.updates[next:]); refusal != nil {
			end = next + at
			t.deadLetter(d.from[end], refusal)
		}
		if err := state.apply(d.updates[next:end]); err != nil {
			return fmt.Errorf("applying updates to table %s: %w", t.name, err)
		}
		accepted = append(accepted, d.updates[next:end]...)
		next = end + 1
	}
	t.state, state = state, t.state
	t.position = after
	t.unfolded.Add(int64(len(accepted)))
	for _, b := range t.backlogs {
		b.updates = append(b.updates, accepted...)
	}
	t.publish(t)
	return nil
}
