package node

import (
	"fmt"
	"time"

	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/internal/replay"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/source"
)

// meetTruncate stops the table at a truncate, as at a gap, unless it loads across gaps.
func (t *liveTable) meetTruncate(s replay.Stored) error {
	at := time.UnixMicro(s.Time).UTC()
	gap := &kafka.GapError{
		Partition: s.Partition,
		Cause:     fmt.Sprintf("offset %d says that %v", s.Offset, source.ErrTruncated),
		Remedy: "build from an export of the database made since, with --as-of its time, no earlier than " +
			at.Add(time.Millisecond).Format(time.RFC3339Nano),
	}
	if !t.acceptsLoss {
		return gap
	}
	t.skipTopicGap(gap)
	return nil
}

// checkTakesUpdates refuses callers' updates to a table of change events. In the connector's topic
// they would have no order among a row's events, and its other consumers could not read them.
func checkTakesUpdates(name string, entry *store.Table) error {
	if entry.Envelope == "" {
		return nil
	}
	return fault.Bad("table %s follows a database through the change events in topic %q, and takes no other "+
		"updates; change the row in the database", name, entry.Topic)
}
