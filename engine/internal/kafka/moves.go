package kafka

import (
	"fmt"
	"hash/maphash"
	"math"
	"time"

	"github.com/segmentio/kafka-go"
)

// mostSightings bounds the keys that are remembered, to some 50 MB. The first ones are kept,
// since they are the furthest out of order.
const mostSightings = 1 << 20

// moves tells from Java's partitioner which of a key's partitions is the older: a message was
// sent while the topic had a count of partitions that puts its key where it lies.
type moves struct {
	partitions []int
	foreign    bool // some message fits no count, so another partitioner is at work

	seed maphash.Seed
	seen map[uint64]sighting // by the hash of a key, since the reader last had no lag
}

// sighting is the first message of a key in the partition that it was last applied from.
type sighting struct {
	partition int
	millis    int64
}

// reversal is a message that its timestamp puts after one which the partitioner says is newer.
type reversal struct {
	late  Message
	first sighting
}

func (r *reversal) by() time.Duration {
	return time.Duration(r.late.Millis-r.first.millis) * time.Millisecond
}

func (r *reversal) String() string {
	return fmt.Sprintf("key %.80q moved from partition %d to %d as partitions were added, but offset %d of the old one "+
		"is stamped %v after an update in the new one", r.late.Key, r.late.Partition, r.first.partition, r.late.Offset, r.by())
}

func (mv *moves) setPartitions(partitions []int) {
	if len(partitions) != len(mv.partitions) { // producers may have known of the new ones first
		mv.partitions, mv.foreign = partitions, false
	}
}

func (mv *moves) fits(key []byte, partition, count int) bool {
	return kafka.Murmur2Balancer{}.Balance(kafka.Message{Key: key}, mv.partitions[:count]...) == partition
}

// lastCount returns the most partitions that the topic can have had when m was sent.
func (mv *moves) lastCount(m *Message) int {
	if m.Key == nil || mv.foreign {
		return math.MaxInt
	}
	for count := len(mv.partitions); count > m.Partition; count-- {
		if !mv.fits(m.Key, m.Partition, count) {
			continue
		}
		if count == len(mv.partitions) {
			return math.MaxInt
		}
		return count
	}
	mv.foreign = true
	return math.MaxInt
}

// lastCounts is lastCount for each message of a chunk, or nil if no key has moved. What precedes
// a message in its partition, at the same time, is no newer than it.
func (mv *moves) lastCounts(c *chunk) []int {
	if mv.foreign || len(mv.partitions) < 2 || !misplaced(c.messages, mv.partitions) {
		return nil
	}
	counts := make([]int, len(c.messages))
	for i := len(counts) - 1; i >= 0; i-- {
		counts[i] = mv.lastCount(&c.messages[i])
		if i+1 < len(counts) && c.times[i] == c.times[i+1] {
			counts[i] = min(counts[i], counts[i+1])
		}
	}
	return counts
}

// check returns the widest reversal among messages that are about to be applied, or nil.
func (mv *moves) check(messages []Message, lagging bool) (widest *reversal) {
	if mv.foreign || len(mv.partitions) < 2 || !lagging && mv.seen == nil && !misplaced(messages, mv.partitions) {
		return nil
	}
	if mv.seen == nil {
		mv.seed, mv.seen = maphash.MakeSeed(), map[uint64]sighting{}
	}
	for i := range messages {
		if r := mv.see(&messages[i]); r != nil && (widest == nil || r.by() > widest.by()) {
			widest = r
		}
	}
	if !lagging {
		mv.seen = nil
	}
	return widest
}

func (mv *moves) see(m *Message) *reversal {
	if m.Key == nil {
		return nil
	}
	hash := maphash.Bytes(mv.seed, m.Key)
	first, known := mv.seen[hash]
	if known && first.partition == m.Partition {
		return nil
	}
	if known && mv.cameLater(m.Key, first.partition, mv.lastCount(m)) {
		return &reversal{*m, first}
	}
	if known || len(mv.seen) < mostSightings {
		mv.seen[hash] = sighting{m.Partition, m.Millis}
	}
	return nil
}

// cameLater reports whether a key can have come to a partition only after the topic had so many.
func (mv *moves) cameLater(key []byte, partition, count int) bool {
	if count >= len(mv.partitions) {
		return false
	}
	for ; count > partition; count-- {
		if mv.fits(key, partition, count) {
			return false
		}
	}
	return true
}
