package node

import (
	"fmt"
	"hash/maphash"

	"github.com/trawl/trawl/engine/internal/replay"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/table"
)

// recentRows is the least that crossings remembers row by row. Partitions race mostly over what their fetches hold at once.
const recentRows = 1 << 15

// crossings finds an update that is applied after one of the same row from another partition, though its timestamp is
// no later. Nodes fetch partitions in different orders, so of two that end with different rows at least one finds it.
// Of the rows that it has forgotten it keeps the routes, and suspects an update that may have crossed any of them.
type crossings struct {
	counts, fed, lists bool

	seed          maphash.Seed
	recent, older generation
	forgotten     routeTimes

	forms keyForms
}

// generation is the updates of up to recentRows rows.
type generation struct {
	index  map[uint64]int32 // into rows, by the hash of a row, or of a whole list
	rows   []latest
	newest int64
	routes routeTimes
}

// latest holds the newest of some updates, and the newest of those whose order always matters.
type latest struct {
	Any    newest `json:"any"`
	Strict newest `json:"strict"`
}

// newest holds the highest timestamp, and the highest in any other partition. Each is 0 for none.
type newest struct {
	Millis    int64 `json:"millis"`
	Partition int   `json:"partition"`
	Elsewhere int64 `json:"elsewhere"`
}

type arrival struct {
	millis    int64
	partition int
	strict    bool // its order always matters
}

// crossing is what is known of an update's order.
type crossing int

const (
	uncrossed crossing = iota
	suspected
	crossed
)

// newCrossings returns nil for a table whose versions settle the order.
func newCrossings(entry *store.Table, forgotten routeTimes) *crossings {
	if entry.Schema.Version != "" {
		return nil
	}
	return &crossings{
		counts: entry.Schema.Counting != nil, fed: len(entry.Feeds) > 0, lists: entry.Schema.Kind == table.KVV,
		seed: maphash.MakeSeed(), forgotten: forgotten, forms: keyForms{joined: len(entry.Schema.KeyParts) > 1},
		recent: generation{index: map[uint64]int32{}}, older: generation{index: map[uint64]int32{}},
	}
}

// check notes an update. Events may pass each other, and so may the updates of a list's different entries.
func (c *crossings) check(u *table.Update, from *replay.Stored) crossing {
	isEvent := c.counts && u.Op != table.Delete || c.fed && !replay.IsUpdate(from.Message)
	at, key := arrival{from.Millis, from.Partition, !isEvent}, maphash.String(c.seed, u.Key)
	byKey := route{Route: from.Route, Form: c.forms.of(from.Key, u.Key, "")}
	if !c.lists || u.Value == "" {
		return c.note(key, byKey, at)
	}
	byEntry := route{Route: from.Route, Form: c.forms.of(from.Key, u.Key, u.Value), OfEntry: true}
	inEntry := c.note(maphash.Comparable(c.seed, [2]uint64{key, maphash.String(c.seed, u.Value)}), byEntry, at)
	at.strict = false
	return max(inEntry, c.note(key, byKey, at))
}

func (c *crossings) note(row uint64, by route, at arrival) (found crossing) {
	if len(c.recent.rows) >= recentRows {
		c.forgotten.merge(c.older.routes)
		clear(c.older.index)
		c.recent, c.older = generation{index: c.older.index, rows: c.older.rows[:0]}, c.recent
	}
	i, known := c.recent.index[row]
	if !known {
		i = int32(len(c.recent.rows))
		c.recent.index[row], c.recent.rows = i, append(c.recent.rows, latest{})
	}
	if seen := &c.recent.rows[i]; seen.crosses(at) || c.older.crosses(row, at) {
		found = crossed
	} else if c.forgotten.mayCross(by, at) {
		found = suspected
	}
	c.recent.rows[i].add(at)
	c.recent.routes.of(by).add(at)
	c.recent.newest = max(c.recent.newest, at.millis)
	return found
}

func (g *generation) crosses(row uint64, at arrival) bool {
	if at.millis > g.newest {
		return false
	}
	i, known := g.index[row]
	return known && g.rows[i].crosses(at)
}

func (l *latest) add(at arrival) {
	l.Any.add(at.millis, at.partition)
	if at.strict {
		l.Strict.add(at.millis, at.partition)
	}
}

func (l *latest) merge(other latest) {
	l.Any.merge(other.Any)
	l.Strict.merge(other.Strict)
}

func (l *latest) crosses(at arrival) bool {
	rivals := &l.Strict
	if at.strict {
		rivals = &l.Any
	}
	rival := rivals.Millis
	if rivals.Partition == at.partition {
		rival = rivals.Elsewhere
	}
	return rival != 0 && rival >= at.millis
}

func (n *newest) add(millis int64, partition int) {
	switch {
	case partition == n.Partition:
		n.Millis = max(n.Millis, millis)
	case millis > n.Millis:
		*n = newest{millis, partition, n.Millis}
	default:
		n.Elsewhere = max(n.Elsewhere, millis)
	}
}

func (n *newest) merge(other newest) {
	n.add(other.Millis, other.Partition)
	n.Elsewhere = max(n.Elsewhere, other.Elsewhere)
}

// orderNotes is what a checkpoint keeps of the order in which its updates were applied.
type orderNotes struct {
	Routes  routeTimes `json:"routes,omitempty"`
	Warning string     `json:"warning,omitempty"` // the rows are as it says until a release replaces them
}

func (t *liveTable) orderNotesLocked() orderNotes {
	notes := orderNotes{Warning: t.order.Warning}
	if c := t.crossings; c != nil {
		notes.Routes.merge(c.forgotten)
		notes.Routes.merge(c.older.routes)
		notes.Routes.merge(c.recent.routes)
	}
	return notes
}

// watchOrderLocked goes on from the notes of the table's checkpoint.
func (t *liveTable) watchOrderLocked() {
	if t.order.Warning != "" {
		t.warn("crossed", "%s", t.order.Warning)
	} else {
		t.crossings = newCrossings(&t.entry, t.order.Routes)
	}
}

// checkOrderLocked warns of the first update from the topic that may leave nodes with different rows.
func (t *liveTable) checkOrderLocked(updates []table.Update, from []replay.Stored) {
	for i := 0; i < len(updates) && t.crossings != nil; i++ {
		found := t.crossings.check(&updates[i], &from[i])
		if found == uncrossed {
			continue
		}
		has := "has"
		if found == suspected {
			has = "may have"
		}
		t.crossings = nil
		t.order.Warning = fmt.Sprintf("key %.80q %s updates in several partitions, and %s was applied after one that is "+
			"stamped no earlier, so nodes may differ over such rows: send a row's updates under one key and one "+
			"partitioner, or give the table a `version`, and then run `trawl snapshot`",
			updates[i].Key, has, from[i].Origin(t.entry.Topic))
		t.warn("crossed", "%s", t.order.Warning)
	}
}
