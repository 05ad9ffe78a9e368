package kafka

import (
	"fmt"
	"hash/maphash"
	"time"
)

// mostSightings bounds the keys that are remembered, to some 50 MB.
const mostSightings = 1 << 20

// moves finds the keys whose updates are put out of order by their timestamps, as the partitioner sees it.
type moves struct {
	placement
	room int // for sightings

	// Both hold what was applied since the reader last had no lag. A key that finds no room in
	// seen is held against all such keys at once, which may find a reversal where there is none.
	seed     maphash.Seed
	seen     map[uint64]sighting // by the hash of a key
	earliest map[int]sighting    // by the fewest partitions that the topic can have had
}

// sighting is the first message of a key in the partition that it was last applied from.
type sighting struct {
	partition int
	millis    int64
}

// reversal is a message that its timestamp puts after one which the partitioner says is newer.
type reversal struct {
	late    Message
	first   sighting
	sameKey bool
}

func (r *reversal) by() time.Duration {
	return time.Duration(r.late.Millis-r.first.millis) * time.Millisecond
}

func (r *reversal) String() string {
	if !r.sameKey {
		return fmt.Sprintf("key %.80q was sent to partition %d before partitions were added, but its offset %d "+
			"is stamped %v after an update that was sent since", r.late.Key, r.late.Partition, r.late.Offset, r.by())
	}
	return fmt.Sprintf("key %.80q moved from partition %d to %d as partitions were added, but offset %d of the old one "+
		"is stamped %v after an update in the new one", r.late.Key, r.late.Partition, r.first.partition, r.late.Offset, r.by())
}

// check returns the widest reversal among messages that are about to be applied, or nil.
func (mv *moves) check(messages []Message, lagging bool) (widest *reversal) {
	if !mv.known() || len(mv.partitions) < 2 || !lagging && mv.seen == nil && !mv.misplaced(messages) {
		return nil
	}
	if mv.seen == nil {
		mv.seed, mv.seen, mv.earliest = maphash.MakeSeed(), map[uint64]sighting{}, map[int]sighting{}
	}
	for i := range messages {
		widest = wider(widest, mv.see(&messages[i]))
	}
	if !lagging {
		mv.seen = nil
	}
	return widest
}

func wider(a, b *reversal) *reversal {
	if a == nil || b != nil && b.by() > a.by() {
		return b
	}
	return a
}

func (mv *moves) see(m *Message) *reversal {
	if m.Key == nil {
		return nil
	}
	hash := maphash.Bytes(mv.seed, m.Key)
	first, known := mv.seen[hash]
	switch {
	case !known && len(mv.seen) >= mv.room:
		return mv.seeAmongOthers(m)
	case known && first.partition == m.Partition:
		return nil
	case known && mv.firstCount(m.Key, first.partition) > mv.lastCount(m):
		return &reversal{*m, first, true}
	}
	mv.seen[hash] = sighting{m.Partition, m.Millis}
	return nil
}

func (mv *moves) seeAmongOthers(m *Message) (widest *reversal) {
	for count := mv.lastCount(m) + 1; count <= len(mv.partitions); count++ {
		if first, ok := mv.earliest[count]; ok {
			widest = wider(widest, &reversal{*m, first, false})
		}
	}
	count := mv.firstCount(m.Key, m.Partition)
	if _, ok := mv.earliest[count]; !ok {
		mv.earliest[count] = sighting{m.Partition, m.Millis}
	}
	return widest
}
