package replay

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"

	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/table"
)

// CompactionCheck finds an update that compaction may have kept in the place of records which it does not replace.
type CompactionCheck struct {
	Entry *store.Table

	// EmptyAt, unless zero, is when the reading of the topic began, into a table with no rows.
	EmptyAt time.Time
}

// NewCompactionCheck is for a reading onto the entry's own parts.
func NewCompactionCheck(entry *store.Table) CompactionCheck {
	c := CompactionCheck{Entry: entry}
	if rows, _, _ := entry.Size(); rows == 0 {
		c.EmptyAt = time.Now()
	}
	return c
}

// FirstGap is Gap for all the updates of a message.
func (c CompactionCheck) FirstGap(updates []table.Update, from *Stored) error {
	for i := range updates {
		if gap := c.Gap(&updates[i], from); gap != nil {
			return gap
		}
	}
	return nil
}

// Gap returns nil if the update needs nothing that may be gone.
func (c CompactionCheck) Gap(u *table.Update, from *Stored) *kafka.GapError {
	if !from.Compacted {
		return nil
	}
	what := c.buildsOnEarlier(u, from)
	if what == "" {
		return nil
	}
	return &kafka.GapError{
		Partition: from.Partition,
		Cause:     "compaction has removed records before " + what + ", which does not replace them",
		Remedy:    "set the topic's cleanup.policy to delete, and export the table from a node that has them and make that its source",
	}
}

// buildsOnEarlier names an update that leaves something of the earlier messages with its key, and is otherwise empty.
func (c CompactionCheck) buildsOnEarlier(u *table.Update, from *Stored) string {
	switch {
	case len(c.Entry.Feeds) > 0: // other tables' updates share the keys too
		return "a message in a topic of events"
	case c.Entry.Schema.Counting != nil && u.Op != table.Delete:
		return "an event"
	case u.Op == table.Patch:
		return "a patch"
	case c.Entry.Envelope != "":
		// A removed event may have deleted the row under its old key, if the table can have had it.
		if (c.EmptyAt.IsZero() || from.Millis >= c.EmptyAt.UnixMilli()) && keyedOtherwise(&c.Entry.Schema, u, from.Key) {
			return "a change event whose primary key is not the table's key"
		}
	case u.Value != "" && (string(from.Key) == u.Key || LastWord(from.Key, u.Value) < 0):
		return "an update of one entry under the key of its whole list"
	}
	return ""
}

// keyedOtherwise reports whether the key of a change event has neither an id of its row nor the columns of that id.
func keyedOtherwise(s *table.Schema, u *table.Update, messageKey []byte) bool {
	lacks := func(id string, columns ...string) bool {
		if id == "" || LastWord(messageKey, id) >= 0 {
			return false
		}
		lower := bytes.ToLower(messageKey)
		for _, column := range columns {
			if LastWord(lower, strings.ToLower(column)) < 0 {
				return json.Valid(messageKey) || bytes.HasPrefix(messageKey, []byte("Struct{")) // a binary key shows nothing
			}
		}
		return false
	}
	if len(s.KeyParts) > 0 {
		return lacks(u.Key, s.KeyParts...) || lacks(u.Value, s.Value)
	}
	return lacks(u.Key, s.Key) || lacks(u.Value, s.Value)
}

// LastWord returns where an id last stands in a message's key, other than within a longer one, or -1.
// A schema comes before the ids.
func LastWord(messageKey []byte, id string) int {
	within := func(i int) bool {
		if i < 0 || i >= len(messageKey) {
			return false
		}
		b := messageKey[i]
		return b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z' || b >= 0x80
	}
	for end := len(messageKey); id != ""; {
		at := bytes.LastIndex(messageKey[:end], []byte(id))
		if at < 0 || !within(at-1) && !within(at+len(id)) {
			return at
		}
		end = at + len(id) - 1
	}
	return -1
}
