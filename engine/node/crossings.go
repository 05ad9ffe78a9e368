package node

import (
	"hash/maphash"

	"github.com/trawl/trawl/engine/internal/replay"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/table"
)

// recentRows is the least that crossings remembers. Partitions race only over what their fetches hold at once.
const recentRows = 1 << 15

// crossings finds an update that is applied after one of the same row from another partition, though its timestamp is
// no later. Nodes fetch partitions in different orders, so of two that end with different rows at least one finds it.
type crossings struct {
	counts, fed, lists bool

	seed          maphash.Seed
	recent, older map[uint64]latest // by the hash of a row, or of a whole list

	newest, newestOlder int64 // timestamps
}

// latest holds the newest of a row's updates, and the newest of those whose order always matters.
type latest struct{ any, strict arrival }

type arrival struct {
	millis    int64 // 0 for none
	partition int
}

// newCrossings returns nil for a table whose versions settle the order.
func newCrossings(entry *store.Table) *crossings {
	if entry.Schema.Version != "" {
		return nil
	}
	return &crossings{
		counts: entry.Schema.Counting != nil, fed: len(entry.Feeds) > 0, lists: entry.Schema.Kind == table.KVV,
		seed: maphash.MakeSeed(), recent: map[uint64]latest{}, older: map[uint64]latest{},
	}
}

// crosses notes an update. Events may pass each other, and so may the updates of a list's different entries.
func (c *crossings) crosses(u *table.Update, from *replay.Stored) bool {
	isEvent := c.counts && u.Op != table.Delete || c.fed && !replay.IsUpdate(from.Message)
	at, key := arrival{from.Millis, from.Partition}, maphash.String(c.seed, u.Key)
	if !c.lists || u.Value == "" {
		return c.note(key, at, !isEvent)
	}
	inList := c.note(key, at, false)
	return c.note(maphash.Comparable(c.seed, [2]uint64{key, maphash.String(c.seed, u.Value)}), at, !isEvent) || inList
}

func (c *crossings) note(row uint64, at arrival, strict bool) bool {
	if len(c.recent) >= recentRows {
		c.recent, c.older = c.older, c.recent
		c.newestOlder = c.newest
		clear(c.recent)
	}
	c.newest = max(c.newest, at.millis)
	seen := c.recent[row]
	crossed := seen.crosses(at, strict) || at.millis <= c.newestOlder && c.older[row].crosses(at, strict)
	if at.millis >= seen.any.millis {
		seen.any = at
	}
	if strict && at.millis >= seen.strict.millis {
		seen.strict = at
	}
	c.recent[row] = seen
	return crossed
}

func (l latest) crosses(at arrival, strict bool) bool {
	rival := l.strict
	if strict {
		rival = l.any
	}
	return rival.millis != 0 && rival.partition != at.partition && rival.millis >= at.millis
}

// checkOrderLocked warns of the first update from the topic that may leave nodes with different rows.
func (t *liveTable) checkOrderLocked(updates []table.Update, from []replay.Stored) {
	for i := 0; i < len(updates) && t.crossings != nil; i++ {
		if t.crossings.crosses(&updates[i], &from[i]) {
			t.crossings = nil
			t.warn("crossed", "key %.80q has updates in several partitions, and %s was applied after one that is "+
				"stamped no earlier, so nodes may differ over such rows: send a row's updates under one key and one "+
				"partitioner, or give the table a `version`, and then run `trawl snapshot`",
				updates[i].Key, from[i].Origin(t.entry.Topic))
		}
	}
}
