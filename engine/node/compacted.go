package node

import (
	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/internal/replay"
	"github.com/trawl/trawl/internal/table"
)

// checkCompacted meets a gap where compaction may have kept an update in the place of records that it does not replace.
func (t *liveTable) checkCompacted(updates []table.Update, from []replay.Stored) error {
	for i := range updates {
		if !from[i].Compacted {
			continue
		}
		what := t.buildsOnEarlier(&updates[i], &from[i])
		if what == "" {
			continue
		}
		gap := &kafka.GapError{
			Partition: from[i].Partition,
			Cause:     "compaction has removed records before " + what + ", which does not replace them",
			Remedy:    "set the topic's cleanup.policy to delete, and export the table from a node that has them and make that its source",
		}
		if !t.acceptsLoss {
			return gap
		}
		t.skipTopicGap(gap)
	}
	return nil
}

// buildsOnEarlier names an update that leaves something of the earlier messages with its key, and is otherwise empty.
func (t *liveTable) buildsOnEarlier(u *table.Update, from *replay.Stored) string {
	switch {
	case len(t.entry.Feeds) > 0: // other tables' updates share the keys too
		return "a message in a topic of events"
	case t.entry.Schema.Counting != nil && u.Op != table.Delete:
		return "an event"
	case u.Op == table.Patch:
		return "a patch"
	case u.Value != "" && t.entry.Envelope == "" && (string(from.Key) == u.Key || lastWord(from.Key, u.Value) < 0):
		return "an update of one entry under the key of its whole list"
	}
	return ""
}
