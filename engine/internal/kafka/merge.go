package kafka

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/trawl/trawl/engine/internal/position"
)

// chunk is one fetch on its way to being applied.
type chunk struct {
	partition int
	messages  []Message // those still to go
	times     []int64   // by which each is merged
	counts    []int     // which break ties of times: see placement.lastCounts
	next      int64
	mark      *position.Mark // of the last record before next, if that is known
	applied   chan struct{}  // closed once all of it is

	compactedTo int64 // that of the cursor at next

	// ends is where the partitions ended when it had arrived. What lies past them is newer.
	ends map[int]int64
}

// precedes reports whether c's next message goes before d's. Of two with one time, the first is
// the one that was sent while the topic had fewer partitions.
func (c *chunk) precedes(d *chunk) bool {
	if c.times[0] != d.times[0] {
		return c.times[0] < d.times[0]
	}
	return c.count() < d.count()
}

func (c *chunk) count() int {
	if c.counts == nil {
		return math.MaxInt
	}
	return c.counts[len(c.counts)-len(c.messages)]
}

// clockSkew is how far ahead of this node's clock a timestamp is still believed.
const clockSkew = time.Minute

func inFuture(millis int64, now time.Time) bool { return millis > now.Add(clockSkew).UnixMilli() }

// mergeTimes gives a message from the future the time of a neighbour, since it would otherwise
// hold its partition back behind all the others.
func mergeTimes(messages []Message, now time.Time) []int64 {
	times, filled := make([]int64, len(messages)), 0
	for i := range messages {
		if !inFuture(messages[i].Millis, now) {
			for ; filled <= i; filled++ {
				times[filled] = messages[i].Millis
			}
		}
	}
	for i := filled; i < len(times); i++ {
		times[i] = messages[i].Millis
		if filled > 0 {
			times[i] = times[filled-1]
		}
	}
	return times
}

// merger puts the partitions' messages in the order of their timestamps. When a topic gains
// partitions its keys move, among the old partitions too, and Kafka moves no record. So a key's
// updates can lie in several, and only time tells their order.
type merger struct {
	heads map[int]*chunk // at most one for each partition
	gone  []*chunk       // taken, and not yet applied
	at    position.Position
}

// take returns the messages that no partition can still have an older one than, and moves at
// past them. It reports whether at has moved.
func (m *merger) take() (messages []Message, moved bool) {
	before := m.at
	m.at.Offsets, m.at.Marks = map[int]int64{}, map[int]position.Mark{}
	maps.Copy(m.at.Offsets, before.Offsets)
	maps.Copy(m.at.Marks, before.Marks)
	m.at.Compacted = maps.Clone(before.Compacted)
	for {
		waiting := m.dropEmpty()
		if len(waiting) == 0 {
			break
		}
		merged := m.mergeUntilOneEnds(waiting, messages)
		if len(merged) == len(messages) {
			break
		}
		messages = merged
	}
	return messages, !maps.Equal(m.at.Offsets, before.Offsets) || !maps.Equal(m.at.Marks, before.Marks)
}

// moveTo moves at to an offset in a chunk.
func (m *merger) moveTo(c *chunk, offset int64) {
	m.at.Offsets[c.partition] = offset
	if offset >= c.compactedTo {
		delete(m.at.Compacted, c.partition)
		return
	}
	if m.at.Compacted == nil {
		m.at.Compacted = map[int]int64{}
	}
	m.at.Compacted[c.partition] = c.compactedTo
}

// release tells the fetchers that what has been taken is applied.
func (m *merger) release() {
	for _, c := range m.gone {
		close(c.applied)
	}
	m.gone = nil
}

// dropEmpty moves past the chunks that have no messages left, and returns the others by partition.
func (m *merger) dropEmpty() (waiting []*chunk) {
	for partition, c := range m.heads {
		if len(c.messages) > 0 {
			waiting = append(waiting, c)
			continue
		}
		m.moveTo(c, c.next)
		if c.mark != nil {
			m.at.Marks[partition] = *c.mark
		} else {
			delete(m.at.Marks, partition)
		}
		delete(m.heads, partition)
		m.gone = append(m.gone, c)
	}
	slices.SortFunc(waiting, func(a, b *chunk) int { return a.partition - b.partition })
	return waiting
}

// mergeUntilOneEnds appends messages until a chunk is empty, or the oldest has to wait.
func (m *merger) mergeUntilOneEnds(waiting []*chunk, messages []Message) []Message {
	blocked, last := make([]bool, len(waiting)), make([]*Message, len(waiting))
	ready := 0
	for i, c := range waiting {
		blocked[i] = m.awaitsOthers(c)
		if !blocked[i] {
			ready += len(c.messages)
		}
	}
	messages = slices.Grow(messages, min(ready, usualMessages))
	for {
		oldest := 0 // on a tie the lower partition, which a key is likelier to have left
		for i, c := range waiting {
			if c.precedes(waiting[oldest]) {
				oldest = i
			}
		}
		c := waiting[oldest]
		if blocked[oldest] {
			break
		}
		last[oldest] = &c.messages[0]
		messages = append(messages, c.messages[0])
		c.messages, c.times = c.messages[1:], c.times[1:]
		if len(c.messages) == 0 {
			break
		}
	}
	for i, message := range last {
		if message != nil {
			m.moveTo(waiting[i], message.Offset+1)
			m.at.Marks[message.Partition] = markOf(*message)
		}
	}
	return messages
}

// awaitsOthers reports whether some partition has records from before c that have not arrived.
func (m *merger) awaitsOthers(c *chunk) bool {
	for partition, end := range c.ends {
		if m.heads[partition] == nil && m.at.Offsets[partition] < end {
			return true
		}
	}
	return false
}

// lagging reports whether some records before ends have yet to be taken.
func (m *merger) lagging(ends map[int]int64) bool {
	for partition, end := range ends {
		if m.at.Offsets[partition] < end {
			return true
		}
	}
	return len(m.heads) > 0
}
